"""A seal: the record of a folder's files when it was made, and how the folder differs from it now.

A file is read only if it looks different, so checking a folder that nobody touched costs one `stat` for each file.
"""

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro.envs.damage import notes
from repro.envs.damage.files import FOLDER, LARGE, Look, hash_of, is_bytecode, looks_at, looks_in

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
    def of(cls, folder: Path, known: Mapping[str, str | None], *, skip_large: bool) -> "Seal":
        """Files whose hashes are `known` are not read."""
        looks = looks_in(folder)
        files = (path for path, look in looks.items() if look != FOLDER)
        read = (path for path in files if not skip_large or int(looks[path].split()[1]) <= LARGE)
        return cls(looks, {path: known.get(path) or hash_of(f"{folder}/{path}", just_linked=True) for path in read})

    def unchanged_in(self, folder: Path) -> dict[str, str | None]:
        """The hashes of the files that look the same."""
        return {path: self.hashes.get(path) for path, look in looks_in(folder).items() if self.looks.get(path) == look}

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
        read = {path: hash_of(f"{folder}/{path}", just_linked=True) for path, look in new.items() if look != FOLDER}
        return Seal({**self.looks, **new}, {**self.hashes, **read})

    def new_bytecode(self, folder: Path) -> dict[str, str]:
        """The looks of the bytecode that has been written since."""
        found: dict[str, str] = {}
        for inside in {path[: path.rfind("/") + 1] for path in self.looks if path.endswith(".py")}:
            if listed := looks_at(folder, f"{inside}__pycache__/"):
                found |= listed | {f"{inside}__pycache__": FOLDER}
        return {path: look for path, look in found.items() if path not in self.looks}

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
