"""Sends a request to an index with the user's logins, certificates and proxy. Importing it imports requests."""

import functools
import os
import re
import ssl
import time
import warnings
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Retry

from repro.envs.index_settings import PYPI, IndexSettings, index_settings
from repro.envs.indexes import logins
from repro.envs.indexes.logins import Login

_PATIENT = Retry(
    total=5,
    connect=2,
    read=2,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.2,
    retry_after_max=60,
    raise_on_status=False,
)
_QUICK_SECONDS = 5
_MOST_CONNECTIONS = 32
# Tokens from a keyring expire.
_LOGIN_SECONDS = 600


def fetch(method: str, url: str, headers: Mapping[str, str], patient: bool = True) -> requests.Response:
    """The reply, whatever its status, with its body still unread. Raises what requests raises.

    Unless it is `patient` it tries once, and for a few seconds.
    """
    settings = index_settings()
    return _send(method, url, headers, settings, login_for(url, settings), patient)


def login_for(url: str, settings: IndexSettings) -> Login | None:
    """That of the URL itself, or else of the configured location on the same server that it is nearest to."""
    if (own := logins.in_url(url)) and own.password:
        return own
    bare = logins.without_login(url)
    near = [each for each in (*settings.sources, *filter(None, [settings.torch_index])) if _is_same_server(each, url)]
    if not near:
        return own or logins.in_files(url)
    nearest = max(near, key=lambda each: len(os.path.commonpath([logins.without_login(each), bare])))
    return _login_of(nearest, settings, time.monotonic() // _LOGIN_SECONDS)


def _is_same_server(one: str, other: str) -> bool:
    return (urlsplit(one).scheme, logins.host_of(one)) == (urlsplit(other).scheme, logins.host_of(other))


def _login_of(location: str, settings: IndexSettings, period: float) -> Login | None:
    own = logins.in_url(location)
    if own and own.password:
        return own
    stored = logins.in_files(location)
    if stored and (not own or own.user == stored.user):
        return stored
    program = logins.keyring_program() if settings.keyring and location != PYPI else None
    return (program and _from_keyring(program, location, settings, period)) or own


@functools.lru_cache(maxsize=32)
def _from_keyring(program: str, location: str, settings: IndexSettings, _period: float) -> Login | None:
    """Asking may open a dialog, so it is only done for an index that turns a request down."""
    own = logins.in_url(location)
    page = f"{location}/pip/" if location in settings.indexes else location
    try:
        with _send("GET", page, {}, settings, own, patient=True) as reply:
            is_open = reply.status_code == 200 and not own
    except requests.RequestException:
        return None
    is_wanted = reply.status_code in (401, 403) or (settings.keyring == "named" and not is_open) or own
    return logins.in_keyring(program, location, own.user if own else None) if is_wanted else None


def _send(
    method: str, url: str, headers: Mapping[str, str], settings: IndexSettings, login: Login | None, patient: bool
) -> requests.Response:
    session = _Session(settings, login, url)
    for scheme in ("http://", "https://"):
        session.mount(scheme, _adapter(settings, patient))
    return session.request(
        method,
        logins.without_login(url),
        headers=headers,
        auth=login and (login.user.encode(), login.password.encode()),  # type: ignore[arg-type]
        stream=True,
        timeout=settings.timeout if patient else _QUICK_SECONDS,
        verify=settings.certificates or _system_bundle(settings) or True,
        cert=settings.client_certificate,
        proxies={"all": settings.proxy} if settings.proxy else None,
    )


@functools.lru_cache(maxsize=8)
def _adapter(settings: IndexSettings, patient: bool) -> "_Adapter":
    """Its connections are kept. A new one loads the certificates, which takes longer than most requests."""
    return _Adapter(settings, _PATIENT if patient else Retry(0, read=False))


def _system_bundle(settings: IndexSettings) -> str | None:
    paths = ssl.get_default_verify_paths()
    return (paths.cafile or paths.capath) if settings.system_certificates else None


class _Session(requests.Session):
    """After a redirect a login goes only to the server that it was given for."""

    def __init__(self, settings: IndexSettings, login: Login | None, url: str) -> None:
        super().__init__()
        self._settings, self._login, self._url = settings, login, url

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
        url = prepared_request.url or ""
        if login := self._login if _is_same_server(url, self._url) else login_for(url, self._settings):
            prepared_request.prepare_auth((login.user.encode(), login.password.encode()))


class _Adapter(HTTPAdapter):
    """Decides for each hop of a redirect whether the user has told pip or uv to trust its host."""

    def __init__(self, settings: IndexSettings, retry: Retry) -> None:
        super().__init__(max_retries=retry, pool_maxsize=_MOST_CONNECTIONS)
        self._trusted = set(settings.trusted_hosts)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        parts = urlsplit(request.url or "")
        host = parts.hostname or ""
        if parts.scheme == "https" and self._trusted & {"*", host, f"{host}:{parts.port or 443}"}:
            warnings.filterwarnings("ignore", f".*'{re.escape(host)}'", InsecureRequestWarning)
            options["verify"] = False
        return super().send(request, *args, **options)
