"""`auto` takes Docker whenever a pull would work, and otherwise says what the daemon said."""

import base64
import io
import json
import tarfile
import threading

import pytest

from repro.runners.docker.choosing import readiness
from repro.scenario.model import Scenario
from tests.docker_base import daemon
from tests.runners.docker.stand_ins import EmptyDaemon, Registry, short_folder

# A pull's answer is a line of JSON for each step. Docker starts with a line that names the tag, and Podman does not.
PULLED = b'{"status":"Pulling from library/python","id":"3.11"}\n{"status":"Pulling fs layer","id":"0a1b2c3d4e5f"}\n'
TIMED_OUT = b'{"message":"Get \\"https://registry-1.docker.io/v2/\\": context deadline exceeded"}'
LOGIN = base64.b64encode(b"me:hunter22").decode()


@pytest.fixture
def empty(in_process, monkeypatch, tmp_path):
    with short_folder() as folder:
        server = EmptyDaemon(f"{folder}/docker.sock")
        server.pulls = lambda: sum(path.endswith("/images/create") for path in server.requests)
        variables = {"DOCKER_HOST": server.address, "REPRO_INDEX_ONLY": "0"}
        for name in ("HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"):
            variables[name] = str(tmp_path)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(readiness, "_unseen", lambda: None)
        yield server
        server.stop()


def answer_pulls(server, answer, probe=(500, b'{"message":"unreachable"}', {})):
    def meddle(request):
        return answer(request) if "/images/create" in request.path else "/distribution/" in request.path and probe

    server.meddle = meddle


def obstacle():
    return readiness.obstacle([Scenario(command=["true"])])


@pytest.mark.parametrize(
    "probe",
    [
        pytest.param((404, b"Not Found\n", {}), id="Podman has no such call"),
        pytest.param((404, b'{"message":"manifest unknown"}', {}), id="Docker 24 asks only its first mirror"),
    ],
)
def test_a_daemon_that_can_pull_is_taken_whatever_it_says_to_a_probe(empty, probe):
    answer_pulls(empty, lambda _: (200, PULLED, {}), probe)
    assert obstacle() is None


def test_a_registry_that_times_out_once_is_asked_again(empty):
    answer_pulls(empty, lambda _: (500, TIMED_OUT, {}) if empty.pulls() == 1 else (200, PULLED, {}))
    assert obstacle() is None


def test_a_daemon_that_is_slow_to_wake_is_asked_again(empty, monkeypatch):
    monkeypatch.setattr(readiness, "_PROMPT_SECONDS", 0.05, raising=False)
    asked_again = threading.Event()

    def meddle(request):
        asked_again.set() if len(empty.requests) > 1 else asked_again.wait(60)
        return "/images/create" in request.path and (200, PULLED, {})

    empty.meddle = meddle
    assert obstacle() is None


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param((500, b'{"message":"toomanyrequests: rate limit"}', {}), id="before the stream"),
        pytest.param((200, PULLED.splitlines()[0] + b'\n{"error":"toomanyrequests: rate limit"}\n', {}), id="in it"),
        pytest.param((429, b'{"errorDetail":{"message":"toomanyrequests: rate limit"}}', {}), id="from Podman"),
    ],
)
def test_a_refusal_is_quoted_and_a_quick_one_does_not_outlast_its_cause(empty, answer):
    answer_pulls(empty, lambda _: answer)
    assert obstacle().reason.endswith("cannot pull python:3.11-slim-bookworm: toomanyrequests: rate limit")
    answer_pulls(empty, lambda _: (200, PULLED, {}))
    assert obstacle() is None


def test_only_one_run_waits_for_a_registry_behind_a_firewall_and_the_next_says_so(empty, monkeypatch):
    monkeypatch.setattr(readiness, "_SLOW_SECONDS", 0, raising=False)
    answer_pulls(empty, lambda _: (500, TIMED_OUT, {}))
    first, second = obstacle().reason, obstacle().reason
    assert empty.pulls() == 2 and second.startswith(first) and "--runner docker tries again" in second


@pytest.mark.parametrize("store", ["docker", "podman", "helper", "podman, beside a helper that is missing"])
def test_the_users_login_goes_with_the_pull(empty, tmp_path, monkeypatch, store):
    monkeypatch.setenv("REPRO_BASE_IMAGE", "registry.example/python:{python}")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (helper := tmp_path / "docker-credential-mine").write_text(
        '#!/bin/sh\necho \'{"Username":"me","Secret":"hunter22"}\''
    )
    helper.chmod(0o755)
    stored = {"auths": {"registry.example": {"auth": LOGIN}}}
    own = {"docker": stored, "podman": {}, "helper": {"credsStore": "mine"}}.get(store, {"credsStore": "missing"})
    (tmp_path / "config.json").write_text(json.dumps(own))
    (tmp_path / "containers").mkdir()
    (tmp_path / "containers/auth.json").write_text(json.dumps(stored if "podman" in store else {}))

    def answer(request):
        is_known = b"hunter22" in base64.urlsafe_b64decode(request.headers.get("X-Registry-Auth", ""))
        return (200, PULLED, {}) if is_known else (500, b'{"message":"no basic auth credentials"}', {})

    answer_pulls(empty, answer)
    assert obstacle() is None


@pytest.mark.docker
def test_the_real_daemon_pulls_from_a_registry_that_wants_the_login(tmp_path, monkeypatch):
    from repro.runners.docker.images.pulling import pull

    docker, layer = daemon(), io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo(tmp_path.name))
    registry = Registry(layer.getvalue(), docker.api.version()["Arch"])
    challenge = (401, b"{}", {"WWW-Authenticate": 'Basic realm="test"'})
    registry.meddle = lambda request: request.headers["Authorization"] != f"Basic {LOGIN}" and challenge
    monkeypatch.setenv("REPRO_INDEX_ONLY", "0")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    try:
        assert "auth" in pull(docker, registry.image, whole=False)
        (tmp_path / "config.json").write_text(json.dumps({"auths": {registry.image.split("/")[0]: {"auth": LOGIN}}}))
        assert pull(docker, registry.image, whole=False) is None
        assert pull(docker, registry.image) is None and docker.inspect(registry.image)
    finally:
        registry.stop()
        if docker.inspect(registry.image):
            docker.api.remove_image(registry.image)
