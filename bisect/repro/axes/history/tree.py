"""A commit's files, read without a checkout."""

import hashlib
import posixpath
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from repro.axes.history.mirror import Mirror

LINK = "120000"
EXECUTABLE = "100755"
SUBMODULE = "160000"
_DEEPEST_LINK = 8


class Entry(NamedTuple):
    mode: str
    blob: str


class Tree:
    """Files by path. A link stands for what it points to, unless that lies outside the commit."""

    def __init__(self, mirror: Mirror, files: dict[str, Entry]) -> None:
        self.mirror = mirror
        self.files = files
        self._contents: dict[str, bytes] = {}

    @classmethod
    def at(cls, mirror: Mirror, commit: str) -> "Tree":
        tree = cls(mirror, entries_at(mirror, commit))
        links = {path: entry.blob for path, entry in tree.files.items() if entry.mode == LINK}
        if not links:
            return tree
        contents = dict(mirror.blobs(links.values()))
        targets = {
            path: posixpath.normpath(posixpath.join(posixpath.dirname(path), contents[blob].decode(errors="replace")))
            for path, blob in links.items()
        }
        files = dict(tree.files)
        for path, target in targets.items():
            if behind := tree._behind(target, targets, (path,)):
                del files[path]
                files |= {path + rest: entry for rest, entry in behind.items()}
        return cls(mirror, files)

    def within(self, folder: str) -> "Tree":
        if not folder:
            return self
        return Tree(self.mirror, {path[len(folder) + 1 :]: self.files[path] for path in self.under(folder)})

    def under(self, folder: str) -> list[str]:
        """The paths of all the files in a folder, at any depth."""
        if not folder:
            return self._sorted
        # "0" is the character after "/".
        return self._sorted[bisect_left(self._sorted, f"{folder}/") : bisect_left(self._sorted, f"{folder}0")]

    def children(self, folder: str) -> list[str]:
        """The names in a folder. Those of folders end in a slash."""
        start = len(folder) + 1 if folder else 0
        return list(dict.fromkeys("".join(path[start:].partition("/")[:2]) for path in self.under(folder)))

    def load(self, paths: Iterable[str]) -> None:
        """Reads these files in one call, for `content` to return."""
        entries = (self.files[path] for path in paths if path in self.files)
        wanted = [entry.blob for entry in entries if entry.mode != SUBMODULE and entry.blob not in self._contents]
        self._contents.update(self.mirror.blobs(wanted))

    def content(self, path: str) -> bytes | None:
        self.load([path])
        return self._contents.get(self.files[path].blob) if path in self.files else None

    def text(self, path: str) -> str | None:
        content = self.content(path)
        return None if content is None else content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def _behind(self, target: str, targets: dict[str, str], followed: tuple[str, ...]) -> dict[str, Entry]:
        """The files at a link's target, by the rest of their paths."""
        found = {}
        for path in [target] if target in self.files else self.under(target):
            rest = path[len(target) :]
            if path not in targets:
                found[rest] = self.files[path]
            elif path in followed or len(followed) > _DEEPEST_LINK:
                return {}
            else:
                behind = self._behind(targets[path], targets, (*followed, path))
                found |= {rest + more: entry for more, entry in behind.items()}
        return found


def entries_at(mirror: Mirror, commit: str) -> dict[str, Entry]:
    files = {}
    for line in mirror.git.text("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]:
        about, _, path = line.partition("\t")
        # git refuses to check such a path out, and it would lead out of a layer.
        if "." in path and not {"..", ".git"}.isdisjoint(path.split("/")):
            continue
        if not path.startswith("/"):
            files[path] = Entry(about[:6], about.rpartition(" ")[2])
    return files


def blob_id(content: bytes, like: str) -> str:
    """The name that git gives this content, in a repository whose names look like `like`."""
    algorithm = "sha256" if len(like) == 64 else "sha1"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
