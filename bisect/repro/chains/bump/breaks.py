"""Finds, for each test that a package turns red, the release at which it does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro.chains.bump.oracle import BumpOracle, covered_by
from repro.chains.bump.suite import Suite
from repro.engine.findings import Boundary, Ends, Narrowed
from repro.engine.search import search
from repro.engine.trials import Spot
from repro.verdict.failure import Failure

_MOST = 12


@dataclass(frozen=True)
class Break:
    found: Narrowed
    failures: tuple[Failure, ...]
    """As the first bad release shows them."""
    tests: frozenset[str]

    @classmethod
    def of(cls, found: Narrowed) -> "Break":
        hunt = BumpOracle.of(found.context)
        failures = hunt.shown_in(found.bad.reading) if found.bad else hunt.failures
        return cls(found, failures, frozenset().union(*(covered_by(failure, hunt.hunted) for failure in failures)))

    @property
    def sides(self) -> tuple[int, int]:
        """The passing position and the failing one."""
        return self.found.ends.sides(self.found.flip)


def breaks_around(found: Narrowed, suite: Suite, into: list[Break]) -> None:
    """Keeps them in `into`, from the good end to the bad one, as each is found."""
    into.append(first := Break.of(found))
    for earlier in _earlier(first, suite):
        into.insert(0, earlier)
    into.extend(_later(first, suite))


def _earlier(first: Break, suite: Suite) -> Iterator[Break]:
    """Runs the whole command on the last good release, and searches on below it for as long as that fails."""
    for _ in range(_MOST):
        found = first.found
        if not isinstance(found, Boundary) or first.sides[0] == found.ends.good:
            return
        reading = found.good.reading
        if found.good.job and found.good.job.tests:
            spot = Spot("release", found.subject, f"{found.axis.labels[first.sides[0]]} with every test")
            reading = suite.run_whole(found.good.setup, spot).reading
        if suite.baseline.judge(reading).verdict != "bad":
            return
        hunt = replace(suite.hunt_for(suite.baseline.new_in(reading)), stops_count=True)
        below = search(found.axis, Ends(found.ends.good, first.sides[0]), suite.context(hunt))
        if not isinstance(below, Narrowed):
            return
        yield (first := Break.of(below))


def _later(last: Break, suite: Suite) -> Iterator[Break]:
    """Of the hunted tests that still pass at its first bad release."""
    for _ in range(_MOST):
        found, hunt = last.found, BumpOracle.of(last.found.context)
        left: Sequence[Failure] = [each for each in hunt.failures if each.test and each.test not in last.tests]
        if not left or not isinstance(found, Boundary) or last.sides[1] == found.ends.bad:
            return
        hunt = replace(suite.hunt_for(left, hunt.whole_suite), stops_count=True)
        above = search(found.axis, Ends(last.sides[1], found.ends.bad), suite.context(hunt))
        if not isinstance(above, Narrowed):
            return
        yield (last := Break.of(above))
