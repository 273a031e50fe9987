"""Reads the index and certificate settings that the user made for uv or pip. uv's come first."""

import configparser
import functools
import os
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from repro.envs import scope
from repro.envs.cache import digest
from repro.errors import BadInput
from repro.secrets import redact

PYPI = "https://pypi.org/simple"


@dataclass(frozen=True)
class IndexSettings:
    indexes: tuple[str, ...]
    """In order of rank, the default one last. They may hold credentials."""
    find_links: tuple[str, ...]
    merged: bool
    """Whether all indexes supply a package's versions, as with pip, or only the first that has it, as with uv."""
    certificates: str | None
    client_certificate: str | None
    proxy: str | None
    system_certificates: bool
    uv_cache: str | None
    trusted_hosts: tuple[str, ...] = ()
    """Hosts whose certificates the user has chosen not to check, each with or without a port."""
    keyring: Literal["named", "auto"] | None = "auto"
    """`named` if the user has asked for it. With `auto`, as with pip, it is asked when an index refuses."""
    timeout: float = 30
    times_index: str | None = None
    """An index that is asked for upload times alone."""
    torch_index: str | None = None
    """A mirror of PyTorch's index."""

    @functools.cached_property
    def key(self) -> str:
        return digest([redact(url) for url in (*self.indexes, *self.find_links)], self.merged)

    @property
    def sources(self) -> tuple[str, ...]:
        return (*self.indexes, *self.find_links, *filter(None, [self.times_index]))

    def only(self, index: str) -> "IndexSettings":
        return replace(self, indexes=(index,), find_links=())


@dataclass(frozen=True)
class _Added:
    indexes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()


_added: ContextVar[_Added | None] = ContextVar("added", default=None)


@contextmanager
def also_using(indexes: Iterable[str] = (), links: Iterable[str] = ()) -> Iterator[None]:
    """Adds a project's indexes and links, for this context alone. Its indexes rank after those of UV_INDEX."""
    outer = _added.get() or _Added()
    token = _added.set(_Added((*outer.indexes, *indexes), (*outer.links, *links)))
    try:
        yield
    finally:
        _added.reset(token)


def index_settings() -> IndexSettings:
    folder, added = os.getcwd(), _added.get() or _Added()
    return scope.once(("index settings", folder, added), lambda: _read(folder, tuple(os.environb.items()), added))


@functools.lru_cache(maxsize=8)
def _read(_folder: str, _variables: object, added: _Added) -> IndexSettings:
    uv, pip, variable = _uv_files(), _pip_settings(), os.environ.get
    links = [*variable("UV_FIND_LINKS", "").split(","), *uv.get("find-links", []), *pip.get("find-links", "").split()]
    no_index = uv.get("no-index") or _is_on(variable("UV_NO_INDEX")) or _is_on(pip.get("no-index"))
    strategy = variable("UV_INDEX_STRATEGY") or uv.get("index-strategy")
    bundles = (variable("SSL_CERT_FILE"), pip.get("cert"), variable("REQUESTS_CA_BUNDLE"), variable("CURL_CA_BUNDLE"))
    system = (variable("UV_SYSTEM_CERTS"), variable("UV_NATIVE_TLS"), uv.get("system-certs"), uv.get("native-tls"))
    timeout = variable("UV_HTTP_TIMEOUT", "")
    return IndexSettings(
        indexes=() if no_index else _indexes(uv, pip, added),
        find_links=_usable([*links, *added.links], keep_slash=True),
        merged=str(strategy).startswith("unsafe") if strategy else bool(pip.get("extra-index-url", "").split()),
        certificates=next((path for path in bundles if path and os.path.isfile(path)), None),
        client_certificate=variable("SSL_CLIENT_CERT") or pip.get("client-cert"),
        proxy=pip.get("proxy"),
        system_certificates=any(map(_is_on, system)),
        uv_cache=variable("UV_CACHE_DIR") or uv.get("cache-dir"),
        trusted_hosts=_trusted_hosts(uv, pip),
        keyring=_keyring(variable("UV_KEYRING_PROVIDER") or uv.get("keyring-provider") or pip.get("keyring-provider")),
        timeout=float(timeout) if timeout.isdecimal() and int(timeout) else 30,
        times_index=next(iter(_usable([variable("REPRO_TIMES_INDEX", "")])), None),
        torch_index=variable("REPRO_TORCH_INDEX", "").strip().rstrip("/") or None,
    )


def _indexes(uv: Mapping[str, Any], pip: Mapping[str, str], added: _Added) -> tuple[str, ...]:
    variable = os.environ.get
    declared = [entry for entry in uv.get("index", []) if isinstance(entry, dict) and not entry.get("explicit")]
    named = [(entry.get("default"), _with_login(f"{entry.get('name', '')}={entry.get('url')}")) for entry in declared]
    defaults = (
        variable("UV_DEFAULT_INDEX") or variable("UV_INDEX_URL"),
        variable("PIP_INDEX_URL"),
        next((url for is_default, url in named if is_default), uv.get("index-url")),
        pip.get("index-url"),
        PYPI,
    )
    extras = [
        *variable("UV_INDEX", "").split(),
        *added.indexes,
        *variable("UV_EXTRA_INDEX_URL", "").split(),
        *(url for is_default, url in named if not is_default),
        *uv.get("extra-index-url", []),
        *pip.get("extra-index-url", "").split(),
    ]
    default = next(url for url in defaults if url and _usable([_with_login(url)]))
    return _usable([_with_login(url) for url in (*extras, default)])


def _trusted_hosts(uv: Mapping[str, Any], pip: Mapping[str, str]) -> tuple[str, ...]:
    named = [*os.environ.get("UV_INSECURE_HOST", "").split(), *uv.get("allow-insecure-host", [])]
    hosts = (text.rpartition("://")[2].partition("/")[0] for text in (*named, *pip.get("trusted-host", "").split()))
    return tuple(dict.fromkeys(host.lower() for host in hosts if host))


def _keyring(provider: str | None) -> Literal["named", "auto"] | None:
    return None if provider == "disabled" else "named" if provider in ("subprocess", "import") else "auto"


def local_path(location: str) -> Path | None:
    """The folder or file behind a `file:` URL or a plain path."""
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    return None if "://" in location else Path(location).expanduser().absolute()


def _usable(locations: list[str], keep_slash: bool = False) -> tuple[str, ...]:
    """Without repeats, and without folders that are missing. The links on a page are relative to its last slash."""
    found = [(text if keep_slash else text.rstrip("/"), local_path(text)) for text in map(str.strip, locations) if text]
    return tuple(dict.fromkeys(path.as_uri() if path else text for text, path in found if not path or path.exists()))


def _with_login(entry: str) -> str:
    """The URL of `[NAME=]URL`, with the login that uv's variables hold for that name."""
    name, equals, url = entry.partition("=")
    if not equals or "/" in name:
        return entry
    prefix = "UV_INDEX_" + "".join(letter if letter.isalnum() else "_" for letter in name.upper())
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if (user or password) and "@" not in url else url


def _is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_files() -> dict[str, Any]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        tables = [_toml(Path(chosen))]
    elif _is_on(os.environ.get("UV_NO_CONFIG")):
        tables = []
    else:
        project = next(filter(None, _project_tables()), {})
        tables = [_toml(Path("/etc/uv/uv.toml")), _toml(_config_home() / "uv/uv.toml"), project]
    merged: dict[str, Any] = {}
    for table in tables:
        for key, value in {**table, **table.get("pip", {})}.items():
            merged[key] = value + merged.get(key, []) if isinstance(value, list) else value
    return merged


def _project_tables() -> Iterator[dict[str, Any]]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        yield _toml(folder / "uv.toml")
        yield _toml(folder / "pyproject.toml", strict=False).get("tool", {}).get("uv", {})


def _toml(path: Path, strict: bool = True) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        if not strict:
            return {}
        raise BadInput(f"{path}: {error}", "Correct the file, or set UV_NO_CONFIG=1.") from None


def _pip_settings() -> Mapping[str, str]:
    home = Path.home()
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), home / ".pip/pip.conf"]
    files += [_config_home() / "pip/pip.conf", home / "Library/Application Support/pip/pip.conf"]
    files.append(Path(sys.prefix) / "pip.conf")
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(files, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise BadInput(f"pip's settings cannot be read: {redact(str(error))}", "Correct that file.") from None
    pairs = [pair for section in ("global", "install") if parser.has_section(section) for pair in parser.items(section)]
    pairs += [(name[4:].lower(), value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {key.replace("_", "-"): value for key, value in pairs}
