"""Searches one package's releases upwards from a lock that passes, with the trials of every earlier search."""

from collections.abc import Collection
from dataclasses import replace

from repro.axes.axis import Setup
from repro.axes.releases import ReleaseAxis
from repro.chains.bump.suite import Suite
from repro.chains.releases import release_of
from repro.engine.context import Context
from repro.engine.findings import Ends, OnAxis
from repro.engine.search import search
from repro.engine.trials import Spot
from repro.envs import index
from repro.envs.agreement import from_conda, needs_between
from repro.envs.anchor import Attempt, Candidate
from repro.envs.lock import Lock
from repro.envs.locked_anchor import LockedAnchor
from repro.envs.resolver import Resolution, preferences, resolve
from repro.search.subsets import Changes, with_needs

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
    lifts: dict[int, LockedAnchor]
    """From each of these positions on, the points have other companions."""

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
        between = [each for each in index.releases(name) if low.version < each.version < high.version]
        # Some packages publish nothing but pre-releases.
        is_usual = low.version.is_prerelease and high.version.is_prerelease and not index.regular(between)
        axis = cls(suite.scenario, anchor, [low, *(each for each in between if is_usual and not each.yanked), high])
        axis.lifts = {}
        way = slice(axis.position(low), axis.position(high) + 1)
        axis.releases, axis.labels = axis.releases[way], axis.labels[way]
        ran = {trial.setup.lock.key: trial.setup for trial in reversed(suite.trials.finished())}
        sides = ((0, passing), (axis.top, failing))
        axis.ends = {position: ran.get(lock.key, Setup(suite.scenario, lock)) for position, lock in sides}
        return axis

    @property
    def top(self) -> int:
        return len(self.labels) - 1

    def lift(self, position: int, lock: Lock) -> None:
        assert isinstance(self.anchor, LockedAnchor)
        self.lifts[position] = replace(self.anchor, passing=lock)

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        if attempt == "kept" and position in self.ends:
            return self.ends[position]
        if attempt == "kept" and (lifted := [at for at in self.lifts if at <= position]):
            return Setup(self.scenario, self.lifts[max(lifted)].lock(self.candidate(position)), self.subject)
        return super().setup(position, attempt)


def lifted(lock: Lock, names: Collection[str], subject: str, newest: Lock) -> Lock:
    """With these packages as far towards the newest lock as the subject's release allows. Raises Untestable."""
    fixed = [pin for pin in lock.pins if pin.tree or pin.url or pin.index]
    plain = lock.without(*(pin.name for pin in fixed))
    free = with_needs(names, needs_between(lock, newest)) - {subject}
    asked = tuple(f"{pin.name}=={pin.release}" if pin.name == subject else pin.name for pin in plain.pins)
    limits = tuple(f"{pin.name}<={pin.release}" for pin in newest.pins if pin.name in free and not pin.url)
    provided = (*(pin.name for pin in fixed), *sorted(from_conda(lock.target).keys() - {p.name for p in lock.pins}))
    found = resolve(Resolution(lock.target, asked, None, preferences(plain.without(*free)), limits, provided))
    same = (pin for pin in plain.pins if (new := found.get(pin.name)) and new.release == pin.release)
    return replace(found, base=lock.base).with_pins(*same, *fixed)


def first_bad(axis: Rise, bad: int, context: Context, confirms: bool = True, good: int = 0) -> OnAxis:
    tried = frozenset(Spot(each.axis, each.subject, each.point) for each in context.trials.summaries())
    return search(axis, Ends(good, bad), replace(context, tried=tried, passes=_PASSES, may_turn_flaky=False), confirms)
