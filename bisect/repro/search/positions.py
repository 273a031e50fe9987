"""Bisection over positions, older first, for a failure that always happens.

The search knows two ends with different verdicts, and closes in on the first flip between them. It knows nothing of
what a position stands for, and keeps no state: the verdicts so far decide the next step.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

Verdict = Literal["good", "bad", "skip"]
Verdicts = Mapping[int, Verdict]
Cost = Callable[[int], float]

# Skips come in runs. After this many, what lies between two of them is taken to be more of the same.
MOST_SKIPS = 32
_BETWEEN_SKIPS = 0.25
_PROBES_AFTER_A_WALK = 8


@dataclass(frozen=True)
class Flip:
    """Two tested positions with different verdicts, and no good or bad one between them."""

    before: int
    after: int

    @property
    def candidates(self) -> range:
        """The positions that may have made the change."""
        return range(self.before + 1, self.after + 1)

    @property
    def is_exact(self) -> bool:
        return len(self.candidates) == 1


@dataclass(frozen=True)
class Change:
    """How a number moves from one position to a later one."""

    before: int
    after: int
    old: float
    new: float
    low: float
    high: float
    """`new` lies between these. For a steady number they come from the spread of its repeats."""


@dataclass(frozen=True)
class Steering:
    weights: Mapping[int, float]
    """How likely each position is to have made the change. Every candidate has some."""
    trials: int
    """The flip must be found with so many more, however the weights mislead."""


def trials_allowed(candidates: int) -> int:
    """Two more than halving needs when it is lucky."""
    return candidates.bit_length() + 1


def flips(verdicts: Verdicts, low: int, high: int) -> list[Flip]:
    tested = sorted(position for position, verdict in verdicts.items() if low <= position <= high and verdict != "skip")
    return [Flip(before, after) for before, after in pairwise(tested) if verdicts[before] != verdicts[after]]


def next_position(
    verdicts: Verdicts,
    low: int,
    high: int,
    closed: Collection[int] = (),
    running: Collection[int] = (),
    cost: Cost | None = None,
    most_skips: int = MOST_SKIPS,
    steering: Steering | None = None,
) -> int | None:
    """The position to try next, or None if nothing more would narrow the first flip.

    `closed` are known to be untestable. With trials `running`, the answer is the best one to run beside them.
    """
    flip = flips(verdicts, low, high)[0]
    skips = sum(verdicts.get(position) == "skip" and position not in closed for position in flip.candidates)
    gaps = _gaps(verdicts, flip.before, flip.after, closed, running)
    if steering and gaps and not skips and not any(position in flip.candidates for position in running):
        return _splitting_the_weight(flip, gaps[0][0], steering, cost)
    best: tuple[float, list[int]] = (0, [])
    for gap, between_skips in gaps:
        weight = len(gap) * (_BETWEEN_SKIPS * (skips < most_skips) if between_skips else 1)
        best = max(best, (weight, gap), key=lambda pair: pair[0])
    return _near_the_middle(best[1], cost) if best[1] else None


def next_in_walk(verdicts: Verdicts, start: int, end: int, closed: Collection[int] = ()) -> int | None:
    """Walks from `start` towards `end` in doubling steps. None once a good position is known, or there is none."""
    direction = 1 if end > start else -1
    way = [position for position in range(start + direction, end + direction, direction) if position not in closed]
    if start == end or not way or any(verdicts.get(position) == "good" for position in way):
        return None
    steps = [way[min(2**power, len(way)) - 1] for power in range(len(way).bit_length() + 1)]
    if (untried := next((position for position in steps if position not in verdicts), None)) is not None:
        return untried
    # The far positions may all be skips, with the good ones hidden between them and the last failure.
    failing = [index for index, position in enumerate(way) if verdicts.get(position) == "bad"]
    beyond = way[failing[-1] + 1 if failing else 0 :]
    if not beyond or sum(position in verdicts for position in way) >= len(set(steps)) + _PROBES_AFTER_A_WALK:
        return None
    gaps = [gap for gap, _ in _gaps(verdicts, min(beyond) - 1, max(beyond) + 1, closed, ())][::direction]
    return _near_the_middle(gaps[0], None) if gaps else None


def _gaps(
    verdicts: Verdicts, before: int, after: int, closed: Collection[int], running: Collection[int]
) -> list[tuple[list[int], bool]]:
    """Each run of untried positions, and whether it has a skip on both sides."""
    gaps: list[tuple[list[int], bool]] = []
    gap: list[int] = []
    after_skip = False
    for position in range(before + 1, after + 1):
        if position in closed and position != after:
            continue
        if position in verdicts or position in running or position == after:
            is_skip = verdicts.get(position) == "skip"
            if gap:
                gaps.append((gap, after_skip and is_skip))
            gap, after_skip = [], is_skip
        else:
            gap.append(position)
    return gaps


def _splitting_the_weight(flip: Flip, gap: list[int], steering: Steering, cost: Cost | None) -> int:
    """Among the positions after which halving could still finish in time, whichever way their trial goes."""
    most = 1 << max(steering.trials - 1, 0)
    allowed = gap[max(len(gap) - most, 0) : most]
    if not allowed:
        return _near_the_middle(gap, cost)
    sums = dict(zip(flip.candidates, accumulate(map(steering.weights.__getitem__, flip.candidates)), strict=True))
    off = {position: abs(sums[position] / sums[flip.after] - 0.5) for position in allowed}
    nearest = sorted(allowed, key=lambda position: (round(off[position], 9), -position))
    near = [position for position in nearest[:20] if off[position] <= 1 / 6]
    return min(near, key=cost) if cost and near else nearest[0]


def _near_the_middle(gap: list[int], cost: Cost | None) -> int:
    """Anywhere in the middle third splits almost as well, so the cheapest position there is taken."""
    middle, reach = (len(gap) - 1) / 2, min(len(gap) / 6 + 0.5, 10) if cost else 0.5
    near = [index for index in range(len(gap)) if abs(index - middle) <= reach]
    return gap[min(near, key=lambda index: (cost(gap[index]) if cost else 0, abs(index - middle), -index))]
