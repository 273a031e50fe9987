"""Measures the cache: which of its entries repro made, how large each is, and when it was last used."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from repro.envs import cache
from repro.envs.damage.checks import seal_path

# unheld: when no process holds it. idle: when no run is going on. unlinked: when no layer has the file any more.
Evicted = Literal["unheld", "idle", "unlinked", "never"]
_DIGEST = r"(?:.+-)?[0-9a-f]{20}"
DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.draft")


@dataclass(frozen=True)
class Area:
    name: str
    holds: str
    evicted: Evicted
    names: str = _DIGEST
    """The entries that repro made. A name with one of its digests is proof of that."""
    if_made: str = "(?!)"
    """Names that anyone might use, and that count only in an area that repro made itself."""


AREAS = (
    Area("layers", "installed packages", "unheld"),
    Area("envs", "links that join layers", "unheld"),
    Area("wheels", "wheels built from commits", "unheld"),
    Area("received", "files that came with a cluster's trials", "unheld"),
    Area("held", "projects with held tests", "unheld"),
    Area("stand-ins", "tiny models", "idle"),
    Area("payloads", "repro's code for containers", "unheld"),
    Area("images", "notes on images", "never", r"(?:used-)?[0-9a-f]{20}(?:\.\w+)?"),
    Area("blobs", "files of commits", "unlinked", "(?!)", r"(?:[0-9a-f]{40}|[0-9a-f]{64})x?"),
    Area("mirrors", "git histories", "idle", if_made="folders"),
    Area("builds", "checkouts for building", "idle", if_made="folders"),
    Area("pythons", "fetched Pythons", "idle", if_made=r"cpython-3\.\d+[\w.+-]*"),
    Area("conda", "downloads of Pythons", "idle", if_made="repodata|packages"),
    Area("shrunk", "shrunk reproducers", "idle"),
    Area("projects", "running runs' copies of projects", "never", "(?!)"),
    Area("exports", "reproducers being checked", "never", "(?!)"),
    Area("leftovers", "notes on files that trials left outside their world", "never"),
    Area("reports", "the code of bug reports", "never"),
    Area("journals", "the records of runs", "never"),
    Area("locks", "resolved versions", "never", rf"{_DIGEST}\.json"),
    Area("listings", "the indexes' lists of releases", "never", r".+-[\w-]+\.json"),
    *(Area(name, "notes on commits", "never") for name in ("layouts", "matches", "setups")),
)


@dataclass(frozen=True)
class Entry:
    area: Area
    path: Path
    used: float
    files: tuple[int, ...]
    """The inodes in it, once for each link."""


class Usage:
    """A file counts once, however many entries have a hard link to it."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._sizes: dict[int, int] = {}
        self._links: dict[int, int] = {}
        self._seen: Counter[int] = Counter()
        for area in AREAS:
            for path in _own_paths(area):
                with suppress(OSError):
                    self.entries.append(Entry(area, path, path.lstat().st_mtime, tuple(self._measure(path))))
        self.entries.sort(key=lambda entry: entry.used)
        self._elsewhere = {inode for inode, links in self._links.items() if links > self._seen[inode]}
        self._stored = {entry.files[0]: entry for entry in self.entries if entry.area.evicted == "unlinked"}
        self.size = sum(self._sizes.values())

    def size_of(self, *entries: Entry, shared_only: bool = False) -> int:
        """`shared_only` counts the files that are linked from outside too, as from uv's cache."""
        inodes = {inode for entry in entries for inode in entry.files}
        return sum(self._sizes[inode] for inode in (inodes & self._elsewhere if shared_only else inodes))

    def forget(self, entry: Entry) -> int:
        """Takes a removed entry out of the sum. Gives the bytes that its removal did not free, being shared."""
        self._seen.subtract(entry.files)
        gone = {inode for inode in entry.files if not self._seen[inode]}
        self.size -= sum(self._sizes[inode] for inode in gone)
        return sum(self._sizes[inode] for inode in gone & self._elsewhere)

    def unlinked(self, after: Entry | None = None) -> list[Entry]:
        """The stored files of commits that no layer has any more: all, or those of an entry that is gone."""
        inodes = self._stored if after is None else set(after.files) & self._stored.keys()
        return [self._stored[inode] for inode in inodes if self._seen[inode] == 1]

    def _measure(self, top: Path) -> Iterator[int]:
        waiting, device = [str(seal_path(top)), str(top)], top.lstat().st_dev
        while waiting:
            with suppress(OSError):  # A run may be writing or removing it.
                facts = os.lstat(path := waiting.pop())
                inode, is_folder = facts.st_dev << 64 | facts.st_ino, stat.S_ISDIR(facts.st_mode)
                self._sizes[inode], self._links[inode] = facts.st_blocks * 512, 1 if is_folder else facts.st_nlink
                self._seen[inode] += 1
                yield inode
                if is_folder and facts.st_dev == device:
                    waiting += [f"{path}/{name}" for name in os.listdir(path)]


def drafts() -> list[Path]:
    """What is being made, or was when its maker was killed."""
    folders = (cache.root() / area.name for area in AREAS if area.evicted != "unlinked")
    return [folder / name for folder in folders for name in _names(folder) if DRAFT.fullmatch(name)]


def readable(size: float) -> str:
    """In the units that sizes are typed in, which are powers of 1024."""
    power = next((power for power in (4, 3, 2, 1) if size >= 1024**power), 0)
    return f"{size / 1024**power:.{min(power, 1)}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def _own_paths(area: Area) -> Iterator[Path]:
    folder = cache.root() / area.name
    is_made = os.path.exists(cache.birth_mark(folder))
    own = re.compile("|".join((area.names, DRAFT.pattern, *([area.if_made] if is_made else []))))
    for name in _names(folder):
        if own.fullmatch(name) and not os.path.islink(folder / name):
            yield folder / name


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
