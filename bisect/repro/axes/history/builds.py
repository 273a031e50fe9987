"""Builds a commit's wheel with its own backend, once, and installs it as a layer."""

import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from packaging.utils import parse_wheel_filename

from repro import progress
from repro.axes.history.checkout import check_out
from repro.axes.history.log import Commit
from repro.axes.history.mirror import Mirror
from repro.axes.history.tree import blob_id
from repro.envs import cache, interpreters
from repro.envs.builds import run_build
from repro.envs.environments import Environment, environment_of
from repro.envs.lock import Pin, Target
from repro.envs.resolver import Resolution, resolve
from repro.envs.uv import UvFailed, run_uv
from repro.errors import Untestable

_BEHAVIOUR = re.compile(r"^(?:Requires-\w+|Provides-Extra):.*", re.M | re.I)


@dataclass(frozen=True)
class Source:
    """A project at a commit."""

    mirror: Mirror
    commit: Commit
    folder: str = ""
    """The project's, inside the repository."""
    may_compile: bool = True
    tools: tuple[str, ...] = ()
    """The build's requirements, if they may be installed once for every commit."""
    needs: Callable[[str], bool] = lambda _: True
    """Whether its build needs the submodule at a path."""


@dataclass(frozen=True)
class Built:
    pin: Pin
    files: tuple[str, ...]
    """Their paths in the wheel, without its metadata."""
    is_pure: bool


def built(source: Source, target: Target) -> Built:
    """Raises Untestable. A failure is not kept: a compiler may be installed next."""
    key = cache.digest(source.folder, target.minor, target.platform, *filter(None, [target.image]))
    kept = cache.area("wheels") / f"{source.commit.hash}-{key}"
    wheel = next(cache.build_once(kept, partial(_build, source, target), vouch=_unzips).glob("*.whl"))
    try:
        name, version, _, tags = parse_wheel_filename(wheel.name)
        files, contents = _contents(wheel)
    except (ValueError, zipfile.BadZipFile) as error:
        raise Untestable(f"its backend made a malformed wheel: {error}") from None
    pin = Pin(name, str(version), tree=f"{name}-{version}-{cache.digest(sorted(map(str, tags)), contents)}")
    cache.build_once(cache.area("layers") / str(pin.tree), partial(_install, wheel, target))
    return Built(pin, files, all(tag.platform == "any" for tag in tags))


def _contents(wheel: Path) -> tuple[tuple[str, ...], list[object]]:
    """Its files, and what can make it behave otherwise. Commits that differ only in a README are then one point."""
    files: list[str] = []
    contents: list[object] = []
    with zipfile.ZipFile(wheel) as archive:
        for path in sorted(path for path in archive.namelist() if not path.endswith("/")):
            top, _, name = path.partition("/")
            if not top.endswith(".dist-info"):
                files.append(path)
                contents.append((path, blob_id(archive.read(path), like="")))
            elif name == "METADATA":
                header = archive.read(path).decode(errors="replace").partition("\n\n")[0]
                contents.append(sorted(_BEHAVIOUR.findall(header)))
            elif name == "entry_points.txt":
                contents.append(archive.read(path).decode(errors="replace"))
    return tuple(files), contents


def _unzips(folder: Path) -> bool:
    """A zip file has checksums of its own."""
    try:
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
            return archive.testzip() is None
    except Exception:  # Damaged bytes raise errors of zipfile, zlib and struct, which share no base.
        return False


def _install(wheel: Path, target: Target, draft: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        entries = archive.infolist()
        # A plain wheel needs only unpacking, which saves the 0.2 s that uv takes. Environments write the scripts.
        if wheel.stem.endswith("-any") and not any(
            each.filename.partition("/")[0].endswith(".data") for each in entries
        ):
            for entry in sorted(entries, key=lambda entry: entry.filename.endswith(".dist-info/RECORD")):
                path = Path(archive.extract(entry, draft))
                if entry.external_attr >> 16 & 0o111:
                    path.chmod(0o755)
            return
    options = ["--quiet", "--no-deps", "--offline", "--no-cache", "--only-binary", ":all:"]
    try:
        run_build(target, ["pip", "install", *options, "--target", str(draft), str(wheel)])
    except UvFailed as failure:
        raise Untestable(f"its wheel does not install: {failure.reason}") from None
    (draft / ".lock").unlink(missing_ok=True)


def _build(source: Source, target: Target, draft: Path) -> None:
    commit, reasons = source.commit, []
    for attempt in _attempts(source, target):
        with _empty_folder(source) as top, progress.Activity(f"building {commit.short}"):
            check_out(source.mirror, commit.hash, top, source.needs)
            try:
                attempt(["build", "--wheel", "--out-dir", str(draft), str(top / source.folder)], top)
                return
            except UvFailed as failure:
                reasons.append(_gist(failure).replace(f"{top}/", ""))
    raise Untestable(f"it does not build: {reasons[-2]}")  # With today's tools.


def _attempts(source: Source, target: Target) -> Iterator[Callable[[list[str], Path], object]]:
    """Ways to run uv's command on a checkout."""
    if ready := _ready_tools(source, target):
        yield lambda command, _: run_uv([*command, "--no-build-isolation", "--python", f"{ready.path}/bin/python"])
    yield lambda command, top: run_build(target, command, sources=[top])
    # An old commit often builds only with the tools of its time.
    cutoff = (source.commit.committed + timedelta(days=1)).isoformat()
    yield lambda command, top: run_build(target, [*command, "--exclude-newer", cutoff], sources=[top])


def _ready_tools(source: Source, target: Target) -> Environment | None:
    """An environment that every commit shares, with its bytecode. uv would make and compile a new one for each.

    It serves builds on this machine alone. A build that asks for further tools fails in it, and is then left to uv.
    """
    if target.image or not source.tools:
        return None
    try:
        return environment_of(resolve(Resolution(target, source.tools)), interpreters.for_target(target).path)
    except Untestable:
        return None


@contextmanager
def _empty_folder(source: Source) -> Iterator[Path]:
    if not source.may_compile:
        with cache.temporary_folder("builds") as folder:
            yield folder
        return
    # Compilers write the source's path into what they make, so every commit is built at the same one.
    folder = cache.area("builds") / source.mirror.path.name
    with cache.exclusive(folder):
        cache.discard(folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _gist(failure: UvFailed) -> str:
    """The compiler's or the backend's first error, which says more than uv's summary."""
    lines = (line.strip() for line in failure.output.splitlines())
    return next(
        (line[:300] for line in lines if "error:" in line.lower() and "Failed to build" not in line), failure.reason
    )
