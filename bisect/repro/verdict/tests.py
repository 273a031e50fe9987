"""Reads what pytest or unittest did, test by test."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from repro.runners.outcome import Outcome
from repro.verdict.endings import cause_among
from repro.verdict.fingerprint import Failure
from repro.verdict.notes import after, endings_in, exception_of
from repro.verdict.tracebacks import Frame, exceptions_in


@dataclass(frozen=True)
class NotRun:
    test: str
    """A file's id where a whole module skipped itself or could not be imported."""
    why: Literal["skipped", "xfailed", "deselected", "not collected"]
    reason: str = ""


def failed_tests(outcome: Outcome) -> tuple[Failure, ...]:
    """Each failing test's first failure."""
    first: dict[str, Mapping[str, Any]] = {}
    for note in outcome.noted("test_failed"):
        first.setdefault(note["test"], note)
    endings = [ending for ending in endings_in(outcome.notes) if ending.test]
    return tuple(
        after(_failure(note), cause_among([ending for ending in endings if ending.test == test]))
        for test, note in first.items()
    )


def passed_tests(outcome: Outcome) -> frozenset[str]:
    """With the files that were collected. A test that then failed in its teardown or in a subtest has not passed."""
    failed = {note["test"] for note in outcome.noted("test_failed")}
    wholes = {test[: found.start()] for test in failed for found in re.finditer(r" \(", test)}
    return frozenset(test for note in outcome.noted("tests_passed") for test in note["tests"]) - failed - wholes


def tests_not_run(outcome: Outcome) -> tuple[NotRun, ...]:
    noted = (NotRun(*each) for note in outcome.noted("tests_passed") for each in note.get("not_run", ()))
    return tuple(dict.fromkeys(noted))


def other_environment(outcome: Outcome) -> str | None:
    return next((note["elsewhere"] for note in outcome.noted("tests_passed") if note.get("elsewhere")), None)


def _failure(note: Mapping[str, Any]) -> Failure:
    failure = exception_of(note["raised"]) if "raised" in note else _from_report(note["crash"] or "", note["text"])
    kind = "Failed" if failure.type == "_pytest.outcomes.Failed" else failure.type
    return replace(failure, kind="test", type=kind, ranks=(note["rank"],), test=note["test"])


def _from_report(crash: str, text: str) -> Failure:
    """For a failure with no exception, such as a worker's crash, and for format 1."""
    if named := re.match(r"((?:\w+\.)*[A-Z]\w*)(?:: (.*)|$)", crash, re.S):
        kind, message = named[1], named[2] or ""
    elif not crash and (found := exceptions_in(text)):
        kind, message = found[-1].type, found[-1].message
    else:
        kind, message = "AssertionError" if crash.startswith("assert") else "Failed", crash
    places = re.findall(r"^(\S+\.py):(\d+): (?:in (\w+))?", text, re.M)
    return Failure("test", kind, message, frames=tuple(Frame(file, int(line), name) for file, line, name in places))
