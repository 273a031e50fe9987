"""The user's files that a trial reads, and whether they have changed."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath

from repro.envs import cache
from repro.payload.scratch import temporary_folder
from repro.runners.listing import Listing, listing_of, top_files_of
from repro.scenario.model import Scenario

LARGE_FILE = 8 << 20
_MOST_HASHED_BYTES = 400 << 20
_MOST_TOP_FILES = 2_000
_MOST_PINNED_FILES = 2_000
_MOST_PINNED_BYTES = 32 << 20
_MARKS = (".git", "pyproject.toml", "setup.py")


@dataclass(frozen=True)
class Project:
    root: Path
    workdir: PurePath
    """Where a trial starts, relative to the root."""
    script: str | None
    """Relative to the root."""
    leave_out: tuple[str, ...]
    is_personal: bool
    """Whether the root is a home or a temporary folder, which is never walked, sent, or shown to a container."""
    sources: str
    """Changes when a file does that git does not ignore."""
    digest: str | None
    """Changes when any file does. None if they are too many to tell."""
    listed_at: int = field(compare=False)
    """By time.time_ns()."""
    listing: Listing = field(compare=False, repr=False)
    originals: tuple[Path, ...] = ()
    """On a worker, which may mount the client's disk: the paths from which the project was sent."""

    @cached_property
    def linked(self) -> tuple[str, ...]:
        """The large files, which a container reads where they are."""
        entries = self.listing.entries
        return tuple(name for name in self.listing.having(stat.S_IFREG) if entries[name].st_size > LARGE_FILE)

    @cached_property
    def copied(self) -> tuple[str, ...]:
        """The other files, the links and the folders."""
        return tuple(sorted(self.listing.entries.keys() - set(self.linked)))

    @cached_property
    def tracked(self) -> frozenset[str]:
        """What git does not ignore."""
        return frozenset(self.listing.entries.keys() - self.listing.ignored)

    @cached_property
    def pinned(self) -> frozenset[str]:
        """The files that an overlay shows as they were at the start, whatever is edited later. Code comes first."""
        entries, kept, room = self.listing.entries, set[str](), _MOST_PINNED_BYTES
        names = [name for name in self.listing.having(stat.S_IFREG) if name not in self.listing.ignored]
        names += [self.script] if self.script in entries else []
        for name in sorted(names, key=lambda name: (name != self.script, not name.endswith(".py"))):
            if entries[name].st_size <= min(room, LARGE_FILE) and len(kept) < _MOST_PINNED_FILES:
                kept.add(name)
                room -= entries[name].st_size
        return frozenset(kept)

    @cached_property
    def exits(self) -> dict[str, Path]:
        """The links that lead out of the project, each with where it leads."""
        ends = {name: Path(os.path.realpath(self.root / name)) for name in self.listing.having(stat.S_IFLNK)}
        return {name: end for name, end in ends.items() if not end.is_relative_to(self.root)}

    def only(self, names: Iterable[str]) -> "Project":
        """The same project, with a listing of these entries alone."""
        chosen = set(names)
        entries = {name: facts for name, facts in self.listing.entries.items() if name in chosen}
        return replace(self, listing=Listing(entries, self.listing.ignored & chosen))

    def copy_to(self, folder: Path) -> None:
        """Real copies or clones: nothing in them leads back to the user's files. Raises BadInput if it is too large."""
        from repro.runners.world.copying import copy_whole

        copy_whole(self, folder)


def project_of(scenario: Scenario) -> Project:
    """The folder that `project` names, or the enclosing repository, or else the scenario's or the script's folder."""
    folder = scenario.folder.resolve()
    script = (folder / scenario.script).resolve() if scenario.script else None
    near = script.parent if script else folder
    root = (folder / scenario.project).resolve() if scenario.project else _root_around(near, folder)
    workdir = next(place for place in (folder, near, root) if place.is_relative_to(root)).relative_to(root)
    own = str(script.relative_to(root)) if script and script.is_relative_to(root) else None
    return project_at(root, workdir, own, scenario.leave_out)


def project_at(root: Path, workdir: PurePath, script: str | None, leave_out: Sequence[str] = ()) -> Project:
    listed_at, personal = time.time_ns(), is_personal(root)
    listing = top_files_of(root, script, LARGE_FILE, _MOST_TOP_FILES) if personal else listing_of(root, leave_out)
    states, room = {}, _MOST_HASHED_BYTES
    for name, facts in listing.entries.items():
        is_hashed = (name == script or name not in listing.ignored) and facts.st_size <= min(room, LARGE_FILE)
        room -= facts.st_size * is_hashed
        states[name] = _state(f"{root}/{name}", facts, is_hashed)
    own = [(name, state) for name, state in states.items() if name == script or name not in listing.ignored]
    sources = cache.digest(own, workdir, script, leave_out)
    digest = None if personal or listing.unvisited else cache.digest(sources, states)
    project = Project(root, workdir, script, tuple(leave_out), personal, sources, digest, listed_at, listing)
    beyond = [_state_beyond(end) for end in project.exits.values()]
    return replace(project, digest=None if None in (digest, *beyond) else cache.digest(digest, beyond))


def is_personal(folder: Path) -> bool:
    """Whether it is, or holds, the home folder or a temporary one."""
    places = [Path(os.path.realpath(place)) for place in (os.path.expanduser("~"), "/tmp", "/var/tmp")]
    return any(place.is_relative_to(folder) for place in places) or str(folder) == temporary_folder()


def _root_around(near: Path, folder: Path) -> Path:
    marked = next((up for up in (near, *near.parents) if any((up / mark).exists() for mark in _MARKS)), None)
    wider = (root for root in (marked, folder) if root and near.is_relative_to(root) and not is_personal(root))
    return next(wider, near)


def _state(path: str, facts: os.stat_result, is_hashed: bool) -> str:
    """Content counts where that is cheap, since a new checkout has new times."""
    try:
        if stat.S_ISDIR(facts.st_mode):
            return "folder"
        if stat.S_ISLNK(facts.st_mode):
            return os.readlink(path)
        if not is_hashed:
            return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        with open(path, "rb") as file:
            return f"{facts.st_mode & 0o100} {hashlib.sha256(file.read()).hexdigest()}"
    except OSError:
        return "unreadable"


def _state_beyond(end: Path) -> str | None:
    """Of what a link leads to outside the project. None for a folder, which may hold anything."""
    try:
        facts = end.stat()
    except OSError:
        return "missing"
    if stat.S_ISDIR(facts.st_mode):
        return None
    return _state(str(end), facts, facts.st_size <= LARGE_FILE) if stat.S_ISREG(facts.st_mode) else "device"
