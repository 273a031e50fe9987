"""Extra indexes, redirects, rate limits, trusted hosts and upload times, for repro's own client and for uv."""

import ssl
from datetime import UTC, datetime

import pytest
import trustme

from repro.envs import index as package_index
from repro.envs import interpreters, scope
from repro.envs.anchor import Anchor, Candidate
from repro.envs.gpus import CPU
from repro.envs.index_settings import also_using, index_settings
from repro.envs.resolver import Resolution, resolve
from repro.errors import MachineTrouble
from tests.command_line import OWN_PYTHON
from tests.loopback_index import Index

EXTRAS = ["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"]


@pytest.fixture
def other(in_process):
    """A second index, of HTML pages."""
    server = Index(html=True)
    yield server
    server.stop()


def target():
    return interpreters.find(OWN_PYTHON).target


def resolved(*requirements, day=None):
    as_of = day and datetime(2022, 1, day, 23, tzinfo=UTC)
    return {pin.name: pin.version for pin in resolve(Resolution(target(), requirements, as_of)).pins}


def listed(name):
    return [str(release.version) for release in package_index.releases(name)]


def reply(request, status, **headers):
    request.send_response(status)
    for name, value in {"Content-Length": "0", **headers}.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    return True


@pytest.mark.parametrize("variable", EXTRAS)
@pytest.mark.parametrize("status", [401, 403, 404])
def test_an_extra_index_may_refuse_a_package_that_it_lacks(index, other, monkeypatch, variable, status):
    other.add("own", "1.0", requires=["gear"])
    index.add("gear", "1.0")
    other.meddle = lambda request: "own" not in request.path and reply(request, status)
    monkeypatch.setenv(variable, other.url)
    assert (listed("own"), listed("gear")) == (["1.0"], ["1.0"])
    assert resolved("own") == {"own": "1.0", "gear": "1.0"}


def test_with_pips_settings_the_default_index_may_refuse_one_too(index, other, monkeypatch):
    index.add("gear", "1.0")
    other.meddle = lambda request: reply(request, 403)
    monkeypatch.setenv("UV_DEFAULT_INDEX", other.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
    assert (listed("gear"), resolved("gear")) == (["1.0"], {"gear": "1.0"})


@pytest.mark.parametrize("variable", EXTRAS)
def test_a_dead_extra_index_is_left_out_and_named(index, other, monkeypatch, variable):
    index.add("gear", "1.0")
    other.stop()
    monkeypatch.setenv(variable, other.url)
    with scope.one_run():
        assert (listed("gear"), resolved("gear")) == (["1.0"], {"gear": "1.0"})
        assert scope.fallbacks() == (scope.Fallback("index left out", other.url, "it cannot be reached"),)


def test_a_dead_private_index_does_not_let_a_namesake_in(index, other, monkeypatch):
    index.add("own", "99.0")
    other.stop()
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", other.url.replace("://", "://me:secret@"))
    with pytest.raises(MachineTrouble, match="the connection failed"):
        listed("own")


def test_a_redirect_is_followed_and_the_login_stays_with_its_server(index, other, monkeypatch):
    other.add("gear", "1.0")
    logins = []
    index.meddle = lambda request: reply(request, 302, Location=other.root + request.path)
    other.meddle = lambda request: logins.append(request.headers.get("Authorization"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url.replace("://", "://me:secret@"))
    (release,) = package_index.releases("gear")
    assert release.files[0].url.startswith(other.root) and logins == [None]


def test_a_rate_limit_is_waited_out(in_process, index):
    index.add("gear", "1.0")
    index.meddle = lambda request: len(index.requests) <= 3 and reply(request, 429, Retry_After="0")
    assert listed("gear") == ["1.0"]


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
@pytest.mark.parametrize("variable", ["PIP_TRUSTED_HOST", "UV_INSECURE_HOST"])
def test_only_a_trusted_host_may_have_an_unknown_certificate(in_process, monkeypatch, variable):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    server = Index(tls=context)
    server.add("gear", "1.0")
    monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
    monkeypatch.setenv(variable, "127.0.0.1:1")
    with pytest.raises(MachineTrouble, match="certificate is not trusted"):
        listed("gear")
    monkeypatch.setenv(variable, server.root.removeprefix("https://"))
    assert (listed("gear"), resolved("gear")) == (["1.0"], {"gear": "1.0"})
    server.stop()


def test_upload_times_on_an_html_page_are_read(other, monkeypatch):
    other.html = "dated"
    other.series("gear", [""] * 3)
    monkeypatch.setenv("UV_DEFAULT_INDEX", other.url)
    assert [release.date.day for release in package_index.releases("gear")] == [1, 2, 3]
    assert resolved("gear", day=2) == {"gear": "1.1"}


def test_a_mirror_without_times_borrows_them_from_the_next_index(index, other, monkeypatch):
    index.series("widget", [""] * 3, requires=["gear"])
    for version, day in (("1.0", 1), ("2.0", 2), ("1.1", 3), ("3.0", 4)):
        index.add("gear", version, date=f"2022-01-0{day}")
    index.add("needy", "1.0", requires=["gear>=3"], date="2022-01-05")
    other.uploads = index.uploads
    monkeypatch.setenv("UV_INDEX", other.url)
    assert resolved("widget", day=2) == {"widget": "1.1", "gear": "2.0"}
    assert resolved("widget", "gear<2", day=2) == {"widget": "1.1", "gear": "1.0"}
    assert resolved("widget", "needy==1.0", day=2) == {"widget": "1.1", "gear": "3.0", "needy": "1.0"}


def test_a_namesake_lends_no_times(index, other, monkeypatch):
    index.add("own", "1.0", "STRANGER = True")
    other.add("own", "1.0")
    monkeypatch.setenv("UV_INDEX", other.url)
    assert [release.date for release in package_index.releases("own")] == [None]


def test_one_undated_package_does_not_cost_the_others_their_date(index, other, monkeypatch):
    index.series("widget", [""] * 2)
    index.series("gear", [""] * 9)
    other.add("own", "1.0", requires=["gear"])
    monkeypatch.setenv("UV_INDEX", other.url)
    bad = Candidate.of(package_index.find_release("widget", "1.1"))
    assert Anchor.dated(target(), ("own==1.0",), "widget", bad, CPU).lock().get("gear").version == "1.2"


def test_without_times_an_old_torch_still_gets_the_numpy_that_it_can_use(other, monkeypatch):
    other.add("torch", "1.13.1")
    for version in ("1.26.4", "2.0.0"):
        other.add("numpy", version)
    monkeypatch.setenv("UV_DEFAULT_INDEX", other.url)
    assert Anchor.dated(target(), ("torch==1.13.1", "numpy"), None, None, CPU).lock().get("numpy").version == "1.26.4"


def test_a_projects_indexes_reach_the_threads_of_its_run_and_no_further(index, other):
    other.add("own", "1.0")
    with also_using(indexes=[other.url]), scope.Pool(1) as pool:
        assert pool.submit(listed, "own").result() == ["1.0"]
    assert index_settings().indexes == (index.url,) and listed("own") == []
