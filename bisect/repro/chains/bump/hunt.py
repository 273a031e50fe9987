"""Tells the failures that a bump brought from those that the old state has too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro.runners.outcome import Outcome
from repro.verdict.failure import Failure
from repro.verdict.hunt import Hunt, Judgement, Reading
from repro.verdict.tracebacks import Raised, exceptions_in, plain_text

_NOT_STARTED = ("exit status 126", "exit status 127")
_PYTEST_RAN_NOTHING = ("exit status 2", "exit status 3", "exit status 4", "exit status 5")


@dataclass(frozen=True)
class BumpHunt(Hunt):
    """A trial in which only those tests fail that were red already is good."""

    red: frozenset[str] = frozenset()
    """The tests, and the files of tests, that fail in the old state."""
    green: frozenset[str] = frozenset()

    @classmethod
    def after(cls, old: Reading) -> "BumpHunt":
        red = frozenset(failure.test for failure in old.failures if failure.test)
        return cls(reference=old.outputs, red=red, green=old.tests_passed - red)

    @property
    def tests(self) -> tuple[str, ...]:
        """A test that the old state skips may be missing from a trial, which pytest would call an error."""
        tests = super().tests
        return tests if self.green.issuperset(tests) else ()

    def new_in(self, reading: Reading) -> tuple[Failure, ...]:
        return tuple(failure for failure in self.failures_in(reading) if not self._was_red(failure.test))

    def judge(self, reading: Reading) -> Judgement:
        if reading.skip:
            return super().judge(reading)
        new = self.new_in(reading)
        lacking = {failure.test for failure in self.failures if failure.test} - self.green - reading.tests_passed
        hunted = {failure.test for failure in self.failures}
        if lacking and not any(failure.test is None or failure.test in hunted for failure in new):
            reading = replace(reading, tests_passed=reading.tests_passed | lacking)
        return super().judge(replace(reading, failures=new, needs_network=reading.needs_network and bool(new)))

    def learning(self, reading: Reading) -> Hunt:
        return super().learning(replace(reading, failures=self.new_in(reading)))

    def _was_red(self, test: str | None) -> bool:
        return test is not None and (test in self.red or test.partition("::")[0] in self.red)


def changed_while_red(old: Reading, new: Reading) -> list[tuple[Failure, Failure]]:
    """Tests that fail in both states with different exceptions. The old one may hide a failure that the bump brings."""
    before = {failure.test: failure for failure in reversed(old.failures) if failure.test}
    pairs = (
        (before.get(test) or before.get(test.partition("::")[0]), each) for each in new.failures if (test := each.test)
    )
    known = {(failure.test, failure.type) for failure in old.failures}
    return [(was, now) for was, now in pairs if was and (now.test, now.type) not in known]


def exceptions_only_in(new: Outcome, old: Outcome) -> list[str]:
    """For a test runner that is not read test by test, and whose one failure may stand for several."""

    def printed(outcome: Outcome) -> dict[str, Raised]:
        logs = (plain_text(text) for rank in outcome.ranks for text in (rank.stdout, rank.stderr))
        return {raised.type: raised for log in logs for raised in exceptions_in(log) if raised.frames}

    before = printed(old)
    return [f"{kind}: {raised.message[:200]}" for kind, raised in printed(new).items() if kind not in before]


def never_started(reading: Reading, command: Sequence[str]) -> bool:
    """Whether the failures show only that the work could not be done at all. That clears nobody."""
    if any("::" in test for test in reading.tests_passed):
        return False
    statuses = (*_NOT_STARTED, *(_PYTEST_RAN_NOTHING if any("pytest" in word for word in command) else ()))
    return reading.needs_network or all(
        failure.type in statuses or _is_of_setting_up(failure) for failure in reading.failures
    )


def _is_of_setting_up(failure: Failure) -> bool:
    is_of_collecting = failure.test is not None and "::" not in failure.test
    return is_of_collecting or failure.kind in ("hang", "memory") or "No module named" in failure.message
