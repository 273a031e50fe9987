"""The search for a failure that only sometimes happens. Position 0 is the good end and the last is the bad end."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from repro.search.belief import FAILURES, Belief, Floats, Positions, Prior

RAREST = 0.03
"""A bad end is run until a failure this frequent would have shown."""
# The posterior is honest on average over the prior, but a user has one pair of rates, and it may be a hard one.
# Dividing the odds by this keeps the stated confidence true at each; benchmarks/flaky_simulation.py checks that.
_CAUTION = 3.0
_SKIPS_IN_A_ROW = 8
_PROBES_OF_A_BROKEN_STRETCH = 16


@dataclass(frozen=True)
class Observation:
    position: int
    failed: bool | None
    """None for a skip."""
    seconds: float = 1.0
    """All that the trial took, the building of its environment included."""


@dataclass(frozen=True)
class Limits:
    """The search stops at the first of these that it reaches."""

    confidence: float = 0.95
    trials: int = 1000
    seconds: float = math.inf


@dataclass(frozen=True)
class Try:
    """Run these, side by side if there are several. A position may repeat."""

    positions: tuple[int, ...]
    likely: tuple[int, int]
    """The range so far: the change is after the first and no later than the second."""


@dataclass(frozen=True)
class Answer:
    kind: Literal["found", "hidden", "spent", "same", "never_failed", "untestable_end"]
    """`hidden` is a range that skips keep from narrowing, and `spent` the likely range when a budget ran out."""
    before: int
    after: int
    """The change is after `before` and no later than `after`."""
    confidence: float
    """In that range; for `same`, in there being no change."""


def step(
    size: int,
    observations: Sequence[Observation],
    limits: Limits,
    *,
    width: int = 1,
    closed: Collection[int] = (),
    prior: Prior = FAILURES,
) -> Try | Answer:
    """The next trials, at most `width` of them, or the answer. `closed` are known to be untestable."""
    tally = _Tally(size, observations)
    tally.given_up[list(closed)] = True
    last = size - 1
    if tally.given_up[0] or tally.given_up[last]:
        return Answer("untestable_end", 0, last, 0.0)
    width = min(width, limits.trials - len(observations)) if tally.seconds < limits.seconds else 0

    if prior.unchanged.any() and not tally.failures.any():
        # Until it has happened once, nothing says which failure is hunted, nor that there is one.
        wanted = runs_to_show(RAREST, limits.confidence) - int(tally.passes[last])
        if min(width, wanted) <= 0:
            return Answer("never_failed", 0, last, 0.0)
        return Try((last,) * min(width, wanted), (0, last))

    belief = tally.belief(prior)
    testable = tally.testable()
    reached = belief.reached(testable)
    gaps = reached[1:] - reached[:-1]
    best = int(gaps.argmax())
    before, after = int(testable[best]), int(testable[best + 1])
    unseen: list[int] = []
    # A run of failures at both ends is soon taken for no difference, so that answer needs more caution still.
    if (confidence := _stated(_stated(belief.unchanged))) >= limits.confidence:
        return Answer("same", 0, last, confidence)
    if (confidence := _stated(gaps[best])) >= limits.confidence:
        unseen = tally.unseen(before, after)
        if not unseen or width <= 0:
            kind: Literal["spent", "found", "hidden"] = "found" if after == before + 1 else "hidden"
            return Answer("spent" if unseen and kind == "found" else kind, before, after, confidence)
    low, high = _narrowest(reached, limits.confidence)
    likely = int(testable[low]), int(testable[high])
    if width <= 0:
        return Answer("spent", *likely, _stated(reached[high] - reached[low]))
    if prior.unchanged.any() and not tally.runs[0]:
        unseen = [0]
    return Try(tuple(unseen[:width]) or _picks(tally, belief, prior, testable, width), likely)


def runs_to_show(rate: float, confidence: float) -> int:
    """How many runs it takes for a failure of this rate to show with this confidence."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - rate))


def chances(size: int, observations: Sequence[Observation]) -> Floats:
    """For each position, the chance that the change is at it."""
    return np.diff(_Tally(size, observations).belief(FAILURES).reached(np.arange(size)), prepend=0.0)


def _stated(chance: float) -> float:
    return float(chance / (chance + _CAUTION * max(1 - chance, 0.0)))


def _narrowest(reached: Floats, confidence: float) -> tuple[int, int]:
    """The indexes of the shortest range that holds the change with this confidence, if there is a change."""
    wanted = reached[-1] * _CAUTION * confidence / (1 - confidence + _CAUTION * confidence)
    highs = np.searchsorted(reached, reached + wanted)
    lengths = np.where(highs < len(reached), highs - np.arange(len(reached)), len(reached))
    low = int(lengths.argmin())
    return low, min(max(int(highs[low]), low + 1), len(reached) - 1)


def _picks(tally: "_Tally", belief: Belief, prior: Prior, testable: Positions, width: int) -> tuple[int, ...]:
    """The trials that tell most per second. Each pick after the first supposes the likelier outcome of the others."""
    passing, failing, setup = tally.costs()
    works = tally.chance_of_a_verdict(testable)
    picks: list[int] = []
    while True:
        chance, bits = belief.forecast(testable)
        # An environment is built once and then serves many trials: the more, the less each of them tells.
        share = min(1.0, 0.6 * math.sqrt(bits.max()))
        seconds = passing + chance * (failing - passing) + (tally.runs[testable] == 0) * setup * share
        best = int((bits * works / seconds).argmax())
        picks.append(int(testable[best]))
        if len(picks) == width:
            return tuple(picks)
        tally.suppose(picks[-1], failed=bool(chance[best] > 0.5))
        belief = tally.belief(prior)


class _Tally:
    """The observations, counted by position."""

    def __init__(self, size: int, observations: Sequence[Observation]) -> None:
        self._at = np.array([seen.position for seen in observations], dtype=np.intp)
        self._outcome = np.array([2 if seen.failed is None else seen.failed for seen in observations], dtype=np.intp)
        self._took = np.array([seen.seconds for seen in observations], dtype=np.float64)
        counts = np.bincount(self._outcome * size + self._at, minlength=3 * size).reshape(3, size).astype(np.float64)
        self.passes, self.failures, self.skips = counts
        self.runs = counts.sum(axis=0)
        self.seconds = float(self._took.sum())
        self.given_up = (self.skips > 0) & (self.skips == self.runs)
        self.given_up[[0, -1]] = False
        for position in np.flatnonzero(self.skips >= _SKIPS_IN_A_ROW):
            self.given_up[position] = (self._outcome[self._at == position][-_SKIPS_IN_A_ROW:] == 2).all()

    def suppose(self, position: int, *, failed: bool) -> None:
        (self.failures if failed else self.passes)[position] += 1
        self.runs[position] += 1

    def belief(self, prior: Prior) -> Belief:
        tried = self._tried()
        return Belief(tried, self.failures[tried], self.passes[tried], prior)

    def _tried(self) -> Positions:
        tried = self.runs > 0
        tried[0] = tried[-1] = True
        return np.flatnonzero(tried)

    def testable(self) -> Positions:
        """All positions but those that skip, and those inside a stretch in which many were tried and all skipped."""
        testable = ~self.given_up
        if self.given_up.sum() >= _PROBES_OF_A_BROKEN_STRETCH:
            tried = self._tried()
            working = np.flatnonzero(testable[tried])
            for index in np.flatnonzero(np.diff(working) > _PROBES_OF_A_BROKEN_STRETCH):
                testable[tried[working[index] + 1] : tried[working[index + 1] - 1]] = False
        return np.flatnonzero(testable)

    def unseen(self, before: int, after: int) -> list[int]:
        """What has to run before this range is an answer: its sides, and a second time what skipped inside it."""
        sides = [side for side in (before, after) if self.runs[side] == self.skips[side]]
        inside = [position for position in range(before + 1, after) if self.runs[position] == 1]
        # So many skips in a row are no accident.
        return sides + (inside if len(inside) <= 3 else [])

    def chance_of_a_verdict(self, positions: Positions) -> Floats | float:
        """Skips come in stretches, so a position is likelier to skip the nearer it is to one that did."""
        if not self.skips.any():
            return 1.0
        tried = self._tried()
        chance: Floats = np.interp(positions, tried, 1 - self.skips[tried] / (self.runs[tried] + 0.05))
        return chance

    def costs(self) -> tuple[float, float, float]:
        """The seconds of a rerun that passes, of one that fails (a hang takes long), and of a new environment."""
        first = np.zeros(len(self._at), dtype=bool)
        first[np.unique(self._at, return_index=True)[1]] = True
        if first.all():
            return 1.0, 1.0, 0.0
        reruns = self._took[~first] + 1e-6
        usual = float(reruns.mean())
        outcomes = self._outcome[~first]
        by_outcome = (np.bincount(outcomes, reruns, 3) + usual) / (np.bincount(outcomes, minlength=3) + 1)
        setup = float((self._took[first] - by_outcome[self._outcome[first]]).mean())
        return float(by_outcome[0]), float(by_outcome[1]), max(setup, 0.0)
