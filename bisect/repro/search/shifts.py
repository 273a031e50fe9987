"""How far a noisy number moved, from the differences within pairs of runs. Nothing is assumed of the noise's shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Shift:
    size: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0

    def is_within(self, bound: float) -> bool:
        return -bound <= self.low and self.high <= bound


def shift(differences: Sequence[float], risk: float) -> Shift:
    """The Hodges-Lehmann estimate, with Wilcoxon's exact interval, which misses the truth with at most this risk.

    With too few pairs for that risk, the interval is endless.
    """
    values = np.asarray(differences, dtype=np.float64)
    first, second = np.triu_indices(len(values))
    means = np.sort((values[first] + values[second]) / 2)
    beyond = _ranks_beyond(len(values), risk)
    if beyond < 0:
        return Shift(float(np.median(means)), -np.inf, np.inf)
    return Shift(float(np.median(means)), float(means[beyond]), float(means[-1 - beyond]))


@cache
def _ranks_beyond(pairs: int, risk: float) -> int:
    """The greatest signed-rank sum that chance alone stays at or under with half of this risk, or -1."""
    chances = np.zeros(pairs * (pairs + 1) // 2 + 1)
    chances[0] = 1.0
    for rank in range(1, pairs + 1):
        chances = (chances + np.concatenate([np.zeros(rank), chances[:-rank]])) / 2
    return int(np.searchsorted(chances.cumsum(), risk / 2, side="right")) - 1
