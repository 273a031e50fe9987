"""Reads how a trial failed: what ended the first rank to fail, or each test that failed."""

import re
import signal
from collections.abc import Sequence
from dataclasses import replace

from repro.payload.notes import SKIP_STATUS
from repro.runners.outcome import Outcome, Rank
from repro.verdict.endings import cause_among, ended_by
from repro.verdict.fingerprint import Failure
from repro.verdict.logs import last_words, signal_of
from repro.verdict.notes import after, endings_in
from repro.verdict.stacks import hang_of
from repro.verdict.tests import failed_tests
from repro.verdict.wording import same_wording

__all__ = ["Failure", "failures_of", "skip_reason"]


def skip_reason(outcome: Outcome) -> str | None:
    """Why the trial says nothing about the point, whatever is hunted."""
    if outcome.untestable:
        return outcome.untestable
    for note in outcome.noted("foreign"):
        return f"{note['module']} was imported from {note['origin']}, not from the environment under test"
    if outcome.passed:
        return None
    for note in outcome.noted("skip"):
        return str(note["reason"])
    failed = _failed_ranks(outcome)
    if skipping := next((rank for rank in failed if rank.status == SKIP_STATUS), None):
        words = last_words(skipping.stderr)
        return f"exit status {SKIP_STATUS}" + (f": {words}" if words else "")
    return None


def failures_of(outcome: Outcome, is_command: bool = False) -> tuple[Failure, ...]:
    """One failure, or one for each failing test. Empty for a pass."""
    if outcome.passed or outcome.untestable:
        return ()
    if outcome.noted("check"):
        return (_failed_check(outcome),)
    if outcome.timed_out:
        hang = hang_of([rank for rank in outcome.ranks if rank.status is None], outcome.seconds)
        return (after(hang, cause_among([ending for ending in endings_in(outcome.notes) if not ending.test])),)
    readings = [_read(rank, outcome) for rank in _failed_ranks(outcome)]
    own = next((failure for failure, is_echo in readings if not is_echo), readings[0][0])
    if _stands_for_tests(own, is_command) and (tests := failed_tests(outcome)):
        return _with_the_log(tests, own.logged)
    ranks = sorted({number for failure, _ in readings if _is_shared(failure, own) for number in failure.ranks})
    return (replace(own, ranks=tuple(ranks)),)


def _failed_check(outcome: Outcome) -> Failure:
    first, *_ = checks = outcome.noted("check")
    ranks = {
        note["rank"] for note in checks if (note["check"], note.get("what")) == (first["check"], first.get("what"))
    }
    return Failure("check", first["check"], first["message"], tuple(sorted(ranks)), detail=first.get("what") or "")


def _failed_ranks(outcome: Outcome) -> list[Rank]:
    return sorted((rank for rank in outcome.ranks if rank.status), key=lambda rank: rank.ended)


def _read(rank: Rank, outcome: Outcome) -> tuple[Failure, bool]:
    """The rank's failure, and whether that only echoes another's."""
    is_alone = len(outcome.ranks) == 1
    notes = [note for note in outcome.notes if is_alone or note["rank"] == rank.rank]
    failure, is_echo = ended_by(rank, notes, is_alone)
    was_killed = signal_of(rank) == signal.SIGKILL or re.search("SIGKILL|signal: Killed", failure.message)
    if was_killed and outcome.machine.memory_kills:
        return Failure("memory", "out of memory", "the kernel killed a process", (rank.rank,)), False
    return failure, is_echo


def _stands_for_tests(failure: Failure, is_command: bool) -> bool:
    """Whether it is a test runner's way to say that tests failed. A script may go on, and fail for its own reason."""
    return failure.kind == "exit" or (is_command and failure.kind == "exception")


def _with_the_log(tests: Sequence[Failure], logged: Failure | None) -> tuple[Failure, ...]:
    """Format 1 knew a run of unittest by the last traceback that it printed."""
    return tuple(replace(test, logged=logged) if logged and _is_worded_like(test, logged) else test for test in tests)


def _is_shared(failure: Failure, own: Failure) -> bool:
    """Ranks that fail of one cause may each give their own numbers."""
    return failure.same_as(own) or (failure.resembles(own) and _is_worded_like(failure, own))


def _is_worded_like(one: Failure, other: Failure) -> bool:
    return one.type == other.type and same_wording(one.message, other.message)
