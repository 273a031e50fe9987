"""A package's releases on the index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from repro.axes.axis import PackageAxis
from repro.envs import index
from repro.envs.anchor import Anchor, Candidate
from repro.envs.layers import layers_like
from repro.envs.releases import Release
from repro.scenario.model import Scenario
from repro.search.positions import Flip

if TYPE_CHECKING:
    from repro.axes.sources import Sources

_BUILD_SECONDS = 60
_BYTES_A_SECOND = 10 << 20
_QUICK_SECONDS = 5
# Of a major release, a minor one and a patch.
_PRIORS = (12, 4, 1)


class ReleaseAxis(PackageAxis):
    name = "release"

    def __init__(self, scenario: Scenario, anchor: Anchor, named: Sequence[Release] = ()) -> None:
        """Yanked releases and pre-releases are left out, unless they are among the `named`."""
        super().__init__(scenario, anchor)
        regular = [release for release in index.regular(index.releases(self.subject)) if not release.version.local]
        by_version = {
            release.version: release for release in (*(regular or index.regular(index.releases(self.subject))), *named)
        }
        self.releases = [by_version[version] for version in sorted(by_version)]
        self.labels = [str(release.version) for release in self.releases]

    def position(self, release: Release) -> int:
        return [each.version for each in self.releases].index(release.version)

    def candidate(self, position: int) -> Candidate:
        return Candidate.of(self.releases[position])

    def obstacle(self, position: int) -> str | None:
        return self.releases[position].obstacle(self.anchor.target)

    def prior(self, position: int) -> float:
        before, own = (self.releases[each].version for each in (position - 1, position))
        return _PRIORS[(before.major == own.major) + (before.release[:2] == own.release[:2])]

    def sources(self, flip: Flip) -> "Sources":
        from repro.axes.sources import Wheels

        return Wheels(
            self.subject, {at: self.releases[at] for at in (flip.before, *flip.candidates)}, self.anchor.target
        )

    def cost(self, position: int) -> float:
        wheels = self.releases[position].wheels(self.anchor.target)
        seconds = max(wheel.size or 0 for wheel in wheels) / _BYTES_A_SECOND if wheels else _BUILD_SECONDS
        if seconds < _QUICK_SECONDS or layers_like(self.subject, self.labels[position], self.anchor.target):
            return 0
        return _BUILD_SECONDS * (1 if wheels else 5)
