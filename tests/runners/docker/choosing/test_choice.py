"""Which runner is taken, on machines with other daemons than this one's, or none."""

import hashlib
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from repro.envs.gpus import Card, Gpus
from repro.errors import BadInput
from repro.runners.choice import open_runner
from repro.runners.docker import confinement
from repro.runners.docker.bases import Base
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.endpoint import find_endpoint
from repro.runners.docker.images import bootstrap
from repro.scenario.model import Scenario
from tests.runners.docker.stand_ins import EmptyDaemon, short_folder


@pytest.fixture
def sockets():
    with short_folder() as folder:
        yield folder


@pytest.fixture
def empty(sockets):
    daemon = EmptyDaemon(f"{sockets}/docker.sock", SecurityOptions=["name=rootless"], MemoryLimit=False)
    yield daemon
    daemon.stop()


@pytest.fixture
def run(repro):
    def run(address, keys="", runner="auto", **variables):
        repro.write("s.yaml", f"command: 'true'\n{keys}")
        return repro("run", "s.yaml", "--json", "--runner", runner, env={"DOCKER_HOST": address, **variables})

    return run


def test_with_no_daemon_auto_runs_locally_says_so_in_one_line_and_imports_no_sdk(run, sockets):
    ran = run(f"unix://{sockets}/none", PYTHONPROFILEIMPORTTIME="1")
    assert (ran.status, ran.json["runner"]) == (0, "local")
    assert ran.err.count("because no Docker daemon answers") == 1 and "docker.api" not in ran.err


def test_with_no_base_auto_says_why_and_asks_no_registry_that_is_ruled_out(run, empty):
    ran = run(empty.address)
    assert ran.json["runner"] == "local" and "REPRO_INDEX_ONLY rules" in ran.err and "images bootstrap" in ran.err
    assert not any(path.endswith("/images/create") for path in empty.requests)
    ran = run(empty.address, REPRO_INDEX_ONLY="0")
    assert ran.json["runner"] == "local" and "cannot pull python:3.11-slim-bookworm: not found" in ran.err


def test_docker_by_name_says_what_it_lacks(run, empty, sockets):
    for address, words in ((empty.address, "repro images bootstrap"), (f"unix://{sockets}/none", "does not answer")):
        ran = run(address, runner="docker")
        assert ran.status == 3 and words in ran.err, ran


def test_a_setting_that_needs_a_container_is_never_dropped(run, sockets):
    for runner, status in (("auto", 3), ("local", 2)):
        ran = run(f"unix://{sockets}/none", "shm_size: 1g", runner)
        assert ran.status == status and "shm_size" in ran.err, ran
    with pytest.raises(BadInput, match="sets memory, which"):
        open_runner("local", [], needs_container=["world_size", "memory"])


def test_a_context_is_followed_and_the_variable_outranks_it(empty, tmp_path, monkeypatch):
    record = tmp_path / "contexts/meta" / hashlib.sha256(b"other").hexdigest() / "meta.json"
    record.parent.mkdir(parents=True)
    endpoints = {"docker": {"Host": empty.address, "SkipTLSVerify": False}}
    record.write_text(json.dumps({"Name": "other", "Metadata": {}, "Endpoints": endpoints}))
    (tmp_path / "config.json").write_text('{"currentContext": "other"}')
    variables = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    variables["DOCKER_CONFIG"] = str(tmp_path)
    asked = "from repro.runners.docker.daemon import Daemon; print(Daemon().facts['ServerVersion'])"
    assert subprocess.check_output([sys.executable, "-c", asked], env=variables, text=True) == "27.0.0\n"
    monkeypatch.setattr(os, "environ", variables | {"DOCKER_CONTEXT": "misspelt"})
    with pytest.raises(BadInput, match="no Docker context 'misspelt'"):
        find_endpoint()
    monkeypatch.setenv("DOCKER_HOST", "unix:///named")
    assert find_endpoint().address == "unix:///named"


@pytest.mark.parametrize("name", ["docker.sock", "podman/podman.sock"])
def test_the_socket_of_rootless_docker_or_podman_is_found(tmp_path, monkeypatch, name):
    (tmp_path / "podman").mkdir()
    (tmp_path / name).touch()
    monkeypatch.setattr(os, "environ", {"XDG_RUNTIME_DIR": str(tmp_path), "DOCKER_CONFIG": str(tmp_path)})
    monkeypatch.setattr("repro.runners.docker.endpoint._SYSTEM_SOCKET", str(tmp_path / "none"))
    assert find_endpoint().socket_path == str(tmp_path / name)


def test_a_rootless_daemon_gets_no_host_user_and_no_limit_that_it_would_drop(empty, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", empty.address)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    assert confinement.trial_user(Daemon()) == (65534, 65534)
    assert confinement.trial_user(SimpleNamespace(maps_users=False))[0] == 1000
    assert confinement.unenforced(Scenario(command=["true"], memory="1g", cpus=1), Daemon()) == ["memory"]


def test_gpus_are_requested_as_the_sdk_would_request_them():
    from docker.types import DeviceRequest

    def request(visible):
        config = confinement.confined("image", ["true"], (1, 1), {}, {})
        gpus = Gpus(tuple(Card("A100", f"GPU-{number}") for number in range(4))).visible(visible)
        return confinement.granted(config, Scenario(command=["true"]), gpus)["HostConfig"]["DeviceRequests"][0]

    for visible, chosen in ((None, [f"GPU-{number}" for number in range(4)]), ("3,1", ["GPU-3", "GPU-1"])):
        assert request(visible).items() <= DeviceRequest(device_ids=chosen, capabilities=[["gpu"]]).items()


@pytest.mark.parametrize(
    ("host", "glibc", "platform"),
    [
        ("x86_64-manylinux_2_35", 36, "x86_64-manylinux_2_35"),
        ("x86_64-manylinux_2_39", 36, "x86_64-manylinux_2_36"),
        ("aarch64-apple-darwin", 30, "x86_64-manylinux_2_28"),
        ("x86_64-manylinux_2_36", None, "x86_64-unknown-linux-musl"),
    ],
)
def test_wheels_are_the_hosts_only_where_the_image_can_run_them(monkeypatch, host, glibc, platform):
    monkeypatch.setattr("repro.envs.interpreters.host_platform", lambda: host)
    assert Base("id", "name", "3.11.1", None, "x86_64", glibc, "").target.platform == platform


@pytest.mark.skipif(sys.platform != "linux", reason="debootstrap runs only on Linux")
def test_bootstrap_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr("shutil.which", lambda name, **_: name)
    assert "sudo repro images bootstrap" in bootstrap.obstacle().next_step
    monkeypatch.setattr("shutil.which", lambda name, **_: None)
    assert "apt-get install debootstrap" in bootstrap.obstacle().next_step


@pytest.mark.slow
def test_doctor_says_what_is_missing_and_fails_only_if_nothing_can_run(index, repro, empty):
    def doctor():
        ran = repro("doctor", "--json", env={"DOCKER_HOST": empty.address})
        return ran.status, {check["name"]: check for check in ran.json["checks"]}

    status, checks = doctor()
    assert (status, checks["index"]["state"]) == (0, "ok") and "rootless" in checks["docker"]["found"]
    assert "repro images bootstrap" in checks["base image"]["remedy"] and "memory cannot" in checks["limits"]["found"]
    index.meddle = lambda handler: handler.answer(503, "text/plain", b"") or True
    status, checks = doctor()
    assert (status, checks["index"]["state"]) == (3, "broken")
