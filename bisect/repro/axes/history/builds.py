"""Builds a commit's wheel with its own backend, once, and installs it as a layer."""

import shutil
import zipfile
from datetime import timedelta
from pathlib import Path

from packaging.utils import parse_wheel_filename

from repro import progress
from repro.axes.history.checkout import check_out
from repro.axes.history.log import Commit
from repro.axes.history.mirror import Mirror
from repro.envs import cache
from repro.envs.interpreters import Interpreter
from repro.envs.lock import Pin
from repro.envs.uv import UvFailed, run_uv
from repro.errors import Untestable


def built(mirror: Mirror, commit: Commit, folder: str, python: Interpreter) -> Pin:
    """`folder` is the project's, inside the repository. A failure is not kept: a compiler may be installed next."""
    kept = cache.area("wheels") / f"{commit.hash}-{cache.digest(folder, python.target.minor, python.target.platform)}"
    wheel = next(cache.build_once(kept, lambda draft: _build(mirror, commit, folder, python, draft)).glob("*.whl"))
    name, version, _, _ = parse_wheel_filename(wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        record = next(entry for entry in archive.namelist() if entry.endswith(".dist-info/RECORD"))
        # By content, so that two commits whose wheels hold the same files are seen to be the same point.
        contents = sorted(archive.read(record).decode().splitlines())
    pin = Pin(name, str(version), tree=f"{name}-{version}-{cache.digest(wheel.name, contents)}")

    def install(draft: Path) -> None:
        options = ["--quiet", "--no-deps", "--offline", "--no-cache", "--python", str(python.path)]
        try:
            run_uv(["pip", "install", *options, "--target", str(draft), str(wheel)])
        except UvFailed as failure:
            raise Untestable(f"its wheel does not install: {failure.reason}") from None
        (draft / ".lock").unlink(missing_ok=True)

    cache.build_once(cache.area("layers") / str(pin.tree), install)
    return pin


def _build(mirror: Mirror, commit: Commit, folder: str, python: Interpreter, draft: Path) -> None:
    # Compilers write the source's path into what they make, so every commit is built at the same one.
    source = cache.area("builds") / mirror.path.name
    command = ["build", "--wheel", "--python", str(python.path), "--out-dir", str(draft), str(source / folder)]
    # An old commit often builds only with the tools of its time.
    attempts: tuple[list[str], ...] = ([], ["--exclude-newer", (commit.committed + timedelta(days=1)).isoformat()])
    failures = []
    with cache.exclusive(source), progress.Activity(f"building {commit.short}"):
        for options in attempts:
            try:
                shutil.rmtree(source, ignore_errors=True)
                check_out(mirror, commit.hash, source)
                run_uv([*command, *options])
                return
            except UvFailed as failure:
                failures.append(failure)
            finally:
                shutil.rmtree(source, ignore_errors=True)
    raise Untestable(f"it does not build: {_gist(failures[0]).replace(f'{source}/', '')}")


def _gist(failure: UvFailed) -> str:
    """The compiler's or the backend's first error, which says more than uv's summary."""
    lines = (line.strip() for line in failure.output.splitlines())
    return next(
        (line[:300] for line in lines if "error:" in line.lower() and "Failed to build" not in line), failure.reason
    )
