"""Walks a project once a run: what it holds, what git ignores, and which links lead out of it."""

import os
import stat
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from repro.envs import cache
from repro.git.calls import Git, GitMissing
from repro.payload.scratch import temporary_folder

MOST_ENTRIES = 100_000
GENERATED = frozenset({".git", ".hg", "__pycache__", "node_modules", ".hypothesis", ".pytest_cache"})
_TOOLS_ENVIRONMENTS = (".tox", ".nox")


@dataclass
class Listing:
    """Names are relative to the project's root. A folder comes before what it holds."""

    entries: dict[str, os.stat_result] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    """The entries that git ignores."""
    withheld: list[str] = field(default_factory=list)
    """Virtual environments, and what the scenario leaves out. No trial sees them."""
    unvisited: list[str] = field(default_factory=list)
    """The folders that the walk had not reached when it had enough."""

    def having(self, kind: int) -> list[str]:
        return [name for name, facts in self.entries.items() if stat.S_IFMT(facts.st_mode) == kind]


def listing_of(root: Path, leave_out: Sequence[str] = (), most: int | None = MOST_ENTRIES) -> Listing:
    """What git ignores comes last, so that it never crowds out the sources."""
    listing, ignored, own = Listing(), _ignored_in(root), own_files()
    sources, others = deque([""]), deque[str]()
    while (sources or others) and (most is None or len(listing.entries) < most):
        folder = (sources or others).popleft()
        for name, entry in _entries(root, folder):
            if _is_withheld(name, entry, leave_out):
                listing.withheld.append(name)
            elif (facts := _facts(entry)) and (facts.st_dev, facts.st_ino) not in own:
                listing.entries[name] = facts
                if name in ignored or folder in listing.ignored:
                    listing.ignored.add(name)
                if stat.S_ISDIR(facts.st_mode):
                    (others if name in listing.ignored else sources).append(name)
    listing.unvisited = [*sources, *others]
    return listing


def top_files_of(root: Path, script: str | None, largest: int, most: int) -> Listing:
    """For a home or a temporary folder, which is no project: the script, and the small files beside it."""
    found = {name: _facts(entry) for name, entry in _entries(root, "") if not name.startswith(".")}
    plain = [(name, facts) for name, facts in found.items() if facts and stat.S_ISREG(facts.st_mode)]
    entries = dict([(name, facts) for name, facts in plain if facts.st_size <= largest][:most])
    listing = Listing(entries, set(entries) - {script})
    with suppress(OSError):
        entries |= {script: (root / script).stat()} if script else {}
    return listing


def own_files() -> set[tuple[int, int]]:
    """What changes with every run: the cache, the temporary folder, and the files that take this run's output."""
    found = set()
    for place in (1, 2, cache.area(""), temporary_folder()):
        with suppress(OSError):
            facts = os.stat(place)
            found.add((facts.st_dev, facts.st_ino))
    return found


def _entries(root: Path, folder: str) -> list[tuple[str, os.DirEntry[str]]]:
    with suppress(OSError), os.scandir(root / folder) as entries:
        named = {f"{folder}/{entry.name}" if folder else entry.name: entry for entry in entries}
        return [(name, named[name]) for name in sorted(named)]
    return []


def _is_withheld(name: str, entry: os.DirEntry[str], leave_out: Sequence[str]) -> bool:
    if any(fnmatchcase(name, os.path.normpath(pattern).lstrip("/")) for pattern in leave_out):
        return True
    try:
        is_folder = entry.is_dir()
    except OSError:  # A link that leads to itself, or to where this user may not look.
        return False
    marks = ("pyvenv.cfg", "conda-meta")
    return is_folder and (entry.name in _TOOLS_ENVIRONMENTS or any(os.path.exists(f"{entry.path}/{m}") for m in marks))


def _facts(entry: os.DirEntry[str]) -> os.stat_result | None:
    """None for what tools generate, and for sockets, pipes and devices."""
    with suppress(OSError):
        facts = entry.stat(follow_symlinks=False)
        is_cache = stat.S_ISDIR(facts.st_mode) and os.path.exists(f"{entry.path}/CACHEDIR.TAG")
        is_ordinary = stat.S_IFMT(facts.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        return facts if is_ordinary and not is_cache and entry.name not in GENERATED else None
    return None


def _ignored_in(root: Path) -> set[str]:
    if any((up / ".git").exists() for up in (root, *root.parents)):
        with suppress(GitMissing):
            names = Git(root).answer("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            return {name.rstrip("/") for name in (names or "").split("\0")}
    return set()
