"""The code of an axis's points, read without installing them."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Protocol
from zipfile import BadZipFile, ZipFile

from repro.axes.history.log import Edit, edits
from repro.axes.history.mirror import Mirror
from repro.envs.indexes.wheels import remote_wheel
from repro.envs.layers import layers_like
from repro.envs.lock import Target
from repro.envs.releases import Release


class Sources(Protocol):
    """Paths are those of the installed package."""

    @property
    def positions(self) -> Sequence[int]:
        """Those that can be read, in order."""

    def read(self, position: int, paths: Collection[str]) -> Mapping[str, bytes]:
        """The files that the point has, of these. Raises OSError or ReproError."""

    def touching(self, paths: Collection[str]) -> Mapping[str, Sequence[int]] | None:
        """The positions that changed each of these files. None if it would take too long to tell."""


class Wheels:
    def __init__(self, package: str, releases: Mapping[int, Release], target: Target) -> None:
        self._package, self._releases, self._target = package, releases, target
        self.positions = [position for position, release in releases.items() if release.wheels(target)]

    def read(self, position: int, paths: Collection[str]) -> Mapping[str, bytes]:
        release = self._releases[position]
        for layer in layers_like(self._package, str(release.version), self._target):
            return {path: (layer / path).read_bytes() for path in paths if (layer / path).is_file()}
        try:
            with ZipFile(remote_wheel(release.wheels(self._target)[0])) as wheel:
                return {path: wheel.read(path) for path in set(wheel.namelist()).intersection(paths)}
        except BadZipFile as error:
            raise OSError(error) from None

    def touching(self, paths: Collection[str]) -> None:
        """Most releases change most files."""


class Commits:
    def __init__(self, mirror: Mirror, hashes: Mapping[int, str]) -> None:
        self._mirror, self._hashes = mirror, hashes
        self.positions = list(hashes)

    @cached_property
    def _edits(self) -> dict[str, list[tuple[int, Edit]]]:
        """By each way in which a file's path may end, since the package may lie in any folder of the repository."""
        found: dict[str, list[tuple[int, Edit]]] = {}
        for position, step in zip(
            self.positions[1:], edits(self._mirror, pairwise(self._hashes.values())), strict=True
        ):
            for edit in step:
                parts = edit.path.split("/")
                for start in range(len(parts)):
                    found.setdefault("/".join(parts[start:]), []).append((position, edit))
        return found

    def read(self, position: int, paths: Collection[str]) -> Mapping[str, bytes]:
        """A file that no commit changes is left out, as the same everywhere."""
        blobs = {}
        for path in self._edits.keys() & paths:
            earlier = [edit.after for at, edit in self._edits[path] if at <= position]
            if blob := earlier[-1] if earlier else self._edits[path][0][1].before:
                blobs[path] = blob
        contents = dict(self._mirror.blobs(set(blobs.values())))
        return {path: contents[blob] for path, blob in blobs.items()}

    def touching(self, paths: Collection[str]) -> Mapping[str, Sequence[int]]:
        return {path: [position for position, _ in self._edits[path]] for path in self._edits.keys() & paths}
