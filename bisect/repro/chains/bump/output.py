"""Has a bump count a change in output as a failure, with the old state as the reference."""

from dataclasses import replace

from repro.chains.bump.suite import Suite
from repro.search.subsets import Changes


def watch_output(suite: Suite, applied: Changes) -> None:
    """Adds the difference that these changes make. Once its culprit is held back, the rest may show another."""
    compare, known = suite.scenario.compare, suite.baseline.differences
    if not compare or not applied or (known and (compare.expected or compare.actual or compare.line)):
        return
    from repro.engine.comparing.pairs import between

    found = between(suite.context(suite.baseline), suite.build(frozenset()), suite.build(applied)).comparison
    if found and found.hunted and not (known and found.hunted.weight == "repr"):
        suite.baseline = replace(suite.baseline, differences=(*known, found.hunted.difference))
