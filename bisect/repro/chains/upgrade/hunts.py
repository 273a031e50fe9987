"""The oracle of an upgrade, whose every trial runs all the tests and so serves every test's search."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from repro.chains.bump.oracle import BumpOracle, covered_by
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement, Reading


@dataclass(frozen=True)
class Hunt(BumpOracle):
    """A hunted test is bad whatever its exception. A release at which it cannot even start says nothing about it."""

    is_exact: bool = False
    """Whether only the very failures count. Half an upgrade often fails in ways that the whole does not."""

    @classmethod
    def for_(cls, failures: Sequence[Failure], baseline: BumpOracle, is_exact: bool = False) -> "Hunt":
        return cls(
            tuple(failures), None, baseline.reference, whole_suite=True, red=baseline.red, green=baseline.green,
            stops_count=not is_exact, is_exact=is_exact,
        )  # fmt: skip

    def judge(self, reading: Reading) -> Judgement:
        judgement = super().judge(reading)
        if judgement.verdict != "bad" or not self.hunted:
            return judgement
        own = self.own_in(reading)
        return Judgement("bad", own[0].summary, own[0]) if own else replace(judgement, verdict="skip")

    def own_in(self, reading: Reading) -> tuple[Failure, ...]:
        shown = self.shown_in(reading)
        if self.is_exact:
            return tuple(failure for failure in shown if any(map(failure.resembles, self.failures)))
        return tuple(failure for failure in shown if not self.hunted or failure.test in self.hunted)

    def _is_hunted(self, failure: Failure) -> bool:
        """A script is one test."""
        return not (self.green or self.is_exact) or super()._is_hunted(failure)


def apart_from(baseline: BumpOracle, failures: Collection[Failure]) -> BumpOracle:
    """The baseline with the tests of these failures set aside."""
    tests = {failure.test for failure in failures if failure.test}
    covered = frozenset().union(*(covered_by(failure, baseline.green) for failure in failures if failure.test))
    return replace(baseline, red=baseline.red | tests, green=baseline.green - covered)
