"""The one way to run a package's build code: on this machine, or in a container if the target has an image."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from repro.envs import cache, head_start, interpreters
from repro.envs.lock import Target
from repro.envs.uv import Finished, run_uv
from repro.errors import MachineTrouble, Untestable
from repro.git.calls import without_repository

_TAKES_A_PATH = re.compile(r"--(?:target|output-file|(?:build-)?constraints|overrides|excludes)")
_REFERENCE = re.compile(r"[\w+]+://\S+|file:\S+|(?:^|(?<=@)|(?<=^-e)) *[./~][^;\n]*", re.M)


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


class Builder(Protocol):
    """Runs build code in containers of a target's image."""

    def uv(
        self, target: Target, sources: Sequence[Path], args: Sequence[str], stdin: str, variables: Mapping[str, str]
    ) -> Finished: ...

    def script(self, target: Target, script: Path) -> AbstractContextManager[Script]: ...


_suppliers: list[Callable[[], Builder]] = []


def supply(builder: Callable[[], Builder]) -> None:
    """How the runners, which know containers, hand in the builder. It is not asked for until a build needs it."""
    _suppliers.append(builder)


def run_build(
    target: Target, args: Sequence[str], *, stdin: str = "", index: str | None = None, sources: Sequence[Path] = ()
) -> str:
    """`run_uv` for a command that may build something. The options that name the target's Python are added here.

    A container gets a copy of `sources` and of each absolute path or file: URL among the arguments and requirements.
    What it writes to `--target`, `--out-dir` and `--output-file` comes back, and nothing else does.
    """
    if early := head_start.wheels_only(target, args):
        if args[0] != "pip" or _may_build(early[: early.index("--python")], stdin):
            raise Untestable("its Python has not arrived")
        return run_uv(early, stdin=stdin, index=index)
    if target.image and _may_build(args, stdin):
        return run_uv(args, stdin=stdin, index=index, execute=partial(_builder().uv, target, sources))
    return run_uv([*args, *host_options(target, args)], stdin=stdin, index=index)


def running_script(target: Target, script: Path) -> AbstractContextManager[Script]:
    """Runs a file that needs only the standard library, and that may run a package's code, with the target's Python."""
    return _builder().script(target, script) if target.image else _on_host(target, script)


def is_source(reference: str) -> bool:
    """Whether a requirement's URL or path stands for something that must be built."""
    return not re.split(r"[#?\[]", reference)[0].endswith(".whl")


def host_options(target: Target, args: Sequence[str] = ("pip",)) -> list[str]:
    """The options with which this machine's uv works for the target."""
    return ["--python", str(interpreters.for_target(target).path), *platform_options(target, args)]


def platform_options(target: Target, args: Sequence[str]) -> list[str]:
    if args[0] != "pip":
        return []
    is_own = not target.image and target.platform == interpreters.host_platform()
    return ["--python-version", target.python, *(() if is_own else ("--python-platform", target.platform))]


def _builder() -> Builder:
    if not _suppliers:
        raise MachineTrouble("A package must be built in a container, and none is at hand.", "Use --runner local.")
    return _suppliers[-1]()


def _may_build(args: Sequence[str], stdin: str) -> bool:
    """uv's switch does not cover a folder, which it may build to learn its name or to install it as editable."""
    options = list(pairwise(args))
    if ("--only-binary", ":all:") not in options or any(word.startswith("--no-binary") for word in args):
        return True
    named = [value for option, value in options if not _TAKES_A_PATH.fullmatch(option)]
    references = (found[0].strip() for text in (*named, stdin) for found in _REFERENCE.finditer(text))
    return any(map(is_source, references))


@contextmanager
def _on_host(target: Target, script: Path) -> Iterator[Script]:
    command = [str(interpreters.for_target(target).path), "-I", "-S", "-B", str(script)]
    variables = without_repository(os.environ) | {"LC_ALL": "C.UTF-8"}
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
