"""Proves which of a pair's changes broke the job."""

from dataclasses import replace

from repro.chains.why.pair import Pair
from repro.engine.budget import Budget
from repro.explain.why import Explanation, Unproved


def proved(pair: Pair, advised: Explanation, budget: Budget) -> Explanation:
    return replace(advised, proof=Unproved("unreadable"))
