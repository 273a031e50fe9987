"""Fetches the list of a package's files from one index or one folder of links."""

import json
import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

from repro.envs.index_settings import IndexSettings, local_path
from repro.errors import MachineTrouble
from repro.secrets import redact

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_LONGEST_PAUSE = 30
# A page with one of these and no package on it comes from a proxy or a portal, and not from the index.
_FORM = re.compile(rb"<(?:form|script|meta http-equiv=.refresh)", re.I)
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip")


class File(NamedTuple):
    name: str
    url: str
    sha256: str | None = None
    size: int | None = None
    uploaded: float | None = None
    requires_python: str | None = None
    yanked: bool = False


def files_at(location: str, settings: IndexSettings, tries: int = 3) -> list[File]:
    """Every file that a page or a folder lists. A missing page lists none."""
    if (path := local_path(location)) is None:
        return _remote(location, settings, tries)
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return _from_html(page.read_bytes(), page.as_uri())
    return [
        File(file.name, file.as_uri(), size=file.stat().st_size) for file in sorted(path.glob("*")) if file.is_file()
    ]


def _remote(url: str, settings: IndexSettings, tries: int) -> list[File]:
    import requests

    for attempt in range(tries):
        pause = 0.5 * 2**attempt
        try:
            reply = requests.get(
                url,
                headers={"Accept": _ACCEPT},
                timeout=_timeout() if tries > 1 else 5,
                verify=settings.certificates or _system_bundle(settings) or True,
                cert=settings.client_certificate,
                proxies={"all": settings.proxy} if settings.proxy else None,
            )
            if reply.status_code in (404, 410):
                return []
            if (asked := reply.headers.get("Retry-After", "")).isdigit():
                pause = min(int(asked), _LONGEST_PAUSE)
            reply.raise_for_status()
            if "json" in reply.headers.get("Content-Type", ""):
                return [_from_json(entry, reply.url) for entry in json.loads(reply.content)["files"]]
            files = _from_html(reply.content, reply.url)
            if _FORM.search(reply.content) and not any(file.name.endswith(_ARCHIVES) for file in files):
                raise ValueError("a login page")
            return files
        except requests.HTTPError:
            reason = f"it answered {reply.status_code} {reply.reason}"
        except requests.Timeout:
            reason = "it timed out"
        except requests.exceptions.SSLError:
            reason = "its certificate is not trusted (SSL_CERT_FILE names the roots to trust)"
        except requests.ConnectionError:
            reason = "the connection failed"
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            reason = "its answer was cut or is not a list of files"
        if attempt + 1 < tries:
            time.sleep(pause)
    raise MachineTrouble(
        f"The package index failed at {redact(url)}: {reason}.",
        "Check the network and the index settings. The same command then resumes.",
    )


def _timeout() -> float:
    given = os.environ.get("UV_HTTP_TIMEOUT", "")
    return float(given) if given.isdigit() else 30


def _system_bundle(settings: IndexSettings) -> str | None:
    import ssl

    paths = ssl.get_default_verify_paths()
    return (paths.cafile or paths.capath) if settings.system_certificates else None


def _from_json(entry: dict[str, Any], page: str) -> File:
    url, uploaded = entry["url"], entry.get("upload-time")
    return File(
        entry["filename"],
        _public(url if "://" in url else urljoin(page, url)),
        entry.get("hashes", {}).get("sha256"),
        entry.get("size"),
        datetime.fromisoformat(uploaded).replace(tzinfo=UTC).timestamp() if uploaded else None,
        entry.get("requires-python"),
        entry.get("yanked", False) not in (False, None),
    )


def _from_html(html: bytes, page: str) -> list[File]:
    from pypi_simple import ProjectPage

    return [
        File(
            Path(link.filename).name,
            _public(link.url),
            link.digests.get("sha256"),
            None,
            None,
            link.requires_python,
            link.is_yanked,
        )
        for link in ProjectPage.from_html("", html, page).packages
    ]


def _public(url: str) -> str:
    return redact(url).replace("***@", "") if "@" in url else url
