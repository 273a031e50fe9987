"""Runs uv with the user's index settings, and tells a broken machine from a package that does not install."""

import functools
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from repro.envs.index import releases
from repro.envs.indexes.for_uv import index_variables
from repro.errors import MachineTrouble
from repro.git.calls import without_repository
from repro.secrets import redact

LONGEST_SECONDS = 3600
# Variables such as UV_CONSTRAINT or UV_EXCLUDE_NEWER would change a lock without showing in it.
_HARMLESS = re.compile(
    r"UV_(?:HTTP_\w+|CONCURRENT_\w+|KEYRING_PROVIDER|CREDENTIALS_DIR|OFFLINE|LINK_MODE|PYTHON_INSTALL_\w+)"
)
_EXHAUSTED = re.compile(r"Disk quota exceeded|Cannot allocate memory")
_INDEX = re.compile(
    r"Failed to fetch|error sending request|Request failed after|timed out|Hash mismatch|Failed to extract"
    r"|HTTP status (?:client|server) error|lack of valid authentication|could not be queried|Failed to download `"
    r"|error decoding response|Failed to unzip|Failed to read from zip|invalid package format|[Ii]nvalid zip"
    r"|Network connectivity is disabled|network was disabled|returned a 403|Received some unexpected"
)
_UNLISTED = re.compile(r"there (?:are no versions|is no version) of ([A-Za-z0-9][\w.-]*)")
_stopping = threading.Event()
_stoppers: list[Callable[[], None]] = []
_noting = threading.Lock()
_running: set[subprocess.Popen[str]] = set()


class UvFailed(Exception):
    """uv ran and refused: no solution, or a build that fails."""

    def __init__(self, output: str) -> None:
        super().__init__(output)
        self.output = output

    @property
    def reason(self) -> str:
        """The gist, on one line."""
        lines = [line.strip() for line in self.output.splitlines() if not line.startswith(("warning:", "Using "))]
        text = re.sub(r"(?:error|cause): ", "", " ".join(" ".join(lines).partition("hint:")[0].split()))
        text = text.removeprefix("No solution found when resolving dependencies ")
        return text if len(text) <= 400 else f"{text[:240]} ... {text[-150:]}"


class Finished(NamedTuple):
    status: int
    output: str
    errors: str


# Runs uv somewhere, given its arguments, its stdin and its variables.
Execute = Callable[[Sequence[str], str, Mapping[str, str]], Finished]


def run_uv(
    args: Sequence[str],
    *,
    stdin: str = "",
    cwd: Path | None = None,
    index: str | None = None,
    execute: Execute | None = None,
) -> str:
    """uv's output. `index` replaces the configured indexes. Trouble with an index is retried, unless `--offline`.

    A command that could run a package's build code goes through `builds.run_build`, which chooses `execute`.
    """
    environment = uv_environment(index, "--offline" in args)
    no_index = ["--no-index"] if "UV_DEFAULT_INDEX" not in environment and args[0] in ("pip", "build") else []
    for retries_left in (1, 0):
        finished = (execute or functools.partial(_run, cwd))([*args, "--no-config", *no_index], stdin, environment)
        if finished.status == 0:
            return finished.output
        failure = UvFailed(redact(finished.errors))
        # What follows "[stderr]" is a build's own output, which may say anything.
        own_words = re.split(r"\[std(?:out|err)\]", finished.errors)[0]
        _check_machine(finished.status, failure, own_words)
        if "--offline" in args:
            raise failure
        if not _INDEX.search(own_words):
            # uv takes any page, such as a proxy's login form, for a list of no files. Ours raises if it is not one.
            for name in set(_UNLISTED.findall(own_words)) if index is None else ():
                releases(name)
            raise failure
        time.sleep(retries_left)
    raise MachineTrouble(
        f"The package index failed: {failure.reason}",
        "Check the network and the index settings. The same command then resumes.",
    )


def _check_machine(status: int, failure: UvFailed, own_words: str) -> None:
    if "No space left on device" in failure.output:
        raise MachineTrouble(
            f"The disk is full, and uv could not finish: {failure.reason}",
            "Free some space, for example with `repro cache prune` and `uv cache prune`. The same command resumes.",
        )
    # Any status but these two is a signal or a crash, which says nothing about the package.
    if status not in (1, 2) or _EXHAUSTED.search(failure.output) or "Read-only file system" in own_words:
        cause = failure.reason or f"it was ended with status {status}"
        raise MachineTrouble(f"uv could not finish: {cause}", "Free disk space or memory, then run it again.")


@contextmanager
def stopped() -> Iterator[None]:
    """Ends the uv processes that other threads are waiting for, and any that they start inside the block."""
    _stopping.set()
    try:
        for stop in list(_stoppers):
            stop()
        yield
    finally:
        _stopping.clear()


@contextmanager
def stoppable(stop: Callable[[], None]) -> Iterator[None]:
    """Lets `stopped` end what the block waits for."""
    _stoppers.append(stop)
    try:
        if _stopping.is_set():
            stop()
        yield
    finally:
        _stoppers.remove(stop)


@functools.cache
def binary() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def uv_environment(index: str | None = None, offline: bool = False) -> dict[str, str]:
    """The settings as variables, since a command line would show their credentials to every user."""
    dropped = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "SSL_CERT_FILE")
    variables = {
        name: value
        for name, value in without_repository(os.environ).items()
        if name not in dropped and (not name.startswith("UV_") or _HARMLESS.fullmatch(name))
    }
    fixed = {"UV_PYTHON_DOWNLOADS": "manual", "UV_NO_PROGRESS": "1", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
    return variables | index_variables(index, offline) | fixed | {"GIT_OPTIONAL_LOCKS": "0"}


def _run(cwd: Path | None, args: Sequence[str], stdin: str, environment: Mapping[str, str]) -> Finished:
    command, pipe = [binary(), *args], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=environment, encoding="utf-8", errors="replace"
    ) as process:
        try:
            _note_running(process, True)
            with stoppable(process.kill):
                output, errors = process.communicate(stdin, timeout=LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            raise MachineTrouble("uv did not finish in an hour.", "Run the same command again.") from None
        finally:
            process.kill()
            _note_running(process, False)
    return Finished(process.returncode, output, errors)


def _note_running(process: subprocess.Popen[str], is_running: bool) -> None:
    with _noting, suppress(OSError):
        (_running.add if is_running else _running.discard)(process)
        os.write(_undertaker(), " ".join(str(each.pid) for each in _running).encode() + b"\n")


@functools.cache
def _undertaker() -> int:
    """A pipe to a shell that kills the processes on the last line when the pipe closes, as after `kill -9`."""
    reader, writer = os.pipe()
    script = 'while read -r line; do last=$line; done; [ -z "$last" ] || kill -9 $last'
    streams = [
        (os.POSIX_SPAWN_DUP2, reader, 0),
        *((os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)),
    ]
    os.posix_spawn("/bin/sh", ["sh", "-c", script], {}, file_actions=streams, setpgroup=0)
    os.close(reader)
    return writer
