"""A real pypiserver that wants a login and gives no upload times."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pypiserver
import pytest
from passlib.apache import HtpasswdFile

from repro.envs import index as package_index
from repro.envs import interpreters
from repro.envs.resolver import Resolution, resolve
from repro.envs.uv import binary
from repro.errors import MachineTrouble
from tests.command_line import OWN_PYTHON
from tests.faults import widget

USER, PASSWORD = "me@corp", "p:ss/wört 2"
QUOTED = "me%40corp:p%3Ass%2Fw%C3%B6rt%202"
_BACKEND = f"""
from keyring.backend import KeyringBackend
from keyring.credentials import SimpleCredential

class Backend(KeyringBackend):
    priority = 1
    def set_password(self, *_): pass
    def get_password(self, service, user):
        return {PASSWORD!r} if user == {USER!r} and service.startswith("127.0.0.1:") else None
    def get_credential(self, service, user):
        return SimpleCredential({USER!r}, {PASSWORD!r}) if service.endswith("/simple/") else None
"""


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def company(index, repro, in_process, tmp_path, monkeypatch):
    """Its URL. It holds what `index` does, which no run is told of."""
    widget.publish(index, repro)
    (tmp_path / "packages").mkdir()
    for upload in (each for uploads in index.uploads.values() for each in uploads):
        (tmp_path / "packages" / upload.filename).write_bytes(upload.data)
    passwords = HtpasswdFile(str(tmp_path / "htpasswd"), new=True)
    for password, user in ((PASSWORD, USER), ("plain-secret", "plain")):
        passwords.set_password(user, password)
    passwords.save()
    app = pypiserver.app(
        roots=[tmp_path / "packages"],
        authenticate=["list", "download", "update"],
        password_file=str(tmp_path / "htpasswd"),
        disable_fallback=True,
    )
    server = make_server("127.0.0.1", 0, app, handler_class=_Quiet)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/simple"
    del repro.variables["UV_DEFAULT_INDEX"]
    for name, value in {"UV_DEFAULT_INDEX": url, "NETRC": os.devnull, "UV_CREDENTIALS_DIR": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    yield url
    server.shutdown()
    server.server_close()


def signed(url, login=QUOTED):
    return url.replace("://", f"://{login}@")


def assert_both_clients_get_in():
    assert len(package_index.releases("widget")) == 9
    lock = resolve(Resolution(interpreters.find(OWN_PYTHON).target, ("widget",)))
    assert list(map(str, lock.pins)) == ["gear==1.0", "widget==1.8"]


def test_a_bisect_succeeds_and_says_what_is_lost(repro, company):
    ran = repro(*widget.BISECT, env={"UV_DEFAULT_INDEX": signed(company)})
    widget.assert_right(ran)
    assert "no upload times for widget" in json.dumps(ran.json["evidence"])
    stored = [path.read_bytes() for path in repro.cache.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not any(b"p%3Ass" in data or b"p:ss/" in data for data in (*stored, (ran.out + ran.err).encode()))


def test_a_bump_succeeds_and_says_what_is_lost(repro, company, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login plain password plain-secret\n")
    repro.write("old.txt", "widget==1.0\ngear==1.0\n")
    repro.write("new.txt", "widget==1.8\ngear==1.0\n")
    flags = ("--script", "check.py", "--before", "old.txt", "--after", "new.txt")
    result = repro.json("bump", *flags, env={"NETRC": str(tmp_path / "netrc")})
    assert [(each["package"], each["first_bad"]) for each in result["culprits"]] == [("widget", "1.5")], result
    assert "no upload times" in json.dumps(result["evidence"])


def test_the_login_in_the_url_goes_before_that_of_netrc(company, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", signed(company))
    assert_both_clients_get_in()


@pytest.mark.parametrize("how", ["uv, with a user", "pip, unasked"])
def test_a_login_comes_from_the_keyring(company, tmp_path, monkeypatch, how):
    (tmp_path / "company_keyring.py").write_text(_BACKEND)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "company_keyring.Backend")
    if how.startswith("uv"):
        monkeypatch.setenv("UV_KEYRING_PROVIDER", "subprocess")
        monkeypatch.setenv("UV_DEFAULT_INDEX", signed(company, "me%40corp"))
    assert_both_clients_get_in()


def test_a_login_comes_from_uvs_store(company):
    login = [binary(), "auth", "login", company, "--username", "plain", "--password", "plain-secret"]
    subprocess.run(login, check=True, capture_output=True)
    assert_both_clients_get_in()


def test_as_an_extra_index_it_gets_its_login_too(company, index, monkeypatch):
    del index.uploads["widget"]
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", signed(company))
    assert_both_clients_get_in()


@pytest.mark.parametrize("variable", ["UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"])
@pytest.mark.parametrize(("login", "words"), [("", "it wants a login"), ("plain:expired", "turned your login down")])
def test_a_missing_or_wrong_login_is_named_and_no_namesake_is_taken(
    company, index, monkeypatch, variable, login, words
):
    monkeypatch.setenv("UV_KEYRING_PROVIDER", "disabled")
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv(variable, signed(company, login) if login else company)
    with pytest.raises(MachineTrouble, match=words) as stop:
        package_index.releases("widget")
    assert "expired@" not in str(stop.value)
    with pytest.raises(MachineTrouble):
        resolve(Resolution(interpreters.find(OWN_PYTHON).target, ("widget",)))


@pytest.mark.slow
def test_dates_are_refused_where_no_index_has_times(repro, company):
    flags = ("--script", "check.py", "--with", "widget", "--good", "2022-01-02", "--bad", "2022-01-09")
    ran = repro("bisect", *flags, env={"UV_DEFAULT_INDEX": signed(company)})
    assert ran.status == 2 and "does not say when files were uploaded" in ran.err, ran


@pytest.mark.slow
def test_with_borrowed_times_dates_work(repro, company, index):
    flags = ("--script", "check.py", "--with", "widget", "--good", "2022-01-02", "--bad", "2022-01-09")
    result = repro.json("bisect", *flags, env={"UV_DEFAULT_INDEX": signed(company), "REPRO_TIMES_INDEX": index.url})
    assert result["culprit"] == widget.CULPRIT and f"came from {index.url}" in json.dumps(result["evidence"]), result
    assert not [path for path in index.requests if path.startswith("/files/")]
