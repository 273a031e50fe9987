"""A conda package's releases on its channel, between two locks."""

from collections.abc import Collection
from dataclasses import replace

from repro.axes.axis import Axis, Setup
from repro.envs.anchor import Attempt
from repro.envs.channels.solving import channels_of, placed
from repro.envs.index import parse_version
from repro.envs.lock import PYTHON, CondaPackage, Lock

# They are made of Python's own build, and have no other version to be swapped for.
_PARTS_OF_PYTHON = {"python_abi", "libpython", "cpython", "python-gil"}


class CondaReleaseAxis(Axis):
    """A point takes its companions from the failing lock, or else from the passing one."""

    name = "release"

    def __init__(
        self, subject: str, passing: Lock, failing: Setup, held: Collection[str], named: Collection[str]
    ) -> None:
        """Pre-releases are left out, unless they are among the `named`."""
        self.subject, self.passing, self.failing, self.held = subject, passing, failing, held
        targets = failing.lock.target, passing.target
        self.channels = channels_of((each for target in targets for each in target.conda), targets[0].platform)
        self.builds: dict[str, list[CondaPackage]] = {}
        for build in self.channels.builds(subject)[subject]:
            is_regular = not getattr(parse_version(build.version), "is_prerelease", False) and not _is_variant(build)
            if is_regular or build.version in named:
                self.builds.setdefault(build.version, []).append(build)
        self.labels = list(self.builds)
        self._setups: dict[tuple[int, Attempt], Setup] = {}

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        if (position, attempt) not in self._setups:
            ends = (self.failing.lock, self.passing)[:: 1 if attempt == "kept" else -1]
            self._setups[position, attempt] = self._placed(position, *ends)
        return self._setups[position, attempt]

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """Another build of the same version, as a new Python needs, is no companion."""
        moves = (move for move in one.moves_to(other) if move.after and "=" not in move.after.version)
        return {move.name for move in moves} - {self.subject} - _PARTS_OF_PYTHON

    def swapped(self, position: int, other: Lock) -> Setup:
        return self._placed(position, other)

    def _placed(self, position: int, *locks: Lock) -> Setup:
        builds = self.builds[self.labels[position]]
        packages = placed(builds, [lock.target.conda for lock in locks], self.held, self.channels)
        target = locks[0].target.with_conda(packages)
        # Pip's packages may have wheels for only one of the two Pythons.
        lock = next((lock for lock in locks if lock.target.minor == target.minor), locks[0]).without(self.subject)
        return replace(self.failing, lock=replace(lock, target=target), subject=None)


def _is_variant(build: CondaPackage) -> bool:
    return build.name == PYTHON and any(word in build.build for word in ("pypy", "graalpy", "debug"))
