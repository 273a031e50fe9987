"""Finds the smallest sets of changes that fail, and the largest part that is free of them.

The caller has seen that no change passes and that all of them fail. It calls `next_step` with every verdict so far,
and tries the set that comes back, until that is an `Answer`.

`needs` says which changes cannot be made without which others, and no set that breaks it is asked for. The changes
are ordered so that every prefix keeps it, and the first prefix that fails ends in a suspect. If the suspect passes
alone, its partner is searched among the changes before it. A skip steers the search like a pass, but proves nothing.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

Changes = frozenset[str]
Needs = Mapping[str, Collection[str]]
Observations = Mapping[Changes, str]
"""The verdict on each set that was tried: `good`, `bad` or `skip`."""

_MOST_CHOICES = 4096


@dataclass(frozen=True)
class Cause:
    """A set that fails, from which nothing can be taken without losing the failure.

    Each entry of `blamed` and `unsure` is one change, or several that need each other.
    """

    applied: Changes
    """The set that was seen to fail, with all that its changes need."""
    blamed: tuple[Changes, ...]
    """`applied` was seen to pass without any one of these. Several fail only together."""
    unsure: tuple[Changes, ...] = ()
    """`applied` could not be tested without these."""


@dataclass(frozen=True)
class Try:
    applied: Changes
    suspects: Changes
    """The changes that the search is narrowing. It is empty while the rest is being checked."""
    causes: tuple[Cause, ...] = ()
    """What has been found so far."""


@dataclass(frozen=True)
class Answer:
    causes: tuple[Cause, ...]
    rest: Changes
    """The largest set that holds no cause."""
    rest_passes: bool
    """False if `rest` was a skip, so that it may hide further causes."""


def next_step(changes: Sequence[str], observed: Observations, needs: Needs | None = None) -> Try | Answer:
    """Searches until what is left of the changes no longer fails."""
    search = _Search(changes, observed, needs or {})
    causes: list[Cause] = []
    rest = frozenset(changes)
    try:
        while search.fails(rest, frozenset()):
            causes.append(search.cause_in(rest))
            rest = search.free_of(causes)
    except _Unknown as unknown:
        return Try(unknown.applied, unknown.suspects, tuple(causes))
    return Answer(tuple(causes), rest, search.verdicts[rest] == "good")


def first_cause(changes: Sequence[str], observed: Observations, needs: Needs | None = None) -> Try | Cause:
    """Like `next_step`, but stops at one cause. There must be at least one change."""
    try:
        return _Search(changes, observed, needs or {}).cause_in(frozenset(changes))
    except _Unknown as unknown:
        return Try(unknown.applied, unknown.suspects)


def smallest(changes: Sequence[str], observed: Observations, needs: Needs, stride: int) -> Try | Changes:
    """A set that fails, for where many changes may be needed. It takes them away from the end, `stride` at first.

    A change that is needed beside another costs one trial, where `first_cause` would halve anew. The empty set may
    fail too.
    """
    search = _Search(changes, observed, needs)
    search.verdicts = {**observed, search.all: "bad"}
    try:
        return search.thinned(max(stride, 1))
    except _Unknown as unknown:
        return Try(unknown.applied, unknown.suspects)


def with_needs(applied: Iterable[str], needs: Needs) -> Changes:
    """These changes and all that they need, however indirectly."""
    reached = set(applied)
    waiting = list(reached)
    while waiting:
        new = set(needs.get(waiting.pop(), ())) - reached
        reached |= new
        waiting += new
    return frozenset(reached)


class _Unknown(Exception):
    """Stops the replay at the first set that has no verdict yet."""

    def __init__(self, applied: Changes, suspects: Changes) -> None:
        self.applied = applied
        self.suspects = suspects


class _Search:
    def __init__(self, changes: Sequence[str], observed: Observations, needs: Needs) -> None:
        self.all = frozenset(changes)
        self.verdicts = {**observed, self.all: "bad", frozenset(): "good"}
        known = {change: self.all.intersection(needs.get(change, ())) for change in changes}
        reach = {change: with_needs([change], known) for change in changes}
        # A change reaches more than anything that it needs, unless the two need each other.
        self.units = {
            frozenset(other for other in reach[change] if change in reach[other]): reach[change]
            for change in sorted(changes, key=lambda change: len(reach[change]))
        }
        """Changes that move together, each with all that it needs, and after all that it needs."""

    def fails(self, applied: Changes, suspects: Changes) -> bool:
        if applied not in self.verdicts:
            raise _Unknown(applied, suspects)
        return self.verdicts[applied] == "bad"

    def cause_in(self, failing: Changes) -> Cause:
        kept: Changes = frozenset()
        left = [unit for unit in self.units if unit <= failing]
        while not self.fails(kept, kept):
            low, high = 0, len(left)
            while high - low > 1:
                middle = (low + high) // 2
                if self.fails(kept.union(*left[:middle]), kept.union(*left[low:high])):
                    high = middle
                else:
                    low = middle
            kept |= self.units[left[low]]
            left = [unit for unit in left[:low] if not unit <= kept]
        return self._trimmed(kept)

    def thinned(self, stride: int) -> Changes:
        """The stride doubles while changes can go. After a needed one, it is the gap that led up to that."""
        kept: Changes = frozenset()
        left = list(self.units)
        while left:
            low, high = -1, len(left)
            while high - low > 1:
                middle = max(high - stride, 0) if low < 0 else (low + high + 1) // 2
                if self.fails(kept.union(*left[:middle]), kept.union(*left[:high])):
                    high, stride = middle, stride * 2
                else:
                    low = middle
            if not high:
                break
            kept, stride = kept | self.units[left[low]], max(len(left) - high, 1)
            left = [unit for unit in left[:low] if not unit <= kept]
        return kept

    def _trimmed(self, failing: Changes) -> Cause:
        """A skip can make a bystander look needed, so each change that nothing needs is taken out once."""
        inside = [unit for unit in self.units if unit <= failing]
        free = [unit for unit in inside if not any(unit < self.units[other] for other in inside if other != unit)]
        for unit in reversed(free):
            if self.fails(failing - unit, failing):
                return self._trimmed(failing - unit)
        blamed = tuple(unit for unit in free if self.verdicts[failing - unit] == "good")
        return Cause(failing, blamed, tuple(unit for unit in free if unit not in blamed))

    def free_of(self, causes: Sequence[Cause]) -> Changes:
        """Holds back one part of each cause, with what needs it, and as few changes as possible."""
        options = [[self._needing(unit) for unit in cause.blamed or cause.unsure] for cause in causes]
        held: Changes = frozenset()
        if prod(map(len, options)) <= _MOST_CHOICES:
            return self.all - min((held.union(*choice) for choice in product(*options)), key=len)
        for choices in options:
            held = min((held | choice for choice in choices), key=len)
        return self.all - held

    def _needing(self, unit: Changes) -> Changes:
        return unit.union(*(other for other, reach in self.units.items() if unit <= reach))
