"""The failure that is hunted, and the verdict that a trial gets in its light."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from repro.runners.outcome import Outcome
from repro.scenario.model import Expect, Scenario
from repro.search.positions import Verdict
from repro.verdict.failure import PAYLOAD_FOLDER, Failure, failures_of, skip_reason
from repro.verdict.fingerprint import mentions, same_wording
from repro.verdict.trouble import NETWORK_ADVICE, wants_network


@dataclass(frozen=True)
class Reading:
    """What an outcome shows, before anything is hunted."""

    skip: str | None
    failures: tuple[Failure, ...]
    tests_passed: frozenset[str] = frozenset()
    outputs: Mapping[str, Any] | None = None
    """The samples that the check outputs_match compares."""
    needs_network: bool = False

    @classmethod
    def of(cls, outcome: Outcome, scenario: Scenario) -> "Reading":
        failures = failures_of(outcome, is_command=scenario.command is not None)
        skip = skip_reason(outcome)
        first = failures[0] if failures else None
        if (
            not skip
            and first
            and first.kind == "exception"
            and first.frames
            and PAYLOAD_FOLDER in first.frames[-1].file
        ):
            skip = f"the built-in workload does not run here ({first.summary})"
        return cls(
            skip,
            failures,
            frozenset(test for note in outcome.noted("tests_passed") for test in note["tests"]),
            next(iter(outcome.noted("outputs")), None),
            bool(failures) and all(wants_network(outcome, failure) for failure in failures),
        )


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str = ""
    failure: Failure | None = None
    """The hunted failure for a bad trial, and the other one for a skip that failed."""


@dataclass(frozen=True)
class Hunt:
    """With no failures and no expectation yet, every failure is hunted."""

    failures: tuple[Failure, ...] = ()
    expect: Expect | None = None
    reference: Mapping[str, Any] | None = None
    """The good end's outputs."""
    whole_suite: bool = False
    """Whether the hunted tests have proved to need the others."""

    @property
    def tests(self) -> tuple[str, ...]:
        """The only tests that need to run. Empty if the hunt is not for single tests alone."""
        tests = [failure.test or "" for failure in self.failures]
        return tuple(sorted(set(tests))) if not self.whole_suite and all("::" in test for test in tests) else ()

    @property
    def races(self) -> bool:
        """Whether the script, or one test, has been seen to fail in several ways."""
        return len({failure.test for failure in self.failures}) < len(self.failures)

    def judge(self, reading: Reading) -> Judgement:
        if reading.skip:
            return Judgement("skip", reading.skip)
        failures = self.failures_in(reading)
        if reading.needs_network and not self.expect:
            return Judgement("skip", f"{failures[0].summary}. {NETWORK_ADVICE}", failures[0])
        if hunted := next(filter(self._is_hunted, failures), None):
            return Judgement("bad", hunted.summary, hunted)
        if tests := {failure.test for failure in self.failures if failure.test}:
            if tests <= reading.tests_passed:
                return Judgement("good", "passed")
            other = next((failure for failure in failures if failure.test in tests), failures[0] if failures else None)
            return Judgement("skip", other.summary if other else "the hunted tests did not run", other)
        if failures:
            return Judgement("skip", failures[0].summary, failures[0])
        return Judgement("good", "passed") if not (reason := self._incomparable(reading)) else Judgement("skip", reason)

    def failures_in(self, reading: Reading) -> tuple[Failure, ...]:
        if reading.failures or self.reference is None or reading.outputs is None:
            return reading.failures
        from repro.verdict.outputs import divergence

        found = divergence(self.reference, reading.outputs)
        return (Failure("check", "outputs_match", found.message, (0,)),) if found and found.comparable else ()

    def learning(self, reading: Reading) -> "Hunt":
        """The hunt with every way in which this trial of the bad end failed."""
        if reading.skip or (reading.needs_network and not self.expect):
            return self
        shown = [failure for failure in self.failures_in(reading) if not self.expect or _meets(failure, self.expect)]
        new = [failure for failure in shown if not any(failure.same_as(known) for known in self.failures)]
        is_for_tests = any(failure.test for failure in self.failures)
        tests = {failure.test for failure in self.failures}
        return replace(self, failures=(*self.failures, *(f for f in new if not is_for_tests or f.test in tests)))

    def sparing(self, reading: Reading) -> "Hunt":
        """The hunt without the tests that do not pass at the good end either, unless that leaves none."""
        kept = tuple(failure for failure in self.failures if failure.test in reading.tests_passed)
        return replace(self, failures=kept) if kept else self

    def narrowed_to(self, failures: Sequence[Failure]) -> "Hunt":
        return replace(self, failures=tuple(failures))

    def _is_hunted(self, failure: Failure) -> bool:
        if any(failure.same_as(known) for known in self.failures):
            return True
        if any(known.test for known in self.failures):
            return False
        return _meets(failure, self.expect) if self.expect else not self.failures

    def _incomparable(self, reading: Reading) -> str | None:
        if self.reference is None:
            return None
        if reading.outputs is None:
            return "it gave no outputs to compare"
        from repro.verdict.outputs import divergence

        found = divergence(self.reference, reading.outputs)
        return found.message if found else None


def _meets(failure: Failure, expect: Expect) -> bool:
    if expect.kind and expect.kind != failure.kind and (expect.kind, failure.kind) != ("exception", "test"):
        return False
    for kind, message in ((failure.type, failure.message), *failure.wrappers):
        if expect.type and expect.type.rpartition(".")[2].lower() != kind.rpartition(".")[2].lower():
            continue
        whole = f"{failure.test or ''} {kind}: {message}"
        if not expect.message or mentions(whole, expect.message) or same_wording(message, expect.message):
            return True
    return False
