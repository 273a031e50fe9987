"""Searches one package's releases upwards from a lock that passes, with the trials of every earlier search."""

from dataclasses import replace

from repro.axes.axis import Setup
from repro.axes.releases import ReleaseAxis
from repro.chains.bump.suite import Suite
from repro.chains.releases import release_of
from repro.engine.context import Context
from repro.engine.findings import Ends, OnAxis
from repro.engine.search import search
from repro.engine.trials import Spot
from repro.envs.anchor import Attempt, Candidate
from repro.envs.lock import Lock
from repro.envs.locked_anchor import LockedAnchor
from repro.search.subsets import Changes

# The evidence against chance is on the bad side, where every later release that was tried adds to it.
_PASSES = 2


class _RisingAnchor(LockedAnchor):
    """A point keeps the passing lock's companions, and moves those that it must to the versions of its own time.

    Years lie between the two locks, and the newest NumPy does not load a pandas that was built before it.
    """

    def lock(self, candidate: Candidate | None = None, attempt: Attempt = "kept") -> Lock:
        assert self.base and self.passing and candidate
        if (candidate, attempt) not in self._locks:
            self._locks[candidate, attempt] = self.swapped(candidate, self.passing if attempt == "kept" else self.base)
        return self._locks[candidate, attempt]


class Rise(ReleaseAxis):
    """The releases between two locks. Its ends are those very locks, whose trials have run."""

    ends: dict[int, Setup]

    @classmethod
    def between(
        cls, name: str, passing: Lock, failing: Lock, suite: Suite, held: Changes = frozenset(), rises: bool = True
    ) -> "Rise | None":
        """None unless both have a release of the package, and the failing one the later.

        Unless it `rises`, a point has the failing lock's companions.
        """
        low, high = release_of(passing, name), release_of(failing, name)
        if not low or not high or low.version >= high.version:
            return None
        kind, device = _RisingAnchor if rises else LockedAnchor, suite.locks.locker.device
        anchor = kind(failing.target, (), name, device=device, base=failing, passing=passing, held=held)
        axis = cls(suite.scenario, anchor, [low, high])
        way = slice(axis.position(low), axis.position(high) + 1)
        axis.releases, axis.labels = axis.releases[way], axis.labels[way]
        ran = {trial.setup.lock.key: trial.setup for trial in reversed(suite.trials.finished())}
        sides = ((0, passing), (axis.top, failing))
        axis.ends = {position: ran.get(lock.key, Setup(suite.scenario, lock)) for position, lock in sides}
        return axis

    @property
    def top(self) -> int:
        return len(self.labels) - 1

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        end = self.ends.get(position)
        return end if end and attempt == "kept" else super().setup(position, attempt)


def first_bad(axis: Rise, bad: int, context: Context, confirms: bool = True) -> OnAxis:
    tried = frozenset(Spot(each.axis, each.subject, each.point) for each in context.trials.summaries())
    return search(axis, Ends(0, bad), replace(context, tried=tried, passes=_PASSES), confirms)
