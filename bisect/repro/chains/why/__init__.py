"""Below a final pair: the advice that costs no trial, and the proof of the change that broke the job."""

from repro.chains.why.advising import advise
from repro.chains.why.pair import Pair
from repro.engine.budget import Budget
from repro.explain.why import Explanation

__all__ = ["Budget", "Pair", "advise", "explain"]


def explain(pair: Pair, budget: Budget | None) -> Explanation:
    """With no budget, only the advice."""
    if budget is None:
        return advise(pair)
    from repro.chains.why.proving import proved

    return proved(pair, advise(pair), budget)
