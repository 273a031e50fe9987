"""Looks below each break of a bump."""

from collections.abc import Iterable

from repro.chains.why import Budget, Pair, explain
from repro.engine.findings import Finding
from repro.explain.why import Explanation

_MOST = 12


def explained(findings: Iterable[Finding], budget: Budget | None) -> tuple[Explanation, ...]:
    """Each proof has the whole budget. Without one there is only advice."""
    pairs = list(filter(None, map(Pair.of, findings)))
    return tuple(explain(pair, budget) for pair in pairs[:_MOST])
