"""Tells the failures that a bump brought from those that the old state has too."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from repro.engine.context import Context
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement, Oracle, Reading

_LOST = "lost"
_PYTEST_FOUND_NOTHING = "exit status 5"


@dataclass(frozen=True)
class BumpOracle(Oracle):
    """A test that passed in the old state is bad once it does not, whatever stops it. One that was red is ignored."""

    red: frozenset[str] = frozenset()
    """The tests, and the files of tests, that fail in the old state."""
    green: frozenset[str] = frozenset()
    stops_count: bool = False
    """Whether a run that stops before the tests turns them all red. That holds where only one package moves."""

    @classmethod
    def after(cls, old: Reading) -> "BumpOracle":
        red = frozenset(failure.test for failure in old.failures if failure.test)
        return cls(reference=old.outputs, red=red, green=old.tests_passed - red)

    @classmethod
    def of(cls, context: Context) -> "BumpOracle":
        """As a search hands it back, with what it has learned."""
        assert isinstance(context.oracle, cls)
        return context.oracle

    @property
    def tests(self) -> tuple[str, ...]:
        """All run where a hunted test may be missing from a trial, which pytest would call an error."""
        tests = super().tests
        return tests if self.green.issuperset(tests) and not any(map(is_lost, self.failures)) else ()

    @property
    def hunted(self) -> frozenset[str]:
        return frozenset(failure.test for failure in self.failures if failure.test)

    def new_in(self, reading: Reading) -> tuple[Failure, ...]:
        """Its failures that the old state lacks, and the tests that passed there and did not run here."""
        failures = [
            each for each in self.failures_in(reading) if not (self.green and each.type == _PYTEST_FOUND_NOTHING)
        ]
        new = tuple(
            failure for failure in failures if not (failure.test and self.red.intersection(_around(failure.test)))
        )
        is_whole = not reading.skip and all(failure.test for failure in failures)
        return (*new, *self._lost(reading, failures)) if is_whole else new

    def shown_in(self, reading: Reading) -> tuple[Failure, ...]:
        """The hunted failures as this trial has them. One failure of a file, or of the run, may stand for many."""
        new = self.new_in(reading)
        if not self.hunted:
            return tuple(failure for failure in new if self._is_hunted(failure))
        reached = {part for test in self.hunted for part in _around(test)}
        stops = self.stops_count and not all(map(reading.passed, self.hunted))
        return tuple(
            failure
            for failure in new
            if (
                failure.test in reached or _whole(failure.test) in reached
                if failure.test
                else stops and failure.is_before_tests
            )
        )

    def judge(self, reading: Reading) -> Judgement:
        new = self.new_in(reading)
        is_offline = bool(new) and all(failure in reading.wanting_network for failure in new)
        if reading.skip or is_offline or not self.failures:
            return super().judge(replace(reading, failures=new, needs_network=is_offline))
        if shown := self.shown_in(reading):
            return Judgement("bad", shown[0].summary, shown[0])
        if self.hunted:
            return self._by_tests(reading, new)
        # Where pytest itself stopped, the question is whether it runs. Its tests are judged with the whole command.
        has_started = self.failures[0].is_before_tests and self.green and all(failure.test for failure in new)
        return super().judge(replace(reading, failures=() if has_started else new, needs_network=False))

    def learning(self, reading: Reading) -> Oracle:
        return self if self.hunted else super().learning(replace(reading, failures=self.new_in(reading)))

    def resembles(self, reading: Reading) -> bool:
        return not self.hunted and super().resembles(reading)

    def _is_hunted(self, failure: Failure) -> bool:
        is_stop = failure.is_before_tests and self.green and any(known.is_before_tests for known in self.failures)
        return bool(is_stop and self.stops_count) or super()._is_hunted(failure)

    def _by_tests(self, reading: Reading, new: tuple[Failure, ...]) -> Judgement:
        stop = next((failure for failure in new if failure.test is None), None)
        # A test that the old state does not run is good wherever it does not fail.
        if all(reading.passed(test) or (test not in self.green and not stop) for test in self.hunted):
            return Judgement("good", "passed")
        return Judgement("skip", stop.summary if stop else "the hunted tests did not run", stop)

    def _lost(self, reading: Reading, failures: Collection[Failure]) -> Iterator[Failure]:
        watched = self.green & self.hunted if self.hunted else self.green
        failed = {part for failure in failures if failure.test for part in (failure.test, _whole(failure.test))}
        not_run = {each.test: each for each in reading.tests_not_run}
        # A release of pytest may spell a parameter otherwise, so the cases of a function are counted.
        ran = (*reading.tests_passed, *(failure.test for failure in failures if failure.test), *not_run)
        fewer = (
            Counter(map(_function, self.green | self.red)) - Counter(map(_function, set(ran))) if not self.tests else ()
        )
        for test in sorted(test for test in watched if "::" in test and not reading.passed(test)):
            said = next((not_run[part] for part in _around(test) if part in not_run), None)
            if failed.isdisjoint(_around(test)) and (said or "[" not in test or _function(test) in fewer):
                why = said.why if said else "not collected"
                yield Failure("test", f"now {why}", said.reason if said else "", test=test, detail=_LOST)


def is_lost(failure: Failure) -> bool:
    return failure.detail == _LOST


def covered_by(failure: Failure, tests: Collection[str]) -> frozenset[str]:
    """Those of the tests that this failure turns red."""
    names = {failure.test, _whole(failure.test)} if failure.test else None
    return frozenset(test for test in tests if names is None or names.intersection(_around(test)))


def changed_while_red(old: Reading, new: Reading) -> list[tuple[Failure, Failure]]:
    """Tests that fail in both states, but elsewhere or with another exception. The old failure may hide a new one."""
    before = {failure.test: failure for failure in reversed(old.failures) if failure.test}
    pairs = ((next(filter(None, map(before.get, _around(now.test))), None), now) for now in new.failures if now.test)
    return [(was, now) for was, now in pairs if was and not _is_alike(was, now)]


def _is_alike(was: Failure, now: Failure) -> bool:
    return (was.test, was.type) == (now.test, now.type) and was.is_at_the_place_of(now)


def _around(test: str) -> list[str]:
    """Its own id, then those of its whole test, its class, its file and its folders."""
    parts = _function(test).split("::")
    folders = parts[0].split("/")
    classes = ("::".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
    return [test, _whole(test), *classes, *("/".join(folders[:count]) for count in range(len(folders) - 1, 0, -1))]


def _whole(test: str) -> str:
    """Without the part that names a subtest."""
    return test.partition(" (")[0] if test.endswith(")") else test


def _function(test: str) -> str:
    return _whole(test).partition("[")[0]
