"""Answers a build container's requests for packages, so that no index's address or login enters the container.

The container knows each index and file by a name that tells nothing, and can ask only for what it was given a name for.
"""

import contextvars
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.client import parse_headers
from io import BufferedReader
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from repro.envs import cache
from repro.envs.index_settings import local_path
from repro.envs.indexes import extras, logins
from repro.errors import ReproError
from repro.payload.builder import PORT
from repro.payload.wire import Stream

ADDRESS = f"http://127.0.0.1:{PORT}"
_NAMED = re.compile(rf"{re.escape(ADDRESS)}/([0-9a-f]{{20}})(/[^/\s`'\"#)]*)?")
_LINK = re.compile(r"""(<a\s[^>]*?\bhref\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""", re.I)
_BASE = re.compile(r"""<base\s[^>]*?\bhref\s*=\s*["']?([^"'\s>]*)[^>]*>""", re.I)
_ASKED = ("Accept", "Range")
_ANSWERED = ("Content-Type", "Content-Range", "Accept-Ranges", "Cache-Control", "Retry-After")
_CHUNK = 1 << 18


class _Place(NamedTuple):
    url: str
    """With its login, if it has one."""
    kind: Literal["index", "extra index", "links", "file"]


class _Answer(NamedTuple):
    status: int
    url: str = ""
    headers: Mapping[str, str] = MappingProxyType({})
    body: Iterable[bytes] = ()


class Gateway:
    def __init__(self) -> None:
        self._places: dict[str, _Place] = {}
        self.context = contextvars.copy_context()
        """That of the build which is running, whose index settings count."""

    def index(self, url: str, is_extra: bool) -> str:
        return self._named(_Place(url, "extra index" if is_extra else "index"))

    def links(self, url: str) -> str:
        return self._named(_Place(url, "links")) + "/"

    def file(self, url: str) -> str:
        address, fragment = urldefrag(url)
        name = urlsplit(address).path.rpartition("/")[2]
        return f"{self._named(_Place(address, 'file'))}/{name}{'#' * bool(fragment)}{fragment}"

    def revealed(self, text: str) -> str:
        """With the real addresses, less their logins."""

        def real(found: re.Match[str]) -> str:
            if (place := self._places.get(found[1])) is None:
                return found[0]
            return logins.without_login(place.url) + (found[2] or "") * ("index" in place.kind)

        return _NAMED.sub(real, text)

    def answer(self, stream: Stream) -> None:
        """Serves one connection, which carries one request."""
        self.context.copy().run(self._serve, stream)

    def _named(self, place: _Place) -> str:
        name = cache.digest(place.url, place.kind)
        self._places[name] = place
        return f"{ADDRESS}/{name}"

    def _serve(self, stream: Stream) -> None:
        reader = BufferedReader(stream)
        method, path, *_ = [*reader.readline(1 << 16).decode("latin-1").split(), "", ""]
        given = parse_headers(reader)
        headers = {name: given[name] for name in _ASKED if name in given}
        place = self._places.get(path[1:21])
        url = place and method in ("GET", "HEAD") and _url_in(place, path[22:])
        if not place or not url:
            _send(stream, _Answer(403))
        elif place.kind == "file":
            with _opened(method, url, headers) as answer:
                _send(stream, answer)
        else:
            with _opened("GET", url, headers) as answer:
                _send(stream, self._page(answer, place))

    def _page(self, answer: _Answer, place: _Place) -> _Answer:
        if answer.status != 200:
            # That is how some indexes, PyTorch's among them, say that they lack a package.
            return _Answer(404 if answer.status in extras.REFUSALS and place.kind == "extra index" else answer.status)
        kind = answer.headers.get("Content-Type", "text/html")
        try:
            text = b"".join(answer.body).decode(errors="replace")
            body = (self._from_json if "json" in kind else self._from_html)(text, answer.url).encode()
        except (OSError, ValueError, LookupError, TypeError):
            return _Answer(502)
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": "max-age=600"}
        return _Answer(200, answer.url, headers, [body])

    def _from_json(self, text: str, page: str) -> str:
        listing = json.loads(text)
        for entry in listing["files"]:
            entry["url"] = self._linked(entry["url"], page)
        return json.dumps(listing)

    def _from_html(self, text: str, page: str) -> str:
        base = urljoin(page, html.unescape(found[1])) if (found := _BASE.search(text)) else page

        def rewritten(link: re.Match[str]) -> str:
            return '{}"{}"'.format(link[1], html.escape(self._linked(html.unescape(link[2].strip("\"'")), base, page)))

        return _LINK.sub(rewritten, _BASE.sub("", text))

    def _linked(self, link: str, base: str, page: str | None = None) -> str:
        url = urljoin(base, link)
        # A page from the network has no business naming files of this machine.
        return "" if local_path(url) and not local_path(page or base) else self.file(url)


def _url_in(place: _Place, rest: str) -> str | None:
    """What the part of a request after the place's name stands for."""
    if place.kind == "file":
        address, mark, query = place.url.partition("?")
        is_metadata = rest.endswith(".metadata") and not address.endswith(".metadata")
        return address + ".metadata" * is_metadata + mark + query
    if place.kind == "links":
        return place.url
    return f"{place.url}/{rest}" if re.fullmatch(r"[A-Za-z0-9][\w.-]*/", rest) else None


@contextmanager
def _opened(method: str, url: str, headers: Mapping[str, str]) -> Iterator[_Answer]:
    from repro.envs.indexes.client import fetch

    if path := local_path(url):
        yield _local(path, method)
        return
    try:
        reply = fetch(method, url, {**headers, "Accept-Encoding": "gzip" if url.endswith("/") else "identity"})
    except (OSError, ValueError, ReproError):
        yield _Answer(502)
        return
    with reply:
        # requests undoes a transfer's compression, and the length with it.
        names = _ANSWERED if reply.headers.get("Content-Encoding") else (*_ANSWERED, "Content-Length")
        kept = {name: reply.headers[name] for name in names if name in reply.headers}
        yield _Answer(reply.status_code, reply.url, kept, reply.iter_content(_CHUNK))


def _local(path: Path, method: str) -> _Answer:
    file = path / "index.html" if path.is_dir() else path
    if file.is_file():
        kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
        headers = {"Content-Type": kind, "Content-Length": str(file.stat().st_size)}
        return _Answer(200, file.as_uri(), headers, _content(file) if method == "GET" else ())
    if not path.is_dir():
        return _Answer(404)
    names = sorted(child.name for child in path.iterdir() if child.is_file())
    page = "\n".join(f'<a href="{quote(name)}">{html.escape(name)}</a>' for name in names)
    return _Answer(200, f"{path.as_uri()}/", {"Content-Type": "text/html"}, [page.encode()])


def _content(file: Path) -> Iterator[bytes]:
    with file.open("rb") as opened:
        while chunk := opened.read(_CHUNK):
            yield chunk


def _send(stream: Stream, answer: _Answer) -> None:
    headers = "".join(f"{name}: {value}\r\n" for name, value in {**answer.headers, "Connection": "close"}.items())
    stream.write(f"HTTP/1.1 {answer.status} \r\n{headers}\r\n".encode("latin-1", "replace"))
    for chunk in answer.body:
        stream.write(chunk)
