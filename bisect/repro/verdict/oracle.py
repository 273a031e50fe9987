"""The failure that is hunted, and the verdict that a trial gets in its light."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from repro.runners.outcome import Outcome
from repro.scenario.model import Expect, Scenario
from repro.search.positions import Verdict
from repro.verdict.failure import Failure, failures_of, skip_reason
from repro.verdict.places import PAYLOAD_FOLDER
from repro.verdict.tests import NotRun, other_environment, passed_tests, tests_not_run
from repro.verdict.trouble import NETWORK_ADVICE, unfit_machine, wants_network
from repro.verdict.wording import mentions, same_wording

if TYPE_CHECKING:
    from repro.payload.showing.difference import Difference
    from repro.payload.showing.items import Shown


@dataclass(frozen=True)
class Reading:
    """What an outcome shows, before anything is hunted."""

    skip: str | None
    failures: tuple[Failure, ...]
    tests_passed: frozenset[str] = frozenset()
    outputs: Mapping[str, Any] | None = None
    """The samples that the check outputs_match compares."""
    needs_network: bool = False
    """Whether every failure is for want of a network."""
    wanting_network: tuple[Failure, ...] = ()
    tests_not_run: tuple[NotRun, ...] = ()
    """Without those that a trial left out because they are not hunted."""
    tests_ran_in: str | None = None
    """The environment that ran the tests, where that was not the trial's, as with tox or hatch."""
    shown: "Shown | None" = None
    """What it printed, where the scenario compares that."""

    @classmethod
    def of(cls, outcome: Outcome, scenario: Scenario) -> "Reading":
        failures = failures_of(outcome, is_command=scenario.command is not None)
        wanting_network = tuple(failure for failure in failures if wants_network(outcome, failure))
        return cls(
            skip_reason(outcome) or unfit_machine(outcome, failures, scenario) or _fault_of_the_payload(failures),
            failures,
            passed_tests(outcome),
            next(iter(outcome.noted("outputs")), None),
            bool(failures) and wanting_network == failures,
            wanting_network,
            tests_not_run(outcome),
            other_environment(outcome),
        )

    def passed(self, test: str) -> bool:
        """A test that passed as a whole has passed each subtest, whatever they were called in this run."""
        return test in self.tests_passed or (test.endswith(")") and test.partition(" (")[0] in self.tests_passed)


def _fault_of_the_payload(failures: Sequence[Failure]) -> str | None:
    for failure in failures:
        if failure.kind == "exception" and failure.frames and PAYLOAD_FOLDER in failure.frames[-1].file:
            return f"the built-in workload does not run here ({failure.summary})"
    return None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str = ""
    failure: Failure | None = None
    """The hunted failure for a bad trial, and the other one for a skip that failed."""


@dataclass(frozen=True)
class Oracle:
    """With no failures and no expectation yet, every failure is hunted."""

    failures: tuple[Failure, ...] = ()
    expect: Expect | None = None
    reference: Mapping[str, Any] | None = None
    """The good end's outputs."""
    whole_suite: bool = False
    """Whether the hunted tests have proved to need the others."""
    numbers_count: bool = True
    """False where the axis itself changes the numbers in a message, as a setting does."""
    differences: "tuple[Difference, ...]" = ()
    """The changes in output that count as failures, until one has been learned."""

    @property
    def tests(self) -> tuple[str, ...]:
        """The only tests that need to run. Empty if the hunt is not for single tests alone."""
        tests = [failure.test or "" for failure in self.failures]
        return tuple(sorted(set(tests))) if not self.whole_suite and all("::" in test for test in tests) else ()

    @property
    def hunts_output(self) -> bool:
        """Then a repeat that shows something else is noise, and not another way to fail."""
        return any(failure.kind == "output" for failure in self.failures)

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
            hunted = next((hunted.knowing(known) for known in self.failures if hunted.same_as(known)), hunted)
            return Judgement("bad", hunted.summary, hunted)
        if tests := {failure.test for failure in self.failures if failure.test}:
            if all(map(reading.passed, tests)):
                return Judgement("good", "passed")
            other = next((failure for failure in failures if failure.test in tests), failures[0] if failures else None)
            return Judgement("skip", other.summary if other else "the hunted tests did not run", other)
        if failures:
            return Judgement("skip", failures[0].summary, failures[0])
        return Judgement("good", "passed") if not (reason := self._incomparable(reading)) else Judgement("skip", reason)

    def failures_in(self, reading: Reading) -> tuple[Failure, ...]:
        if reading.shown and not any(failure.kind == "output" for failure in reading.failures):
            from repro.verdict.showing.failures import difference_in, failures_by_output

            learned = [difference_in(failure.difference) for failure in self.failures if failure.difference]
            if watched := learned if self.failures else self.differences:
                return failures_by_output(watched, reading.shown, reading.failures)
        if reading.failures or self.reference is None or reading.outputs is None:
            return reading.failures
        from repro.verdict.outputs import divergence

        found = divergence(self.reference, reading.outputs)
        return (Failure("check", "outputs_match", found.message, (0,)),) if found and found.comparable else ()

    def learning(self, reading: Reading) -> "Oracle":
        """The hunt with every way in which this trial of the bad end failed, and with what it shows to vary."""
        if reading.skip or (reading.needs_network and not self.expect) or self.hunts_output:
            return self
        known, tests = list(self.failures), {failure.test for failure in self.failures}
        failures = self.failures_in(reading)
        for failure in [each for each in failures if each.kind == "output"] or failures:
            if (not self.expect or _meets(failure, self.expect)) and (not any(tests) or failure.test in tests):
                known = _having_seen(known, failure)
        return replace(self, failures=tuple(known))

    def resembles(self, reading: Reading) -> bool:
        """Whether it fails at a hunted place with the hunted kind, so that what differs may prove to be chance."""
        failures = () if reading.skip else self.failures_in(reading)
        return any(failure.resembles(known) for failure in failures for known in self.failures)

    def sparing(self, reading: Reading) -> "Oracle":
        """The hunt without the tests that do not pass at the good end either, unless that leaves none."""
        kept = tuple(failure for failure in self.failures if failure.test and reading.passed(failure.test))
        return replace(self, failures=kept) if kept else self

    def narrowed_to(self, failures: Sequence[Failure]) -> "Oracle":
        return replace(self, failures=tuple(failures))

    def _is_hunted(self, failure: Failure) -> bool:
        if any(self._is_same(failure, known) for known in self.failures):
            return True
        if not self.expect:
            return not self.failures
        is_anywhere = all(known.has_no_place and not known.test for known in self.failures)
        return _meets(failure, self.expect) and (
            is_anywhere or any(_is_beside(failure, each) for each in self.failures)
        )

    def _is_same(self, failure: Failure, known: Failure) -> bool:
        if failure.same_as(known):
            return True
        is_alike = not self.numbers_count and failure.kind != "hang" and failure.resembles(known)
        return is_alike and same_wording(failure.message, known.message)

    def _incomparable(self, reading: Reading) -> str | None:
        if self.reference is None:
            return None
        if reading.outputs is None:
            return "it gave no outputs to compare"
        from repro.verdict.outputs import divergence

        found = divergence(self.reference, reading.outputs)
        return found.message if found else None


def _having_seen(known: list[Failure], failure: Failure) -> list[Failure]:
    """A repeat is a known failure, or shows what varies in one, or is another way to fail."""
    if any(map(failure.same_as, known)):
        return known
    for position, each in enumerate(known):
        if wider := each.learning(failure):
            return [*known[:position], wider, *known[position + 1 :]]
    return [*known, failure]


def _is_beside(failure: Failure, known: Failure) -> bool:
    """An `expect` says what the message must hold. The failure that it picked says where."""
    return failure.same_as(known) if failure.kind == "hang" else failure.is_at_the_place_of(known)


def _meets(failure: Failure, expect: Expect) -> bool:
    return any(_is_described_by(reading, expect) for reading in failure.readings)


def _is_described_by(failure: Failure, expect: Expect) -> bool:
    if expect.kind and expect.kind != failure.kind and (expect.kind, failure.kind) != ("exception", "test"):
        return False
    for kind, message in ((failure.type, failure.message), *failure.wrappers):
        if expect.type and expect.type.rpartition(".")[2].lower() != kind.rpartition(".")[2].lower():
            continue
        whole = f"{failure.test or ''} {kind}: {message}"
        if not expect.message or mentions(whole, expect.message) or same_wording(message, expect.message):
            return True
    return False
