"""The files from which a package in a folder is built: which they are, whether they changed, and a copy of them."""

import functools
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from repro.envs import cache
from repro.git.clones import Clone, clone_around, lend_history

_NEVER_SOURCES = {".git", ".hg", ".tox", ".nox", ".eggs", "__pycache__", "node_modules"}
_MARKS_OF_A_TOOLS_FOLDER = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# What git ignores may be generated code that the build needs. This much of it is data.
_BULK_BYTES, _BULK_FILES = 64 << 20, 2_000
_CODE = (".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".go", ".js", ".so", ".a")
_LARGEST_HASHED = 8 << 20


@dataclass(frozen=True)
class Sources:
    root: Path
    """The package's repository, since a build may read ../README.md. Outside one, its own folder."""
    entries: tuple[str, ...]
    """Files and folders, relative to the root."""
    digest: str

    @classmethod
    def at(cls, path: Path) -> "Sources":
        """`path` is a package's folder, a wheel or an sdist."""
        if path.is_file():
            return cls(path.parent, (path.name,), cache.digest(path.name, _state(path)))
        clone = _repository_of(path)
        root = (clone and clone.working_folder) or path
        entries = tuple(sorted(_walk(root, "", _left_out(root, clone), (root,))))
        states = [(entry, _state(root / entry)) for entry in entries]
        history = clone and clone.git.answer("show-ref", "--head", "--tags")
        return cls(root, entries, cache.digest(str(path.relative_to(root)), states, history))

    def copy_to(self, folder: Path) -> None:
        """Links are followed, so that a build cannot write through one to a real file."""
        for entry in self.entries:
            original = self.root / entry
            with suppress(FileNotFoundError, PermissionError):
                if original.is_dir():
                    (folder / entry).mkdir()
                elif original.is_symlink() and original.resolve().is_relative_to(self.root):
                    (folder / entry).symlink_to(os.path.relpath(original.resolve(), original.parent.resolve()))
                else:
                    shutil.copy2(original, folder / entry)
        if len(self.entries) > 1:
            lend_history(self.root, folder)


def _repository_of(path: Path) -> Clone | None:
    """Not one that only happens to lie round it, as a home folder's does."""
    clone = clone_around(path) if any((up / ".git").exists() for up in (path, *path.parents)) else None
    root = clone and clone.working_folder
    if not clone or not root or not path.is_relative_to(root):
        return None
    is_foreign = root != path and (root == Path.home() or clone.ignored(root, [str(path.relative_to(root))]))
    return None if is_foreign else clone


def _left_out(root: Path, clone: Clone | None) -> set[tuple[int, int]]:
    """The cache, the files that this run's output goes to, and bulky things that git ignores or that hold no code."""
    places: list[int | Path] = [1, 2, cache.root()]
    places += (entry for entry in root.iterdir() if _is_data(entry, _CODE))
    if clone:
        with clone.standing_in() as git:
            listed = git.answer("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") or ""
        places += (root / name for name in listed.split("\0") if name and _is_data(root / name))
    found = set()
    for place in places:
        with suppress(OSError):
            facts = os.stat(place)
            found.add((facts.st_dev, facts.st_ino))
    return found


def _is_data(path: Path, code: tuple[str, ...] = ()) -> bool:
    if any((folder / "__init__.py").is_file() for folder in (path, path.parent) if os.path.isdir(folder)):
        return False
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    files = [str(path), *islice(inside, _BULK_FILES)]
    if any(file.endswith(code) for file in files):
        return False
    return len(files) > _BULK_FILES or sum(map(os.path.getsize, filter(os.path.isfile, files))) > _BULK_BYTES


def _walk(root: Path, prefix: str, left_out: set[tuple[int, int]], above: tuple[Path, ...]) -> Iterator[str]:
    with suppress(PermissionError, FileNotFoundError):
        for path in (root / prefix).iterdir():
            try:
                facts = path.stat()
            except OSError:
                continue
            if (facts.st_dev, facts.st_ino) in left_out or path.name in _NEVER_SOURCES:
                continue
            if stat.S_ISREG(facts.st_mode):
                yield prefix + path.name
            elif stat.S_ISDIR(facts.st_mode) and not _is_generated(path) and not _leads_back(path, above):
                yield prefix + path.name
                yield from _walk(root, f"{prefix}{path.name}/", left_out, (*above, path.resolve()))


def _leads_back(folder: Path, above: tuple[Path, ...]) -> bool:
    return folder.is_symlink() and any(each.is_relative_to(folder.resolve()) for each in above)


def _is_generated(folder: Path) -> bool:
    """setuptools would put what an earlier build left in build/lib into the wheel."""
    if folder.name.endswith(".egg-info") or any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_TOOLS_FOLDER):
        return True
    return (
        folder.parent.name == "build"
        and folder.name.partition(".")[0] in ("lib", "temp", "bdist")
        and any(os.path.isfile(folder.parent.parent / name) for name in ("setup.py", "pyproject.toml"))
    )


def _state(path: Path) -> str:
    try:
        facts = path.stat()
        if stat.S_ISDIR(facts.st_mode):
            return "folder"
        seen = f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        return seen if facts.st_size > _LARGEST_HASHED else f"{facts.st_mode & 0o100} {_hash(path, seen)}"
    except OSError:
        return "unreadable"


@functools.lru_cache(maxsize=50_000)
def _hash(path: Path, _seen: str) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
