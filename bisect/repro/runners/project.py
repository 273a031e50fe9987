"""The user's files that a trial gets a copy of, and whether they have changed."""

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from repro.envs import cache
from repro.scenario.model import Scenario

LARGEST_COPIED = 8 << 20
_MOST_BYTES = 400 << 20
_MOST_FILES = 20_000
# A folder that nothing marks as a project may be a home or /tmp.
_MOST_LOOSE_FILES = 2_000
_MARKS = (".git", "pyproject.toml", "setup.py")
_LEFT_OUT = {".git", ".hg", ".tox", ".nox", "__pycache__", "node_modules", ".hypothesis"}


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Project:
    root: Path
    workdir: PurePath
    """Where a trial starts, relative to the root."""
    copied: tuple[str, ...]
    """Files, links and empty folders, relative to the root."""
    linked: tuple[str, ...]
    """What is too large to copy. A trial reads it where it is."""
    digest: str | None
    """None if the files are too many to tell whether they changed."""

    def copy_to(self, folder: Path) -> None:
        for name in (*self.copied, *self.linked):
            original, copy = self.root / name, folder / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):
                if name in self.linked:
                    copy.symlink_to(original)
                elif original.is_symlink():
                    leads_to = original.resolve()
                    inside = leads_to.is_relative_to(self.root)
                    copy.symlink_to(os.path.relpath(leads_to, original.parent) if inside else leads_to)
                elif original.is_dir():
                    copy.mkdir(exist_ok=True)
                else:
                    shutil.copy(original, copy)


def project_of(scenario: Scenario) -> Project:
    """The enclosing repository; failing that, or if it is too large, the narrowest folder that will do."""
    folder = scenario.folder.resolve()
    script = (folder / scenario.script).resolve() if scenario.script else None
    home = script.parent if script else folder
    if scenario.project:
        candidates = [((folder / scenario.project).resolve(), _MOST_FILES)]
    else:
        marked = next((up for up in (home, *home.parents) if any((up / mark).exists() for mark in _MARKS)), None)
        candidates = [(marked, _MOST_FILES)] if marked and marked != Path.home() else []
        candidates += [
            (loose, _MOST_LOOSE_FILES) for loose in dict.fromkeys((folder, home)) if home.is_relative_to(loose)
        ]
    for root, most_files in candidates:
        workdir = next(place for place in (folder, home, root) if place.is_relative_to(root)).relative_to(root)
        with suppress(_TooLarge):
            return _listed(root, workdir, most_files)
    own = {str(script.relative_to(root))} if script and script.parent == root else set()
    names = {entry.name for entry in os.scandir(root)} - _LEFT_OUT - own
    return Project(root, workdir, tuple(own), tuple(sorted(names)), None)


def _listed(root: Path, workdir: PurePath, most_files: int) -> Project:
    found: dict[str, os.stat_result] = {}
    waiting, own_files, size = [root], _own_files(), 0
    while waiting:
        with suppress(PermissionError, FileNotFoundError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                facts = entry.stat(follow_symlinks=False)
                if (facts.st_dev, facts.st_ino) in own_files or _is_left_out(entry):
                    continue
                found[entry.path[len(str(root)) :].lstrip("/")] = facts
                waiting += [Path(entry.path)] if stat.S_ISDIR(facts.st_mode) else []
                size += facts.st_size if facts.st_size <= LARGEST_COPIED else 0
                if len(found) > most_files or size > _MOST_BYTES:
                    raise _TooLarge
    names = sorted(found)
    linked = tuple(name for name in names if stat.S_ISREG(found[name].st_mode) and found[name].st_size > LARGEST_COPIED)
    states = [(name, _state(root, name, found[name])) for name in names]
    digest = None if any(state is None for _, state in states) else cache.digest(states, workdir)
    return Project(root, workdir, tuple(name for name in names if name not in linked), linked, digest)


def _is_left_out(entry: os.DirEntry[str]) -> bool:
    if entry.is_dir(follow_symlinks=False):
        is_generated = any(
            os.path.exists(f"{entry.path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
        )
        return entry.name in _LEFT_OUT or is_generated
    return entry.name == ".git" or not (entry.is_file(follow_symlinks=False) or entry.is_symlink())


def _own_files() -> set[tuple[int, int]]:
    """The cache, and the files to which this run's output is redirected: they change with every run."""
    found = set()
    for place in (1, 2, cache.area("")):
        with suppress(OSError):
            facts = os.stat(place)
            found.add((facts.st_dev, facts.st_ino))
    return found


def _state(root: Path, name: str, facts: os.stat_result) -> str | None:
    path = root / name
    try:
        if stat.S_ISDIR(facts.st_mode):
            return "folder"
        if stat.S_ISLNK(facts.st_mode):
            if path.resolve().is_relative_to(root) or not path.exists():
                return os.readlink(path)
            if path.is_dir():
                return None
            facts = path.stat()
        if facts.st_size > LARGEST_COPIED or not stat.S_ISREG(facts.st_mode):
            return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        return f"{facts.st_mode & 0o100} {hashlib.sha256(path.read_bytes()).hexdigest()}"
    except (OSError, RuntimeError):
        return "unreadable"
