"""The one way to run a package's build code: on this machine, or in a container if the target has an image."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from repro.envs import cache, interpreters
from repro.envs.lock import Target
from repro.envs.uv import run_uv


class Script(Protocol):
    """A Python script that is running, in a working folder that started empty."""

    def lines(self) -> Iterator[bytes]:
        """What it prints, until it ends."""

    def send(self, data: bytes) -> None:
        """Writes to its stdin, unless it has ended."""

    def put(self, path: str, content: bytes | None) -> None:
        """Writes a file in its working folder, or for None makes a folder. Missing parents are made."""

    def kill(self) -> None:
        """May be called from any thread."""


def run_build(
    target: Target, args: Sequence[str], *, stdin: str = "", index: str | None = None, sources: Sequence[Path] = ()
) -> str:
    """`run_uv` for a command that may build something. The options that name the target's Python are added here.

    A container gets a copy of `sources` and of each absolute path or file: URL among the arguments and requirements.
    What it writes to `--target`, `--out-dir` and `--output-file` comes back, and nothing else does.
    """
    return run_uv([*args, *host_options(target, args)], stdin=stdin, index=index)


@contextmanager
def running_script(target: Target, script: Path) -> Iterator[Script]:
    """Runs a file that needs only the standard library, and that may run a package's code, with the target's Python."""
    command = [str(interpreters.for_target(target).path), "-I", "-S", "-B", str(script)]
    variables = os.environ | {"LC_ALL": "C.UTF-8"}
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with (
        cache.disk_errors(),
        tempfile.TemporaryDirectory(prefix="repro-setup-") as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nothing, cwd=folder, env=variables) as process,
    ):
        try:
            yield _HostScript(process, Path(folder))
        finally:
            process.kill()


def host_options(target: Target, args: Sequence[str] = ("pip",)) -> list[str]:
    """The options with which this machine's uv works for the target."""
    options = ["--python", str(interpreters.for_target(target).path)]
    if args[0] == "pip":
        options += ["--python-version", target.python]
        options += ["--python-platform", target.platform] if target.platform != interpreters.host_platform() else []
    return options


class _HostScript:
    def __init__(self, process: "subprocess.Popen[bytes]", folder: Path) -> None:
        assert process.stdin and process.stdout
        self._input, self._output, self._folder, self.kill = process.stdin, process.stdout, folder, process.kill

    def lines(self) -> Iterator[bytes]:
        return iter(self._output)

    def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            os.write(self._input.fileno(), data)

    def put(self, path: str, content: bytes | None) -> None:
        place = self._folder / path
        (place if content is None else place.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            place.write_bytes(content)
