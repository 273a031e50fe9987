"""`--scheduler` from the command line, against real workers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster import Cluster
from tests.command_line import CommandLine
from tests.faults.watching import assert_none_left, processes_naming, until
from tests.loopback_index import Index, wheel_files, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="leftovers are looked for in /proc")
PASS = "def check(): pass"
FAIL = "def check(): raise ValueError('the widget has no frobnicator')"
# A trial tells the test which worker runs it, as the folder that holds that worker's environments.
SIGN = """
import os, sys, widget
def sign():
    name = "%s %s %d" % (widget.VERSION, sys.prefix.split("/")[-3], os.getpid())
    open(os.path.join(os.environ["SIGNS"], name), "w").close()
"""


def variables_for(index, folder):
    unset = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS")
    return {
        "REPRO_INDEX_ONLY": "1",
        "REPRO_RUNNER": "local",
        "UV_CACHE_DIR": str(folder / "uv"),
        "UV_DEFAULT_INDEX": index.url,
        "UV_NO_CONFIG": "1",
        "PIP_CONFIG_FILE": os.devnull,
        **dict.fromkeys(unset, ""),
    }


@pytest.fixture(scope="module")
def widgets():
    index = Index()
    index.series("widget", [PASS] * 5 + [FAIL] * 4)
    index.add("companion", "1.0")
    yield index
    index.stop()


@pytest.fixture(scope="module")
def cluster(widgets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    started = Cluster(folder, variables_for(widgets, folder) | {"REPRO_SHARE": str(folder.parent)})
    try:
        started.add_workers("a", "b", nanny=True)
        yield started
    finally:
        started.stop()


@pytest.fixture
def own_cluster(widgets, tmp_path):
    started = Cluster(tmp_path / "cluster", variables_for(widgets, tmp_path))
    yield started
    started.stop()


@pytest.fixture
def repro(widgets, tmp_path):
    (tmp_path / "signs").mkdir()
    line = CommandLine(
        tmp_path / "project", variables_for(widgets, tmp_path) | {"REPRO_CACHE_DIR": str(tmp_path / "cache")}
    )
    line.write("signing.py", SIGN)
    line.write("check.py", "import signing, widget\nsigning.sign()\nwidget.check()\n")
    return line


def flags(repro, cluster, script="check.py"):
    signs = f"SIGNS={repro.folder.parent / 'signs'}"
    return "--script", script, "--package", "widget", "--env", signs, "--scheduler", cluster.address


def signs(repro):
    """Each trial's version, worker and process."""
    return [tuple(path.name.split()) for path in (repro.folder.parent / "signs").iterdir()]


def sessions(cluster):
    ours = ("repro.runners.dask.session", "_repro_agent")
    return [words for words in processes_naming(cluster.folder).values() if any(name in words for name in ours)]


def test_a_cluster_gives_the_answer_of_one_machine_and_leaves_nothing_running(repro, cluster):
    command = "bisect", *flags(repro, cluster), "--good", "1.0", "--bad", "1.8", "--with", "companion", "--jobs", "2"
    result = repro.json(*command)
    assert (result["status"], result["culprit"]["point"], result["runner"]) == ("found", "1.5", "local")
    assert {worker for _, worker, _ in signs(repro)} == {"a", "b"}
    assert not list(repro.cache.glob("layers/companion-*")), "only the workers need the packages that stay"
    assert not sessions(cluster)
    assert all(trial["cached"] for trial in repro.json(*command)["trials"])


@pytest.mark.slow
def test_the_files_and_variables_of_the_client_travel_and_those_of_the_nanny_do_not(repro, cluster, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/far.txt").write_text("far")
    (repro.folder / "linked").symlink_to(tmp_path / "outside")
    (repro.folder / "alias.txt").symlink_to(repro.write("data/near é.txt", "near"))
    (repro.folder / "large.bin").write_bytes(bytes(range(256)) * 40_000)
    repro.write("tool.sh", "#!/bin/sh\n").chmod(0o755)
    wheel = tmp_path / "gadget-2.0-py3-none-any.whl"
    wheel.write_bytes(zipped(wheel_files("gadget", "2.0", {"gadget.py": "SIZE = 7"})))
    repro.write(
        "reads.py",
        f"""
        import os, subprocess, gadget
        assert open("alias.txt").read() == "near" and open("linked/far.txt").read() == "far"
        assert open("large.bin", "rb").read() == bytes(range(256)) * 40_000
        for name in ("linked", "large.bin", gadget.__file__):
            assert not os.path.realpath(name).startswith({str(tmp_path)!r})
        subprocess.check_call("./tool.sh")
        assert gadget.SIZE == 7 and os.environ["COLOUR"] == "teal"
        assert "PYTHONHASHSEED" not in os.environ and "MKL_NUM_THREADS" not in os.environ
        """,
    )
    repro.write("reads.yaml", f"script: reads.py\npass_env: COLOUR\npackages: ['gadget @ {wheel.as_uri()}']\n")
    ran = repro("run", "reads.yaml", "--scheduler", cluster.address, env={"COLOUR": "teal"})
    assert ran.status == 0, ran
    repro.write("data/near é.txt", "edited")
    assert repro("run", "reads.yaml", "--scheduler", cluster.address, env={"COLOUR": "teal"}).status == 1


@pytest.mark.slow
def test_a_point_that_no_longer_matters_is_cancelled_with_its_processes(repro, cluster):
    repro.write(
        "stalls.py",
        """
        import os, signal, time, signing, widget
        signing.sign()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        seen = lambda: {name.split()[0] for name in os.listdir(os.environ["SIGNS"])}
        while widget.VERSION == "1.4" and len(seen()) < 4:
            time.sleep(0.02)
        while widget.VERSION in ("1.1", "1.2"):
            time.sleep(1)
        widget.check()
        """,
    )
    result = repro.json("bisect", *flags(repro, cluster, "stalls.py"), "--good", "1.0", "--bad", "1.8", "--jobs", "2")
    assert result["culprit"] == {"subject": "widget", "point": "1.5"}, result
    stalled = [pid for version, _, pid in signs(repro) if version in ("1.1", "1.2")]
    assert stalled and not any(Path(f"/proc/{pid}").exists() for pid in stalled)
    assert not {"1.1", "1.2"} & {trial["point"] for trial in result["trials"]}


@pytest.mark.slow
def test_scripts_on_one_machine_take_turns_and_go_where_their_layers_are(repro, cluster):
    repro.write(
        "port.py",
        f"""
        import socket, time, signing, widget
        signing.sign()
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("\\0repro-test-{os.getpid()}")
        time.sleep(0.1)
        widget.check()
        """,
    )
    result = repro.json("bisect", *flags(repro, cluster, "port.py"), "--good", "1.4", "--bad", "1.5")
    assert result["status"] == "found"
    assert {trial["verdict"] for trial in result["trials"]} == {"good", "bad"}
    assert len({worker for version, worker, _ in signs(repro) if version == "1.4"}) == 1


@pytest.mark.slow
def test_a_bump_is_searched_on_the_workers(repro, cluster):
    repro.write("before.txt", "widget==1.2\ncompanion==1.0\n")
    repro.write("after.txt", "widget==1.7\ncompanion==1.0\n")
    script, signing = flags(repro, cluster)[:2], flags(repro, cluster)[4:]
    result = repro.json("bump", *script, *signing, "--before", "before.txt", "--after", "after.txt")
    assert [(culprit["package"], culprit["first_bad"]) for culprit in result["culprits"]] == [("widget", "1.5")], result
    assert {worker for _, worker, _ in signs(repro)} <= {"a", "b"}


def test_a_killed_client_takes_its_trial_with_it(repro, cluster):
    repro.write("hangs.py", "import signing, time\nsigning.sign()\ntime.sleep(600)\n")
    with repro.start("run", *flags(repro, cluster, "hangs.py"), "--at", "1.0") as client:
        ((_, _, pid),) = until(lambda: signs(repro))
        client.kill()
    assert_none_left(lambda: Path(f"/proc/{pid}").exists() or sessions(cluster))


@pytest.mark.slow
def test_a_trial_that_needs_gpus_goes_to_a_worker_that_has_them(repro, cluster, tmp_path):
    repro.write("gpu.yaml", "script: check.py\ngpus: 2\n")
    command = "run", "gpu.yaml", *flags(repro, cluster), "--at", "1.0"
    ran = repro(*command)
    assert ran.status == 125 and "needs 2 GPUs, and no worker has more than 0" in ran.out, ran
    listing = tmp_path / "bin/nvidia-smi"
    listing.parent.mkdir()
    listing.write_text("#!/bin/sh\necho 'GPU 0: A100 (UUID: GPU-1)'; echo 'GPU 1: A100 (UUID: GPU-2)'\n")
    listing.chmod(0o755)
    cluster.add_workers("gpu", PATH=f"{listing.parent}:{os.environ['PATH']}")
    try:
        assert repro(*command).status == 0
    finally:
        cluster.kill("gpu")
    assert [worker for _, worker, _ in signs(repro)] == ["gpu"]


@pytest.mark.slow
def test_a_lost_workers_trial_runs_again_and_a_lost_scheduler_is_no_verdict(repro, own_cluster):
    own_cluster.add_workers("a", "b")
    repro.write(
        "once.py",
        """
        import os, time, signing
        is_first = not os.listdir(os.environ["SIGNS"])
        signing.sign()
        time.sleep(600 * is_first)
        """,
    )
    command = "run", *flags(repro, own_cluster, "once.py"), "--at", "1.0", "--fresh"
    with repro.start(*command) as client:
        ((_, first, pid),) = until(lambda: signs(repro))
        own_cluster.kill(first)
        _, err = client.communicate()
    assert client.returncode == 0 and "is lost" in err, err
    assert {worker for _, worker, _ in signs(repro)} == {"a", "b"}
    assert_none_left(Path(f"/proc/{pid}").exists)

    for sign in (repro.folder.parent / "signs").iterdir():
        sign.unlink()
    with repro.start(*command, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}) as client:
        ((_, _, pid),) = until(lambda: signs(repro))
        own_cluster.scheduler.send_signal(signal.SIGKILL)
        _, err = client.communicate()
    assert client.returncode == 3 and "is gone" in err and "Traceback" not in err, err
    assert_none_left(Path(f"/proc/{pid}").exists)


@pytest.mark.slow
def test_a_metric_is_measured_on_one_worker(repro, cluster):
    repro.write(
        "speed.py", "import signing, widget\nsigning.sign()\nprint('cost:', 9 if widget.VERSION >= '1.5' else 1)\n"
    )
    repro.write("speed.yaml", "script: speed.py\nmetric: {name: cost, threshold: 5}\n")
    result = repro.json(
        "bisect", "speed.yaml", *flags(repro, cluster)[2:], "--good", "1.3", "--bad", "1.6", "--jobs", "2"
    )
    assert result["culprit"] == {"subject": "widget", "point": "1.5"}, result
    assert len({worker for _, worker, _ in signs(repro)}) == 1


@pytest.mark.slow
def test_dasks_tls_settings_are_honoured_and_a_cluster_without_workers_is_trouble(repro, widgets, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster", "-days", "1"]
    subprocess.run([*new, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(certificate)}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY"] = str(key)
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT"] = str(certificate)
    secure = Cluster(tmp_path / "cluster", variables_for(widgets, tmp_path) | tls, "tls")
    try:
        command = "run", *flags(repro, secure), "--at", "1.0"
        refused = repro(*command)
        assert refused.status == 2 and "distributed.comm.tls" in refused.err, refused
        empty = repro(*command, env=tls | {"REPRO_WORKER_WAIT": "1"})
        assert empty.status == 3 and "without any worker for 1 s" in empty.err, empty
        secure.add_workers("a")
        assert repro(*command, env=tls).status == 0
    finally:
        secure.stop()
