import base64
import os

import pytest

from repro.envs import index as package_index
from repro.envs.index_settings import PYPI, index_settings
from tests.loopback_index import Index


@pytest.fixture
def settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def read(**variables):
        for name, value in {"PIP_CONFIG_FILE": os.devnull, "XDG_CONFIG_HOME": tmp_path, **variables}.items():
            monkeypatch.setenv(name, str(value))
        return index_settings()

    return read


def test_pips_file_and_variables_are_honoured(settings, tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = https://a.example/simple/\nextra-index-url =\n  https://b.example"
    )
    found = settings(PIP_CONFIG_FILE=tmp_path / "pip.conf")
    assert (found.indexes, found.merged) == (("https://b.example", "https://a.example/simple"), True)
    assert settings(PIP_INDEX_URL="https://c.example").indexes == ("https://c.example",)


def test_uvs_named_index_gets_its_login_and_the_key_holds_none(settings, tmp_path):
    (tmp_path / "uv.toml").write_text('[[index]]\nname = "my-own"\nurl = "https://own.example/simple"')
    first = settings(UV_INDEX_MY_OWN_USERNAME="me", UV_INDEX_MY_OWN_PASSWORD="p@ss")
    assert first.indexes == ("https://me:p%40ss@own.example/simple", PYPI)
    assert settings(UV_INDEX_MY_OWN_PASSWORD="rotated").key == first.key


def test_a_missing_folder_is_ignored(settings, tmp_path):
    found = settings(PIP_FIND_LINKS=f"{tmp_path}/absent {tmp_path}", UV_EXTRA_INDEX_URL=f"file://{tmp_path}/absent")
    assert (found.find_links, found.indexes) == ((tmp_path.as_uri(),), (PYPI,))


def test_a_folder_of_wheels_alone_is_an_index(repro, index, tmp_path):
    index.series("widget", ["OK = True", "OK = False"])
    (tmp_path / "wheels").mkdir()
    for upload in index.uploads["widget"]:
        (tmp_path / "wheels" / upload.filename).write_bytes(upload.data)
    repro.write("check.py", "import widget\nassert widget.OK")
    variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}
    assert (
        repro.json("bisect", "--script", "check.py", "--package", "widget", env=variables)["culprit"]["point"] == "1.1"
    )
    assert not index.requests


def test_the_first_index_that_has_a_name_supplies_it(in_process, index, monkeypatch):
    extra = Index()
    index.series("widget", ["", ""])
    extra.add("widget", "0.5")
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", extra.url)
    assert [str(release.version) for release in package_index.releases("widget")] == ["0.5"]
    extra.stop()


def test_credentials_reach_the_index_and_are_stored_nowhere(repro, index):
    def guard(handler):
        if handler.headers.get("Authorization") == "Basic " + base64.b64encode(b"me:hunter2secret").decode():
            return False
        handler.answer(401, "text/plain", b"")
        return True

    index.meddle = guard
    index.add("helper", "1.0")
    index.series("widget", ["OK = True", "OK = False"], requires=["helper"])
    repro.write("check.py", "import widget\nassert widget.OK")
    variables = {"UV_DEFAULT_INDEX": index.url.replace("://", "://me:hunter2secret@")}
    ran = repro("bisect", "--script", "check.py", "--package", "widget", env=variables)
    assert ran.status == 0 and "hunter2" not in ran.out + ran.err
    assert not [
        path
        for path in repro.cache.rglob("*")
        if path.is_file() and not path.is_symlink() and b"hunter2" in path.read_bytes()
    ]
