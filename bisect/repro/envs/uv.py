"""Runs uv with the user's index settings, and tells a broken machine from a package that does not install."""

import functools
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.envs.index import releases
from repro.envs.index_settings import IndexSettings, index_settings
from repro.errors import MachineTrouble
from repro.secrets import redact

LONGEST_SECONDS = 3600
# Variables such as UV_CONSTRAINT or UV_EXCLUDE_NEWER would change a lock without showing in it.
_HARMLESS = re.compile(
    r"UV_(?:HTTP_\w+|CONCURRENT_\w+|KEYRING_PROVIDER|CREDENTIALS_DIR|INSECURE_HOST|OFFLINE|LINK_MODE|PYTHON_INSTALL_\w+)"
)
_DISK = re.compile(r"No space left on device|Disk quota exceeded|Cannot allocate memory|Read-only file system")
_INDEX = re.compile(
    r"Failed to fetch|error sending request|Request failed after|timed out|Hash mismatch|Failed to extract"
    r"|HTTP status (?:client|server) error|lack of valid authentication|could not be queried|Failed to download `"
    r"|error decoding response|Failed to unzip|Failed to read from zip|invalid package format|[Ii]nvalid zip"
    r"|Network connectivity is disabled|network was disabled|returned a 403|Received some unexpected"
)
_UNLISTED = re.compile(r"there (?:are no versions|is no version) of ([A-Za-z0-9][\w.-]*)")
_stopping = threading.Event()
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


def run_uv(args: Sequence[str], *, stdin: str = "", cwd: Path | None = None, index: str | None = None) -> str:
    """uv's output. `index` replaces the configured indexes. Trouble with an index is retried, unless `--offline`."""
    environment = uv_environment(index_settings(), index)
    no_index = ["--no-index"] if "UV_DEFAULT_INDEX" not in environment and args[0] in ("pip", "build") else []
    for retries_left in (1, 0):
        status, output, errors = _run([binary(), "--no-config", *args, *no_index], stdin, cwd, environment)
        if status == 0:
            return output
        failure = UvFailed(redact(errors))
        if _DISK.search(errors) and "space" in errors:
            raise MachineTrouble(
                f"The disk is full, and uv could not finish: {failure.reason}",
                "Free some space, for example with `repro cache prune` and `uv cache prune`. The same command resumes.",
            )
        # Any status but these two is a signal or a crash, which says nothing about the package.
        if status not in (1, 2) or _DISK.search(errors):
            cause = failure.reason or f"it was ended with status {status}"
            raise MachineTrouble(f"uv could not finish: {cause}", "Free disk space or memory, then run it again.")
        # What follows "[stderr]" is a build's own output, which may say anything.
        own_words = re.split(r"\[std(?:out|err)\]", errors)[0]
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


@contextmanager
def stopped() -> Iterator[None]:
    """Ends the uv processes that other threads are waiting for, and any that they start inside the block."""
    _stopping.set()
    try:
        for process in list(_running):
            process.kill()
        yield
    finally:
        _stopping.clear()


@functools.cache
def binary() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def uv_environment(settings: IndexSettings, index: str | None = None) -> dict[str, str]:
    """The settings as variables, since a command line would show their credentials to every user."""
    dropped = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "SSL_CERT_FILE")
    variables = {
        name: value
        for name, value in os.environ.items()
        if name not in dropped and (not name.startswith("UV_") or _HARMLESS.fullmatch(name))
    }
    indexes = (index,) if index else settings.indexes
    given = {
        "UV_DEFAULT_INDEX": indexes[-1] if indexes else None,
        "UV_INDEX": " ".join(indexes[:-1]),
        "UV_FIND_LINKS": None if index else ",".join(settings.find_links),
        "UV_INDEX_STRATEGY": "unsafe-best-match" if settings.merged else None,
        "UV_SYSTEM_CERTS": "1" if settings.system_certificates else None,
        "UV_CACHE_DIR": settings.uv_cache and str(Path(settings.uv_cache).expanduser().absolute()),
        "SSL_CERT_FILE": settings.certificates,
        "SSL_CLIENT_CERT": settings.client_certificate,
        "ALL_PROXY": settings.proxy,
        "UV_PYTHON_DOWNLOADS": "manual",
        "UV_NO_PROGRESS": "1",
        "UV_NO_WRAP": "1",
        "NO_COLOR": "1",
    }
    return variables | {name: value for name, value in given.items() if value}


def _run(command: list[str], stdin: str, cwd: Path | None, environment: dict[str, str]) -> tuple[int, str, str]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=environment, encoding="utf-8", errors="replace"
    ) as process:
        try:
            _note_running(process, True)
            if _stopping.is_set():
                process.kill()
            output, errors = process.communicate(stdin, timeout=LONGEST_SECONDS)
        except subprocess.TimeoutExpired:
            raise MachineTrouble("uv did not finish in an hour.", "Run the same command again.") from None
        finally:
            process.kill()
            _note_running(process, False)
    return process.returncode, output, errors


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
