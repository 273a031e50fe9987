"""What a trial in a container can and cannot do."""

import json
import os

import pytest

from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image, containers_of

pytestmark = pytest.mark.docker
FAIL = "def check(): raise ValueError('the widget has no frobnicator')"


def passed(result):
    assert (result["status"], result["runner"]) == ("passed", "docker"), result
    return True


def test_a_trial_reaches_no_server_of_the_host_and_is_told_which_option_gives_a_network(index, run):
    script = f"""
        import socket, urllib.request
        assert [name for _, name in socket.if_nameindex() if name.startswith("eth")] == []
        urllib.request.urlopen("{index.root}/from-a-trial", timeout=5)
    """
    result = run(script)
    assert result["status"] == "failed" and "Connection refused" in result["failure"]["summary"]
    assert "--network" in json.dumps(result["evidence"])
    assert "/from-a-trial" not in index.requests


def test_a_trial_has_no_root_no_capabilities_and_only_the_variables_that_it_asks_for(run):
    script = """
        import getpass, os, pathlib
        status = dict(line.split(":", 1) for line in open("/proc/self/status"))
        assert os.getuid() and os.getgid() and getpass.getuser()
        assert int(status["CapBnd"], 16) == int(status["CapEff"], 16) == 0 and int(status["NoNewPrivs"])
        assert (os.environ.get("PRIVATE"), os.environ["ASKED"], os.environ["SET"]) == (None, "yes", "1")
        (pathlib.Path.home() / "note").write_text("a home is writable")
    """
    assert passed(run(script, "pass_env: ASKED\nenv: {SET: 1}", env={"PRIVATE": "no", "ASKED": "yes"}))


def test_a_trial_cannot_write_to_the_project_or_the_cache(index, contained, run):
    index.add("widget", "1.0")
    contained.write("data.txt", "mine")
    large = contained.folder / "large.bin"
    large.write_bytes(bytes(9 << 20))
    large.chmod(0o600)
    script = """
        import os, sys, widget
        open("data.txt", "w").write("the trial's copy")
        assert len(open("large.bin", "rb").read()) == 9 << 20
        open("large.bin", "a").write("the trial's copy")
        beside = os.path.dirname(widget.__file__)
        for path in ("/repro/linked/large.bin", "/repro/project/new", f"{beside}/new", f"{sys.prefix}/new", "/new"):
            assert os.system(f"echo >> {path}"), path
        mounts = [line.split() for line in open("/proc/mounts") if " /repro/" in line]
        assert len(mounts) == 5 and all(options.startswith("ro,") for _, _, _, options, *_ in mounts), mounts
    """
    assert passed(run(script, "packages: [widget]"))
    assert (contained.folder / "data.txt").read_text() == "mine" and large.read_bytes() == bytes(9 << 20)


def test_a_link_out_of_the_project_shows_nothing_and_is_pointed_out(contained, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (contained.folder / "link.txt").symlink_to(tmp_path / "private.txt")
    contained.write("check.py", "import os\nassert not os.path.exists('link.txt')")
    ran = contained("run", "--script", "check.py")
    assert ran.status == 0 and "so not link.txt" in ran.err


def test_the_home_folder_is_not_shown_even_as_the_project(contained, run):
    contained.write("diary.txt", "private")
    assert passed(
        run("import os\nassert os.listdir() == ['check.py']", "project: .", env={"HOME": str(contained.folder)})
    )


@pytest.mark.slow
def test_nothing_leaks_between_the_trials_of_one_container_and_none_stays_behind(index, contained):
    index.series("widget", ["def check(): pass"] * 3 + [FAIL] * 2)
    script = """
        import ctypes, os, socket, widget
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            os.makedirs(f"{folder}/left/over")
            open(f"{folder}/left/over/file", "x").close()
            os.chmod(f"{folder}/left", 0)
        assert ctypes.CDLL(None).shmget(1234, 4096, 0o3600) >= 0  # IPC_CREAT and IPC_EXCL.
        with socket.socket() as server, socket.socket() as client:
            server.bind(("127.0.0.1", 29500))
            server.listen()
            client.connect(("127.0.0.1", 29500))
            server.accept()[0].close()
        widget.check()
    """
    contained.write("check.py", script)
    with contained.start("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--json") as process:
        result = json.loads(process.communicate()[0])
    assert (result["culprit"]["point"], result["runner"]) == ("1.3", "docker")
    assert {trial["verdict"] for trial in result["trials"]} == {"good", "bad"}
    assert containers_of(process.pid) == []
    assert os.listdir(contained.cache / "projects") == []


def test_the_host_compiles_what_trials_import_and_nothing_else(index, contained, run):
    index.add("widget", "1.0", files={"widget/unused.py": ""})
    own = contained.write("../beside_the_cache.py", "")
    script = """
        import widget
        print("/repro/envs/../../beside_the_cache.py", "\\0", sep="\\n", file=open("/tmp/.repro-uncompiled", "a"))
    """
    assert passed(run(script, "packages: [widget]"))
    assert [file.name.split(".")[0] for file in contained.cache.glob("layers/**/*.pyc")] == ["__init__"]
    assert not (own.parent / "__pycache__").exists()


def test_a_strict_umask_does_not_shut_the_container_out(index, contained):
    index.add("widget", "1.0")
    contained.write("check.py", "import widget").chmod(0o600)
    with contained.start("run", "--script", "check.py", "--with", "widget", umask=0o077) as process:
        assert process.wait() == 0, process.communicate()


def test_limits_and_the_network_come_from_the_scenario(run):
    script = """
        import glob, shutil, socket
        def limit(*names):
            return open(next(path for name in names for path in glob.glob(f"/sys/fs/cgroup/{name}"))).read().split()[0]
        assert shutil.disk_usage("/dev/shm").total == 5 << 20
        assert limit("memory.max", "memory/memory.limit_in_bytes") == str(300 << 20)
        assert limit("cpu.max", "cpu/cpu.cfs_quota_us") == "50000"
        assert "eth0" in dict(map(reversed, socket.if_nameindex()))
    """
    assert passed(run(script, "shm_size: 5MiB\nmemory: 300m\ncpus: 0.5\nnetwork: true"))


@pytest.mark.parametrize(
    "script",
    [
        "data = b'x' * (400 << 20)",
        # The memory is no process's own, so the kernel may kill the agent first.
        "import os\nos.execvp('dd', ['dd', 'if=/dev/zero', 'of=/dev/shm/all', 'bs=4k'])",
    ],
)
def test_exhausting_the_memory_limit_is_a_verdict_and_is_named(run, script):
    result = run(script, "memory: 100m\nshm_size: 1g")
    assert (result["status"], result["failure"]["kind"]) == ("failed", "memory")


def test_a_limit_that_the_machine_cannot_give_is_said(run):
    assert "needs 4096 CPUs" in run("", "cpus: 4096")["headline"]
    assert run("", "memory: 1m")["status"] == "bad_input"


def test_listed_hub_files_are_there_read_only_and_the_rest_of_the_hub_cache_is_not(run, tmp_path):
    revision, home = "a" * 40, tmp_path / "hf"
    for name in ("listed", "other"):
        repository = home / f"hub/models--tests--{name}"
        for folder in ("blobs", "refs", f"snapshots/{revision}"):
            (repository / folder).mkdir(parents=True)
        (repository / "refs/main").write_text(revision)
        (repository / "blobs/0").write_text(name)
        (repository / f"snapshots/{revision}/config.json").symlink_to("../../blobs/0")
    (home / "token").write_text("a token")
    script = f"""
        import os
        home = os.environ["HF_HOME"]
        assert (os.listdir(home), os.listdir(f"{{home}}/hub")) == (["hub"], ["models--tests--listed"])
        config = f"{{home}}/hub/models--tests--listed/snapshots/{revision}/config.json"
        assert open(config).read() == "listed" and not os.access(config, os.W_OK) and os.environ["HF_HUB_OFFLINE"]
    """
    variables = {"HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_HUB_OFFLINE": "1"}
    assert passed(run(script, "hub: [{name: tests/listed, files: config.json}]", env=variables))


@pytest.mark.slow
def test_a_scenario_may_name_its_own_image(index, contained):
    index.add("widget", "1.0")
    contained.write("check.py", "import sys, widget\nassert 'true' in open(f'{sys.prefix}/pyvenv.cfg').read()")

    def run(keys):
        contained.write("s.yaml", f"script: check.py\npackages: widget\n{keys}")
        return contained("run", "s.yaml")

    assert run(f"image: {base_image()}").status == 0
    for keys, status, words in (
        (f"image: {base_image()}\npython: '3.7'", 2, f"has Python {OWN_PYTHON}."),
        ("image: repro-absent:1", 3, "REPRO_INDEX_ONLY rules a registry out"),
        ("image: ../version", 2, "is not the name of an image"),
    ):
        ran = run(keys)
        assert ran.status == status and words in ran.err, ran
