"""Addresses of repositories: which one a package names, and the pages that belong to it."""

import re
from dataclasses import dataclass
from email.parser import HeaderParser
from urllib.parse import urlsplit

_SCP_LIKE = re.compile(
    r"(?:[\w.+-]{1,100}@(?P<host>[\w.-]{1,253})|(?P<dotted>[\w-]{1,63}\.[\w.-]{1,190})):(?P<path>.+)"
)
_FORGES = ("github.com", "bitbucket.org", "codeberg.org", "git.sr.ht")
_NOT_OWNERS = ("sponsors", "orgs", "users", "features", "marketplace")
_SOURCE_LABELS = ("repository", "source", "sourcecode", "sources", "code", "github", "gitlab", "git")


@dataclass(frozen=True)
class Site:
    """A repository's pages on the web."""

    url: str

    def commit(self, commit: str) -> str:
        part = "-/commit" if self._gitlab else "commits" if "//bitbucket.org/" in self.url else "commit"
        return f"{self.url}/{part}/{commit}"

    def pull_request(self, number: int) -> str:
        by_host = {"bitbucket.org": "pull-requests", "codeberg.org": "pulls"}
        part = "-/merge_requests" if self._gitlab else by_host.get(urlsplit(self.url).netloc, "pull")
        return f"{self.url}/{part}/{number}"

    @property
    def _gitlab(self) -> bool:
        return "gitlab" in urlsplit(self.url).netloc


def is_url(address: str) -> bool:
    return "://" in address or _SCP_LIKE.fullmatch(address) is not None


def without_credentials(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    authority, slash, path = rest.partition("/")
    user, _, host = authority.rpartition("@")
    # The user of an ssh address is an account such as `git`, and is needed to connect.
    kept = f"{user.partition(':')[0]}@" if user and "ssh" in scheme else ""
    return f"{scheme}://{kept}{host}{slash}{path.partition('?')[0]}"


def clone_url(typed: str) -> str:
    """The address to fetch from, for one that was copied from a browser or from a requirement."""
    url = typed.strip().removeprefix("git+")
    if url.startswith(tuple(f"{host}/" for host in (*_FORGES, "gitlab.com"))):
        url = f"https://{url}"
    site = site_of(url)
    if site and url.startswith("http") and "@" not in url and _is_forge(urlsplit(site.url).netloc):
        return site.url
    return url


def site_of(url: str) -> Site | None:
    if "://" not in url and (scp := _SCP_LIKE.fullmatch(url)):
        url = f"ssh://{scp['host'] or scp['dotted']}/{scp['path']}"
    try:
        parts = urlsplit(url.strip().removeprefix("git+"))
        host, port = (parts.hostname or "").removeprefix("www."), parts.port
    except ValueError:
        return None
    steps = [step for step in parts.path.split("/-/")[0].split("/") if step]
    if host in _FORGES:
        steps = steps[:2] if len(steps) >= 2 and steps[0] not in _NOT_OWNERS else []
    if parts.scheme not in ("http", "https", "ssh", "git") or not steps or not re.fullmatch(r"[\w.-]+", host):
        return None
    if not all(re.fullmatch(r"[\w.~%+-]+", step) for step in steps):
        return None
    if port and parts.scheme.startswith("http"):
        host = f"{host}:{port}"
    scheme = "http" if parts.scheme == "http" and not _is_forge(host) else "https"
    return Site(f"{scheme}://{host}/{'/'.join(steps).removesuffix('.git')}")


def repository_in(metadata: str) -> str | None:
    """The repository that a package's METADATA names: by a label such as Source, or else by its host."""
    headers = HeaderParser().parsestr(metadata)
    links = [str(link).partition(",")[::2] for link in headers.get_all("Project-URL", ())]
    links += [(key, str(link)) for key in ("Home-page", "Download-URL") for link in headers.get_all(key, ())]
    found: list[tuple[int, str]] = []
    for label, link in links:
        if site := site_of(link.strip()):
            word = re.sub(r"[^a-z]", "", label.lower())
            if _is_forge(urlsplit(site.url).netloc):
                found.append((0 if word in _SOURCE_LABELS else 2 if word == "homepage" else 3, site.url))
            elif word in _SOURCE_LABELS or link.strip().endswith(".git"):
                found.append((1, without_credentials(link.strip().removeprefix("git+"))))
    return min(found, key=lambda ranked: ranked[0])[1] if found else None


def _is_forge(host: str) -> bool:
    return host in _FORGES or host.startswith("gitlab.")
