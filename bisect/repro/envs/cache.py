"""The folder in which everything is stored, and how entries appear in it: whole, or not at all."""

import atexit
import errno
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from repro import progress
from repro.envs.damage import checks, notes
from repro.envs.holds import Hold
from repro.errors import MachineTrouble
from repro.offline import index_only as index_only
from repro.payload.scratch import remove_tree

_RUNS_CODE = ("builds", "projects")
_for_good = Hold()


def root() -> Path:
    if moved := os.environ.get("REPRO_CACHE_DIR"):
        return Path(moved).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("repro")


def area(name: str) -> Path:
    """A folder of the cache, such as `layers` or `locks`."""
    top = root()
    path = top / name
    if not path.is_dir():
        with disk_errors():
            (top / "guards").mkdir(parents=True, exist_ok=True)
            if "/" not in name and not path.is_dir():
                birth_mark(path).touch()
            path.mkdir(parents=True, exist_ok=True)
    if name in _RUNS_CODE:
        _fence(path)
    _for_good.add(top, top)  # Tells eviction that a run is going on.
    return path


def _fence(folder: Path) -> None:
    """Ends git's search for a repository. The cache may lie inside a user's, which code run here must not find."""
    if birth_mark(folder).exists() and any((up / ".git").exists() for up in folder.resolve().parents):
        with suppress(OSError):
            (folder / ".git").touch()


def let_go() -> None:
    """Ends what was held for as long as this process, once its run is over."""
    global _for_good
    _for_good = Hold()


def birth_mark(folder: Path) -> Path:
    """The file that shows that repro made this area, and did not find it there."""
    return folder.parent / "guards" / f"made-{folder.name}"


def digest(*parts: object) -> str:
    """A short name for values that JSON can spell."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turns a full or unwritable disk into trouble with the machine."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise MachineTrouble(
                f"The disk that holds {root()} is full.",
                "Free some space, for example with `repro cache prune`. The same command then resumes.",
            ) from None
        if error.errno in (errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EIO):
            raise MachineTrouble(
                f"Cannot write {error.filename or root()}: {error.strerror}.",
                "Set REPRO_CACHE_DIR to a folder that you can write.",
            ) from None
        raise


def write_whole(path: Path, text: str) -> None:
    hold = Hold()
    draft = draft_of(path, hold)
    with disk_errors():
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_note(path: Path, value: object) -> None:
    """Stores a value as JSON with a checksum, for `read_note`."""
    write_whole(path, notes.text_of(value))


def read_note(path: Path, *, or_plain: bool = False) -> Any:
    """The value, or None if the file is missing or damaged. `or_plain` accepts JSON that never had a checksum."""
    return notes.read(path, or_plain=or_plain)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Holds the right to make or change `path`, against other threads and processes."""
    with disk_errors():
        guard = (area("guards") / digest(str(path))).open("w")
    with guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield


def draft_of(path: Path, hold: Hold | None = None) -> Path:
    """A new name beside `path`. What bears it is cleared away once the hold, by default this process, has ended."""
    # A killed run's installer may still be writing to its draft, so no name is used twice.
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    (hold or _for_good).add(root(), draft)
    return draft


def scratch_folder(name: str, hold: Hold | None = None) -> Path:
    """A new, private folder in an area. If its maker is killed before removing it, the next run does."""
    folder = draft_of(area(name) / "scratch", hold)
    with disk_errors():
        folder.mkdir(mode=0o700)
    return folder


@contextmanager
def temporary_folder(name: str) -> Iterator[Path]:
    hold = Hold()
    folder = scratch_folder(name, hold)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def build_once(
    path: Path,
    build: Callable[[Path], None],
    hold: Hold | None = None,
    *,
    vouch: checks.Vouch | None = None,
) -> Path:
    """The folder `path`. If it is missing or damaged, `build` fills an empty draft, which takes its name when complete.

    It is safe from eviction for as long as `hold` lasts, and by default for as long as this process does. Whatever is
    added to it later is removed, bytecode apart.
    """
    (hold or _for_good).add(root(), path)
    if not use_again(path):
        with exclusive(path), disk_errors():
            if not _is_whole(path, vouch):
                _build(path, build)
        use_again(path)
    return path


def use_again(path: Path) -> bool:
    """Whether this run has found the folder whole, and it is still there. The caller holds it."""
    with suppress(OSError):
        os.utime(path)  # Eviction goes by the time of last use.
    return checks.was_checked(path) and path.is_dir()


def is_whole(path: Path, vouch: checks.Vouch | None = None) -> bool:
    """Whether a folder that `build_once` made is there. One that is damaged is removed."""
    with exclusive(path), disk_errors():
        return _is_whole(path, vouch)


@contextmanager
def changing(path: Path) -> Iterator[None]:
    """The right to change a folder that `build_once` made. A kill meanwhile leaves it without a seal."""
    with exclusive(path), disk_errors():
        checks.unseal(path)
        try:
            yield
        finally:
            with suppress(OSError):
                checks.seal(path)


@atexit.register
def end_of_run() -> None:
    """Seals the bytecode that the run wrote, and has the next run of this process check everything again."""
    for path in checks.checked():
        is_here = path.is_relative_to(root()) and path.is_dir()  # A guard would make a removed cache again.
        with suppress(MachineTrouble), exclusive(path) if is_here else nullcontext():
            checks.finish(path)


def discard(path: Path) -> None:
    """It loses its name at once, so that a kill cannot leave half of it to be taken for the whole."""
    hold = Hold()
    with suppress(FileNotFoundError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        else:
            path.rename(doomed := draft_of(path, hold))
            remove_tree(str(doomed))


def _is_whole(path: Path, vouch: checks.Vouch | None) -> bool:
    if (checks.was_checked(path) and path.is_dir()) or not checks.check(path, vouch).lost:
        return True
    if os.path.lexists(path):
        if checks.seal_path(path).exists():
            progress.note(f"The cache's {path.parent.name}/{path.name} was damaged, and is made again.")
        discard(path)
    return False


def _build(path: Path, build: Callable[[Path], None]) -> None:
    building = Hold()
    draft = draft_of(path, building)
    draft.mkdir()
    try:
        build(draft)
        checks.seal(path, draft)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        building.release()
