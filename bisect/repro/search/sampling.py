"""How a number is read and compared: once where it is steady, and in pairs of runs where it is noisy.

Each routine is a generator. It yields the position to run next and is sent the reading, so the readings so far decide
all that it does, and feeding them in again resumes it.
"""

import math
import random
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from repro.search.flaky import Limits
from repro.search.shifts import Shift, shift

LOOKS = (8, 12, 18, 27, 40, 60, 90, 135)
"""The counts of pairs at which a comparison may stop. They share its risk, so that stopping early costs no honesty."""
_SKIPS_IN_A_ROW = 3


@dataclass(frozen=True)
class Reading:
    value: float | None
    """None for a skip."""
    seconds: float = 1.0


_Result = TypeVar("_Result")
Runs = Generator[int, Reading, _Result]


class Spent(Exception):
    """A budget has run out."""


class Unreadable(Exception):
    """A position that the search cannot do without gives no number."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


class Sampler:
    """All the readings of one search."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.values: dict[int, list[float]] = defaultdict(list)
        self.trials = 0
        self.seconds = 0.0
        self.by_ratio = False
        """Whether levels are logarithms. A busy machine multiplies a time, and does not add to it."""
        # The order within a pair is shuffled, so that neither a drift nor a load that comes in beats favours a side.
        self._dice = random.Random(0)

    def level(self, value: float) -> float:
        return math.log(max(value, 1e-300)) if self.by_ratio else value

    def value(self, level: float) -> float:
        return math.exp(min(level, 700)) if self.by_ratio else level

    def usual(self, position: int) -> float:
        return self.level(median(self.values[position]))

    def read(self, position: int) -> Runs[float | None]:
        if self.trials >= self.limits.trials or self.seconds >= self.limits.seconds:
            raise Spent
        reading = yield position
        self.trials += 1
        self.seconds += reading.seconds
        if reading.value is None or not math.isfinite(reading.value):
            return None
        self.values[position].append(reading.value)
        return reading.value

    def insist(self, position: int) -> Runs[float]:
        for _ in range(_SKIPS_IN_A_ROW):
            if (value := (yield from self.read(position))) is not None:
                return value
        raise Unreadable(position)

    def pair(self, reference: int, position: int) -> Runs[float | None]:
        """How far the position's level lies above the reference's, from two runs in a row. None if it skips."""
        # The first run of an environment also builds it and fills its caches, so it is not timed against anything.
        if not self.values[position] and (yield from self.read(position)) is None:
            return None
        if self._dice.random() < 0.5:
            base = yield from self.insist(reference)
            value = yield from self.read(position)
        else:
            value = yield from self.read(position)
            base = yield from self.insist(reference)
        return None if value is None else self.level(value) - self.level(base)

    def compare(self, before: int, after: int, negligible: float, *, most: int = 60) -> Runs[Shift]:
        """Runs fresh pairs until the shift is clear, or clearly negligible, or `most` pairs have run."""
        differences: list[float] = []
        skips = 0
        for look in LOOKS:
            while len(differences) < look:
                difference = yield from self.pair(before, after)
                skips = skips + 1 if difference is None else 0
                if skips == _SKIPS_IN_A_ROW:
                    raise Unreadable(after)
                if difference is not None:
                    differences.append(difference)
            found = shift(differences, (1 - self.limits.confidence) / len(LOOKS))
            if found.is_clear or found.is_within(negligible) or look >= most:
                break
        return found
