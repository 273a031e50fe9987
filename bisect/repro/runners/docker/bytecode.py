"""Compiles, on the host, the modules that containers import. A trial may name modules, and never supplies bytecode."""

import os
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from repro.envs import cache, interpreters
from repro.envs.lock import Target
from repro.errors import ReproError
from repro.runners.docker.views import ENVS

# Compiling runs none of the source. Bytecode must be as readable as the module, whatever the user's umask.
_COMPILER = """
import os, py_compile, sys
os.umask(0o022)
os.nice(10)
parent = os.getppid()
for path in map(os.fsdecode, sys.stdin.buffer.read().split(b"\\0")):
    if os.getppid() != parent:
        break
    try:
        py_compile.compile(path, doraise=True)
    except Exception:
        pass
"""
_CLOSING_SECONDS = 15


class Compiler:
    """Works in the background, one batch at a time."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._seen: set[tuple[str, str]] = set()
        self._waiting: dict[Target, list[str]] = defaultdict(list)
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def add(self, reported: str, target: Target) -> None:
        """`reported` has a container's paths, one on each line. A trial wrote it, so it is not believed."""
        with self._guard:
            self._waiting[target] += reported.splitlines()
            if reported and self._thread is None and not self._stopped:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def close(self, finish: bool) -> None:
        if finish and (thread := self._thread):
            thread.join(_CLOSING_SECONDS)
        with self._guard:
            self._stopped = True
            if self._process:
                self._process.kill()

    def _work(self) -> None:
        while True:
            with self._guard:
                if self._stopped or not self._waiting:
                    self._thread = None
                    return
                target, reported = self._waiting.popitem()
            paths = [path for path in layer_sources(reported) if (target.minor, path) not in self._seen]
            self._seen.update((target.minor, path) for path in paths)
            if paths and (process := self._start(target)):
                process.communicate(b"\0".join(map(os.fsencode, paths)))

    def _start(self, target: Target) -> "subprocess.Popen[bytes] | None":
        with self._guard:
            self._process = None if self._stopped else _compiler(target)
            return self._process


def compile_now(paths: Iterable[Path], target: Target) -> None:
    if process := _compiler(target):
        process.communicate(b"\0".join(map(os.fsencode, paths)))


def layer_sources(reported: Iterable[str]) -> list[str]:
    """The host's paths of those that are Python files in the cache's layers."""
    environments, layers = cache.area("envs"), os.path.realpath(cache.area("layers"))
    found = []
    for path in dict.fromkeys(reported):
        with suppress(ValueError):
            source = os.path.realpath(f"{environments}{path.removeprefix(ENVS)}")
            if source.startswith(f"{layers}/") and source.endswith(".py") and os.path.isfile(source):
                found.append(source)
    return found


def _compiler(target: Target) -> "subprocess.Popen[bytes] | None":
    """None if there can be none, which only costs time."""
    with suppress(OSError, ReproError):
        command = [str(interpreters.for_target(target).path), "-ISc", _COMPILER]
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
        )
    return None
