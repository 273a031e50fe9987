"""Fetches the list of a package's files from one index or one folder of links."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name

from repro.envs.index_settings import local_path
from repro.envs.indexes import extras, logins
from repro.errors import MachineTrouble
from repro.secrets import redact

if TYPE_CHECKING:
    from pypi_simple import Link
    from requests import Response

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
# A page with one of these and no package on it comes from a proxy or a portal, and not from the index.
_FORM = re.compile(rb"<(?:form|script|meta http-equiv=.refresh)", re.I)
_SDIST = re.compile(r"(.+?)-(\d[^-]*(?:-\w+)?)\.(?:tar\.gz|tgz|tar\.bz2|zip)")
# Its times say when a file was last copied.
_MISDATED = "download.pytorch.org"


class File(NamedTuple):
    name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    uploaded: float | None = None
    requires_python: str | None = None
    yanked: bool = False
    dated_by: str = ""
    """The index that `uploaded` comes from, if that is not the file's own."""

    @property
    def package(self) -> str:
        """The normalised name in a wheel's or an sdist's name. Empty if the file is something else."""
        return canonicalize_name(_named(self.name)[0])

    @property
    def version(self) -> str:
        return _named(self.name)[1]


def _named(filename: str) -> tuple[str, str]:
    if filename.endswith(".whl") and filename.count("-") >= 4:
        package, version = filename.split("-")[:2]
        return package, version
    sdist = _SDIST.fullmatch(filename)
    return (sdist[1], sdist[2]) if sdist else ("", "")


class Refused(MachineTrouble):
    """The server answered 401 or 403, which from some only means that there is no such page."""

    def __init__(self, url: str, status: int) -> None:
        words = extras.refusal(url, status)
        super().__init__(words.cause, words.next_step)
        self.status = status


def files_at(location: str, patient: bool = True) -> list[File]:
    """Every file that a page or a folder lists. A missing page lists none."""
    if (path := local_path(location)) is None:
        return _remote(location, patient)
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return _from_html(page.read_bytes(), page.as_uri())
    return [
        File(file.name, file.as_uri(), size=file.stat().st_size) for file in sorted(path.glob("*")) if file.is_file()
    ]


def _remote(url: str, patient: bool) -> list[File]:
    from repro.envs.indexes.client import fetch

    # urllib3 repeats a request until a reply starts. One that is then cut short gets a second try here.
    for _ in range(1 + patient):
        reply = None
        try:
            with fetch("GET", url, {"Accept": _ACCEPT}, patient) as reply:
                return _listed(reply, url)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            reason = _reason(error)
        if not reply:
            break
    raise MachineTrouble(
        f"The package index failed at {redact(url)}: {reason}.",
        "Check the network and the index settings. The same command then resumes.",
    )


class _LoginPage(ValueError):
    pass


def _listed(reply: "Response", url: str) -> list[File]:
    if reply.status_code in (404, 410):
        return []
    if reply.status_code in extras.REFUSALS:
        raise Refused(url, reply.status_code)
    reply.raise_for_status()
    if "json" in reply.headers.get("Content-Type", ""):
        # Not through pypi-simple's client: importing it takes 0.2 s of every run that lists a package, it reads
        # NumPy's page in 150 ms against 40, and it drops the upload times of HTML pages.
        return [_from_json(entry, reply.url) for entry in json.loads(reply.content)["files"]]
    files = _from_html(reply.content, reply.url)
    if _FORM.search(reply.content) and not any(file.version for file in files):
        raise _LoginPage
    return [file._replace(uploaded=None) for file in files] if logins.host_of(url) == _MISDATED else files


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError):
        return f"it answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "it timed out"
    reasons = {
        requests.exceptions.SSLError: "its certificate is not trusted (SSL_CERT_FILE names the roots to trust)",
        requests.ConnectionError: "the connection failed",
        requests.TooManyRedirects: "it redirects in a circle",
        _LoginPage: "it answered with a page to sign in on, and not with a list of files",
    }
    known = (reason for kind, reason in reasons.items() if isinstance(error, kind))
    return next(known, "its answer was cut or is not a list of files")


def _from_json(entry: dict[str, Any], page: str) -> File:
    url = entry["url"]
    return File(
        entry["filename"],
        _public(url if "://" in url else urljoin(page, url)),
        entry.get("hashes", {}).get("sha256"),
        entry.get("size"),
        _moment(entry.get("upload-time")),
        entry.get("requires-python"),
        entry.get("yanked", False) not in (False, None),
    )


def _from_html(html: bytes, page: str) -> list[File]:
    from pypi_simple import RepositoryPage

    return list(map(_from_link, RepositoryPage.from_html(html, page).links))


def _from_link(link: "Link") -> File:
    url, _, fragment = link.url.partition("#")
    return File(
        Path(unquote(urlsplit(url).path)).name,  # A link's text may be cut short, or hold a folder.
        _public(url),
        fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None,
        None,
        _moment(link.get_str_attrib("data-upload-time")),
        link.get_str_attrib("data-requires-python"),
        link.get_str_attrib("data-yanked") is not None,
    )


def _moment(text: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _public(url: str) -> str:
    return logins.without_login(url) if "@" in url else url
