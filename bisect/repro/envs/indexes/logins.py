"""Finds an index's login where pip and uv would: in its URL, in netrc, in uv's own store or in a keyring."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

_KEYRING_SECONDS = 120


class Login(NamedTuple):
    user: str
    password: str = ""

    def __repr__(self) -> str:
        return "Login(...)"


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1) if "@" in parts.netloc else url


def with_login(url: str, login: Login | None) -> str:
    if login is None:
        return url
    return without_login(url).replace("://", f"://{quote(login.user, safe='')}:{quote(login.password, safe='')}@", 1)


def host_of(url: str) -> str:
    """With its port, if the URL has one."""
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def in_url(url: str) -> Login | None:
    """A user without a password may be a token, or the name to ask a keyring for."""
    parts = urlsplit(url)
    return None if parts.username is None else Login(unquote(parts.username), unquote(parts.password or ""))


def in_files(url: str) -> Login | None:
    from requests.utils import get_netrc_auth

    found = get_netrc_auth(without_login(url))
    return Login(*found) if found else _in_uvs_store(without_login(url))


def _in_uvs_store(url: str) -> Login | None:
    """What `uv auth login` saved."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    folder = Path(os.environ.get("UV_CREDENTIALS_DIR") or data / "uv/credentials")
    with suppress(OSError, ValueError, KeyError, TypeError):
        entries = tomllib.loads((folder / "credentials.toml").read_text(encoding="utf-8"))["credential"]
        for entry in sorted(entries, key=lambda each: -len(each["service"])):
            if f"{url}/".startswith(f"{entry['service'].rstrip('/')}/") and "password" in entry:
                return Login(entry.get("username", ""), entry["password"])
    return None


def keyring_program() -> str | None:
    """The program, and not the library: a backend such as Azure's is installed beside the user's own copy."""
    return shutil.which("keyring") or shutil.which("keyring", path=os.path.dirname(sys.executable))


def in_keyring(program: str, url: str, user: str | None) -> Login | None:
    bare = without_login(url)
    for service in dict.fromkeys((f"{bare.rstrip('/')}/", bare, host_of(url))):
        arguments = ["get", service, user] if user else ["--mode=creds", "--output=json", "get", service]
        with suppress(OSError, subprocess.SubprocessError, ValueError, KeyError, TypeError):
            said = subprocess.check_output(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                encoding="utf-8",
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                timeout=_KEYRING_SECONDS,
            )
            if user:
                return Login(user, said.rstrip("\r\n"))
            both = json.loads(said)
            return Login(both["username"], both["password"])
    return None
