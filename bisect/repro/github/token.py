"""Keeps the token from code under test: out of its variables, off the disk, and away from processes that it leaves."""

import base64
import ctypes
import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.envs.lockfiles.base import Checkout
from repro.envs.lockfiles.state import without_credentials

_TOKEN_VARIABLES = re.compile(r"GITHUB_TOKEN|GH_TOKEN|GH_ENTERPRISE_TOKEN|ACTIONS_\w*(?:TOKEN|URL)")
_TOKEN_FORM = re.compile(r"\b(?:gh[pousr]_\w{20}|github_pat_\w{20})")
# What is written to these files reaches later steps, which have the token.
_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_SET_CHILD_SUBREAPER = 36


def _login(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


def holds(text: str, token: str) -> bool:
    return bool(token) and (token in text or _login(token) in text)


def for_git(server: str, token: str) -> dict[str, str]:
    """Variables that let one git command in, and leave nothing on disk."""
    if not token:
        return {}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops a header that the checkout has kept, since GitHub refuses two.
    for number, value in enumerate(("", f"AUTHORIZATION: basic {_login(token)}"), first):
        variables[f"GIT_CONFIG_KEY_{number}"] = f"http.{server.rstrip('/')}/.extraheader"
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
    return variables


def without_tokens(variables: Mapping[str, str], carriers: list[str]) -> dict[str, str]:
    """`carriers` are the variables in which the token was seen, under whatever name."""
    return {
        name: value
        for name, value in variables.items()
        if name not in carriers and not _TOKEN_VARIABLES.fullmatch(name) and not _TOKEN_FORM.search(value)
    }


def without_runner_files(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in _RUNNER_FILES}


def forget_git_credentials(checkout: Checkout, temporary: Path) -> bool:
    """Removes what actions/checkout keeps: a header in git's settings, or from version 6 a file that they include."""
    folder = Path(checkout.answer("rev-parse", "--path-format=absolute", "--git-common-dir") or checkout.root / ".git")
    kept_files = list(temporary.glob("git-credentials-*.config"))
    found = bool(kept_files)
    for file in kept_files:
        file.write_text("")
    for settings in filter(Path.is_file, (folder / "config", *folder.glob("modules/**/config"))):
        edit = ("config", "--file", str(settings))
        entries = checkout.answer(*edit, "--null", "--get-regexp", r"^(http\..*extraheader|remote\..*url)$") or ""
        for key, _, value in (entry.partition("\n") for entry in entries.split("\0") if entry):
            if value.lower().startswith("authorization:"):
                checkout.answer(*edit, "--unset-all", key)
                found = True
            elif value.startswith("http") and without_credentials(value) != value:
                checkout.answer(*edit, "--replace-all", key, without_credentials(value))
                found = True
    return found


@contextmanager
def nothing_left_running() -> Iterator[None]:
    """Ends every process that was started inside, since one that stayed could read a later step's variables.

    Linux hands orphans to this process once it is a subreaper. macOS has no such thing.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        while _end_children():
            pass


def _end_children() -> bool:
    ended = False
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                child = int(status.parent.name)
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                ended = True
    return ended
