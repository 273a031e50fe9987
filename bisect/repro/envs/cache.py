"""The folder in which everything is stored, and how entries appear in it: whole, or not at all."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.errors import MachineTrouble


def root() -> Path:
    if moved := os.environ.get("REPRO_CACHE_DIR"):
        return Path(moved).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("repro")


def area(name: str) -> Path:
    """A folder of the cache, such as `layers` or `locks`."""
    path = root() / name
    if not path.is_dir():
        with disk_errors():
            path.mkdir(parents=True, exist_ok=True)
    return path


def digest(*parts: object) -> str:
    """A short name for values that JSON can spell."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def index_only() -> bool:
    """Whether nothing may be contacted but the package indexes and the model hub."""
    return os.environ.get("REPRO_INDEX_ONLY", "").strip().lower() not in ("", "0", "false", "no", "off")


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
        if error.errno in (errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EIO):
            raise MachineTrouble(
                f"Cannot write {error.filename or root()}: {error.strerror}.",
                "Set REPRO_CACHE_DIR to a folder that you can write.",
            ) from None
        raise


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    with disk_errors():
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Holds the right to make or change `path`, against other threads and processes."""
    import fcntl

    with disk_errors():
        guard = (area("guards") / digest(str(path))).open("w")
    with guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield


def build_once(path: Path, build: Callable[[Path], None]) -> Path:
    """The folder `path`. If it is missing, `build` fills an empty draft, which takes its name when complete."""
    if not path.is_dir():
        with exclusive(path), disk_errors():
            if not path.is_dir():
                for abandoned in path.parent.glob(f".{path.name}.*.draft"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                # A killed run's installer may still be writing to its draft, so no name is used twice.
                draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
                draft.mkdir()
                try:
                    build(draft)
                    draft.rename(path)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        os.utime(path)  # Eviction goes by the time of last use.
    return path
