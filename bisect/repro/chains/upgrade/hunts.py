"""The oracle of an upgrade, whose every trial runs all the tests and so serves every test's search."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from repro.chains.bump.oracle import BumpOracle, covered_by
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement, Oracle, Reading


@dataclass(frozen=True)
class Hunt(BumpOracle):
    """A hunted test is bad whatever its exception. A release at which it cannot even start says nothing about it."""

    is_exact: bool = False
    """Whether only the very failures count. Half an upgrade often fails in ways that the whole does not."""

    @classmethod
    def for_(cls, failures: Sequence[Failure], baseline: BumpOracle, is_exact: bool = False) -> Self:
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
            return tuple(among(shown, self.failures))
        return tuple(failure for failure in shown if not self.hunted or failure.test in self.hunted)

    def _is_hunted(self, failure: Failure) -> bool:
        """A script is one test."""
        return not (self.green or self.is_exact) or super()._is_hunted(failure)


@dataclass(frozen=True)
class Onset(Hunt):
    """Where these very failures begin, in tests that an earlier release has broken in another way."""

    def judge(self, reading: Reading) -> Judgement:
        if reading.skip:
            return Judgement("skip", reading.skip)
        own = self.own_in(reading)
        return Judgement("bad", own[0].summary, own[0]) if own else Judgement("good", "not this failure")

    def own_in(self, reading: Reading) -> tuple[Failure, ...]:
        return tuple(among(reading.failures, self.failures))

    def learning(self, reading: Reading) -> Oracle:
        return self

    def sparing(self, reading: Reading) -> Oracle:
        return self


def among(failures: Iterable[Failure], others: Collection[Failure]) -> list[Failure]:
    """Those that the others have too: in the same test, at the same lines, and of the same kind."""
    return [failure for failure in failures if any(map(failure.resembles, others))]


def apart_from(baseline: BumpOracle, failures: Collection[Failure]) -> BumpOracle:
    """The baseline with the tests of these failures set aside."""
    tests = {failure.test for failure in failures if failure.test}
    covered = frozenset().union(*(covered_by(failure, baseline.green) for failure in failures if failure.test))
    return replace(baseline, red=baseline.red | tests, green=baseline.green - covered)
