"""The rows under an answer, which every format shows in this order."""

from repro.explain.changes import grouped
from repro.journal.result import Evidence, Result
from repro.verdict.failure import Failure

_MOST_CHANGES = 6


def rows_of(result: Result, most_changes: int = _MOST_CHANGES) -> list[Evidence]:
    rows = [Evidence("failure", failure_line(result.failure))] if result.failure else []
    if result.failure and result.failure.is_weak and result.command != "run":
        rows.append(Evidence("note", "the match is weak: there is no traceback, only an exit status and a last line"))
    if result.emulated:
        rows.append(Evidence("emulated", "the devices were emulated on the CPU; this did not run on GPUs"))
    if lines := grouped(result.changes):
        more = [f"and {len(lines) - most_changes} more; --json has them all"] * (len(lines) > most_changes)
        rows.append(Evidence("changed", "\n".join(lines[:most_changes] + more)))
    if commit := result.commit:
        original = commit.original and f"cherry-picked from {commit.original}"
        facts = (f"{commit.hash} ({commit.date[:10]})", commit.subject, commit.pull_request, original)
        rows.append(Evidence("commit", "\n".join(filter(None, facts))))
    rows += result.evidence
    return [*rows, Evidence("pin", result.pin)] if result.pin else rows


def failure_line(failure: Failure) -> str:
    parts = [failure.summary]
    if failure.ranks not in ((), (0,)):
        *others, last = map(str, failure.ranks)
        parts.append(f"on ranks {', '.join(others)} and {last}" if others else f"on rank {last}")
    if where := place_of(failure):
        parts.append(f"in {where}")
    return ", ".join(parts)


def place_of(failure: Failure) -> str | None:
    """The innermost frame that is not import machinery."""
    frame = next((frame for frame in reversed(failure.frames) if not frame.file.startswith("<")), None)
    if frame is None:
        return None
    place = f"{frame.file.rpartition('site-packages/')[2]}:{frame.line}"
    return place if frame.function in ("", "<module>") else f"{frame.function} ({place})"
