"""A seal: the record of a folder's files when it was made, and how the folder differs from it now.

A file is read only if it looks different, so checking a folder that nobody touched costs one `stat` for each file.
"""

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro.envs.damage import notes
from repro.envs.damage.files import FOLDER, LARGE, Look, entries_in, hash_of, is_bytecode, look_of, looks_in

_SECOND = 10**9


@dataclass(frozen=True)
class Difference:
    lost: tuple[str, ...] = ()
    """Files that are gone or hold something else. The folder has to be made again."""
    foreign: tuple[str, ...] = ()
    """Added files, and bytecode that is not as it was sealed. Without them the folder is whole."""


@dataclass(frozen=True)
class Seal:
    looks: Mapping[str, str]
    hashes: Mapping[str, str | None]

    @classmethod
    def of(cls, folder: Path, *, skip_large: bool, earlier: "Seal | None" = None) -> "Seal":
        """`earlier` saves reading the files that look the same."""
        looks, known, hashes = looks_in(folder), earlier or cls({}, {}), {}
        for path, look in looks.items():
            if known.looks.get(path) == look and path in known.hashes:
                hashes[path] = known.hashes[path]
            elif look != FOLDER and not (skip_large and Look.parse(look).size > LARGE):
                hashes[path] = hash_of(f"{folder}/{path}", just_linked=True)
        return cls(looks, hashes)

    @classmethod
    def read(cls, path: Path) -> "Seal | None":
        stored = notes.read(path)
        return cls(*stored) if stored else None

    @property
    def text(self) -> str:
        return notes.text_of([self.looks, self.hashes])

    def compare(self, folder: Path) -> tuple[Difference, "Seal"]:
        """Also gives the seal with today's looks of the files that are the same, so that none is read again."""
        found = looks_in(folder)
        if found == self.looks:
            return Difference(), self
        kept = {path: look for path, look in found.items() if self._matches(folder, path, look)}
        lost = tuple(path for path in self.looks if path not in kept and not is_bytecode(path))
        foreign = tuple(path for path in found if path not in kept)
        hashes = {path: known for path, known in self.hashes.items() if path in kept}
        return Difference(lost, foreign), Seal(kept, hashes)

    def with_new_bytecode(self, folder: Path, new: Mapping[str, str]) -> "Seal":
        read = {path: hash_of(f"{folder}/{path}") for path, look in new.items() if look != FOLDER}
        return Seal({**self.looks, **new}, {**self.hashes, **read})

    def new_bytecode(self, folder: Path) -> dict[str, str]:
        """The looks of the bytecode that has been written since."""
        start, found = len(str(folder)) + 1, {}
        for entry in entries_in(folder):
            if (path := entry.path[start:]) not in self.looks and is_bytecode(path):
                found[path] = FOLDER if entry.is_dir(follow_symlinks=False) else look_of(entry)
        return {path: look for path, look in found.items() if look}

    def _matches(self, folder: Path, path: str, look: str) -> bool:
        sealed = self.looks.get(path, FOLDER if is_bytecode(path) else None)
        if sealed is None or sealed == look or FOLDER in (sealed, look):
            return sealed == look
        old, new = Look.parse(sealed), Look.parse(look)
        if old.size != new.size or _use_of(old.mode) != _use_of(new.mode):
            return False
        if path in self.hashes:
            return self.hashes[path] == hash_of(f"{folder}/{path}")
        return new.modified in (old.modified, old.modified // _SECOND * _SECOND)  # Archives keep whole seconds.


def _use_of(mode: int) -> int:
    """The other permissions follow the umask of whoever restored the file."""
    return stat.S_IFMT(mode) | mode & (stat.S_IRUSR | stat.S_IXUSR)
