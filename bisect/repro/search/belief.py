"""What noisy trials say about where a change is.

Positions before the change fail at one unknown rate, and the rest at a higher one; or there is no change, and all fail
at the same rate. Both rates are summed out over a grid. Between two neighbouring tried positions every place for the
change explains the trials equally well, so the work grows with the positions tried, not with the length of the axis.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

_LOG_ODDS = np.arange(-6.0, 4.1, 0.4)
RATES: Floats = np.concatenate([[0.0], 1 / (1 + np.exp(-_LOG_ODDS)), [1.0]])
# The logarithm of zero is kept finite, so that a count of zero times it is zero.
_LOG_FAIL = np.log(np.maximum(RATES, 1e-30))
_LOG_PASS = np.log(np.maximum(1 - RATES, 1e-30))


@dataclass(frozen=True)
class Prior:
    """The weights of the rates, before any trial. All of them add up to one."""

    changed: Floats
    """By the good side's rate, then the bad side's."""
    unchanged: Floats
    """By the common rate."""


def _shape(low: float, high: float, never: float, always: float) -> Floats:
    """A beta distribution on the grid, with weights of their own for the rates 0 and 1."""
    inner = RATES[1:-1] ** low * (1 - RATES[1:-1]) ** high
    return np.concatenate([[never], inner / inner.sum() * (1 - never - always), [always]])


def _prior(good: Floats, bad: Floats, unchanged: float) -> Prior:
    # Rates that are almost equal count as equal: no number of trials that anyone can afford tells them apart.
    odds = (RATES + 1e-9) / (1 - RATES + 1e-9)
    apart = (odds[None, :] > 3 * odds[:, None]) & (RATES[None, :] - RATES[:, None] > 0.02)
    changed = np.outer(good, bad) * apart
    return Prior(changed / changed.sum() * (1 - unchanged), _shape(0.7, 0.7, 0.0, 0.05) * unchanged)


FAILURES = _prior(
    0.85 * _shape(1.0, 9.0, never=0.5, always=0.0) + 0.15 * _shape(1.5, 2.0, never=0.0, always=0.0),
    _shape(1.4, 1.8, never=0.0, always=0.4),
    unchanged=0.1,
)
"""For a failure: most good sides fail seldom or never, and many bad sides always do."""
CROSSINGS = _prior(
    _shape(0.7, 3.0, never=0.3, always=0.0) * (RATES < 0.45),
    _shape(3.0, 0.7, never=0.0, always=0.3) * (RATES > 0.55),
    unchanged=0.0,
)
"""For a noisy number that is known to cross its threshold: each side is mostly on its own side of it."""
CERTAIN = _prior((RATES == 0) * 1.0, (RATES == 1) * 1.0, unchanged=0.0)
"""For trials that never disagree. The most telling trial is then that of plain bisection."""


def _entropy(chance: Floats) -> Floats:
    chance = np.minimum(np.maximum(chance, 1e-15), 1 - 1e-15)
    return -(chance * np.log2(chance) + (1 - chance) * np.log2(1 - chance))


def _divergence(true: Floats, rival: Floats) -> Floats:
    true, rival = (np.minimum(np.maximum(chance, 1e-6), 1 - 1e-6) for chance in (true, rival))
    bits: Floats = true * np.log2(true / rival) + (1 - true) * np.log2((1 - true) / (1 - rival))
    return bits


def _scaled_likelihood(failures: Floats, passes: Floats) -> tuple[Floats, Floats]:
    """Each row's likelihood at every rate, divided by its greatest, and the logarithm of that."""
    logs = failures[:, None] * _LOG_FAIL + passes[:, None] * _LOG_PASS
    top = logs.max(axis=1)
    return np.exp(logs - top[:, None]), top


class Belief:
    """The posterior, given the failures and passes at `tried`: positions in order, with both ends among them."""

    def __init__(self, tried: Positions, failures: Floats, passes: Floats, prior: Prior) -> None:
        self.tried = tried
        failed, passed = failures.cumsum(), passes.cumsum()
        before, before_scale = _scaled_likelihood(failed, passed)
        after, after_scale = _scaled_likelihood(failed[-1] - failed, passed[-1] - passed)
        # Row i is the stretch that follows tried[i]. The last row, with nothing after it, is "no change".
        by_good = before * (after @ prior.changed.T) + 1e-300
        by_bad = after * (before @ prior.changed) + 1e-300
        by_good[-1] = by_bad[-1] = before[-1] * prior.unchanged + 1e-300
        evidence = by_good.sum(axis=1)
        logs = np.log(evidence) + before_scale + after_scale
        logs[:-1] += np.log((tried[1:] - tried[:-1]) / (tried[-1] - tried[0]))
        # On a long axis luck rarely singles out one place. On a short one it does, so "no change" weighs more there.
        logs[-1] += np.log(min(max(54 / (tried[-1] - tried[0]), 1), 9))
        if not prior.unchanged.any():
            logs[-1] = -np.inf
        weights = np.exp(logs - logs.max())
        self._weights: Floats = weights / weights.sum()
        self._good_rate: Floats = by_good @ RATES / evidence
        self._bad_rate: Floats = by_bad @ RATES / evidence

    @property
    def unchanged(self) -> float:
        """The chance that the ends do not differ."""
        return float(self._weights[-1])

    def reached(self, positions: Positions) -> Floats:
        """For each position, the chance that the change is at it or before it."""
        return self._sum_up_to(positions, self._weights)

    def forecast(self, positions: Positions) -> tuple[Floats, Floats]:
        """For each position, the chance that a trial fails, and the bits that it is expected to tell of the change."""
        chance = self._expected(positions, self._good_rate, self._bad_rate)
        lead = int(self._weights.argmax())
        share = self._weights[lead]
        if 0.5 < share < 1 - 1e-9 and (lead == len(self.tried) - 1 or self.tried[lead + 1] == self.tried[lead] + 1):
            # Once one answer leads, the quickest way to the end is the trial that best tells it from all the others.
            leader = np.where(positions > self.tried[lead], self._bad_rate[lead], self._good_rate[lead])
            return chance, _divergence(leader, (chance - share * leader) / (1 - share))
        noise = self._expected(positions, _entropy(self._good_rate), _entropy(self._bad_rate))
        return chance, np.maximum(_entropy(chance) - noise, 0.0)

    def _expected(self, positions: Positions, if_good: Floats, if_bad: Floats) -> Floats:
        return self._sum_up_to(positions, self._weights * (if_bad - if_good)) + float(self._weights @ if_good)

    def _sum_up_to(self, positions: Positions, by_stretch: Floats) -> Floats:
        sums: Floats = np.interp(positions, self.tried, np.concatenate([[0.0], by_stretch[:-1].cumsum()]))
        return sums
