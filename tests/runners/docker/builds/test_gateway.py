"""The host's answers to a build container, asked without a container."""

import io
import json
import re
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest

from repro.payload.wire import Stream
from repro.runners.docker.builds.gateway import ADDRESS, Gateway


@pytest.fixture
def gateway(in_process):
    return Gateway()


def ask(gateway, url, method="GET"):
    sent = []
    stream = Stream(sent.append)
    stream.deliver(f"{method} {url.removeprefix(ADDRESS).partition('#')[0]} HTTP/1.1\r\n\r\n".encode())
    gateway.answer(stream)
    reply = HTTPResponse(SimpleNamespace(makefile=lambda _: io.BytesIO(b"".join(sent))), method=method)
    reply.begin()
    return reply.status, reply.read()


@pytest.mark.parametrize("is_html", [True, False])
def test_a_page_names_its_files_by_the_gateway_and_keeps_their_hashes(index, gateway, is_html):
    index.html = is_html
    index.add("widget", "1.0+local")
    (upload,) = index.uploads["widget"]
    _, page = ask(gateway, f"{gateway.index(index.url, False)}/widget/")
    link = re.search(r'href="([^"]*)"', page.decode())[1] if is_html else json.loads(page)["files"][0]["url"]
    assert upload.sha256 in page.decode() and index.root not in page.decode()
    assert ask(gateway, link) == (200, upload.data)
    assert (
        gateway.revealed(f"no `{link.partition('#')[0]}`")
        == f"no `{index.root}/files/widget-1.0%2Blocal-py3-none-any.whl`"
    )


def test_nothing_is_fetched_that_the_container_was_not_given_a_name_for(index, gateway):
    named = gateway.index(index.url, False)
    for url in (f"{ADDRESS}/{'0' * 20}/widget/", f"{named}/../other/", f"{named}/%2e%2e/", f"{named}/a/b/", "/"):
        assert ask(gateway, url)[0] == 403
    assert ask(gateway, f"{named}/widget/", "POST")[0] == 403 and index.requests == []


def test_a_page_from_the_network_cannot_name_a_file_of_this_machine(index, gateway, tmp_path):
    page = f'<a href="{tmp_path.as_uri()}/widget-1.0.tar.gz">widget-1.0.tar.gz</a>'.encode()
    index.meddle = lambda request: not request.answer(200, "text/html", page)
    assert ask(gateway, f"{gateway.index(index.url, False)}/widget/") == (200, b'<a href="">widget-1.0.tar.gz</a>')


def test_only_an_extra_index_may_refuse_a_package_that_it_lacks(index, gateway):
    index.meddle = lambda request: not request.answer(403, "text/plain", b"")
    assert [ask(gateway, f"{gateway.index(index.url, extra)}/widget/")[0] for extra in (True, False)] == [404, 403]


def test_an_index_in_a_folder_is_served_with_its_relative_links(gateway, tmp_path):
    (tmp_path / "simple/widget").mkdir(parents=True)
    (tmp_path / "simple/widget/index.html").write_text("<A HREF='../../widget-1.0.tar.gz'>widget-1.0.tar.gz</A>")
    (tmp_path / "widget-1.0.tar.gz").write_bytes(b"the sdist")
    named = gateway.index((tmp_path / "simple").as_uri(), False)
    link = re.search(r'"(.*)"', ask(gateway, f"{named}/widget/")[1].decode())[1]
    assert (ask(gateway, link), ask(gateway, f"{named}/gadget/")[0]) == ((200, b"the sdist"), 404)
