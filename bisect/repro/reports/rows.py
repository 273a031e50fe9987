"""The rows under an answer, which every format shows in this order."""

from dataclasses import replace

from repro.explain.changes import grouped
from repro.journal.result import Evidence, Hunk, Result
from repro.reports import why
from repro.verdict.failure import Failure
from repro.verdict.places import is_standard, is_users
from repro.verdict.tracebacks import Frame

_MOST_CHANGES = 6


def rows_of(result: Result, most_changes: int = _MOST_CHANGES) -> list[Evidence]:
    rows = [Evidence("failure", failure_line(result.failure))] if result.failure else []
    if result.failure and result.failure.is_weak and result.command != "run":
        rows.append(Evidence("note", "the match is weak: there is little more than an exit status to go by"))
    if result.emulated:
        rows.append(Evidence("emulated", "the devices were emulated on the CPU; this did not run on GPUs"))
    if lines := grouped(result.changes):
        more = [f"and {len(lines) - most_changes} more; --json has them all"] * (len(lines) > most_changes)
        rows.append(Evidence("changed", "\n".join(lines[:most_changes] + more)))
    if commit := result.commit:
        original = commit.original and f"cherry-picked from {commit.original}"
        facts = (f"{commit.hash} ({commit.date[:10]})", commit.subject, commit.pull_request, original)
        rows.append(Evidence("commit", "\n".join(filter(None, facts))))
    below = [row for each in result.why for row in why.rows_of(each)]
    rows += [row for row in below if row.label != "advice"]
    rows += [*result.evidence, *(row for row in below if row.label == "advice")]
    return [*rows, Evidence("pin", result.pin)] if result.pin else rows


def hunks_of(result: Result) -> list[Hunk]:
    """What was proved takes the place of the commit's hunks, which are only likely."""
    proved = [hunk for each in result.why if each.verified for hunk in why.hunks_of(each)]
    likely = list(result.commit.hunks) if result.commit else []
    return proved or likely or [hunk for each in result.why for hunk in why.hunks_of(each)]


def failure_line(failure: Failure) -> str:
    parts = [failure.summary]
    if failure.ranks not in ((), (0,)):
        *others, last = map(str, failure.ranks)
        parts.append(f"on ranks {', '.join(others)} and {last}" if others else f"on rank {last}")
    if where := place_of(failure):
        parts.append(f"in {where}")
    line = ", ".join(parts)
    earlier = failure.earlier
    if earlier is None or not place_of(earlier):
        return line
    return f"{line}\nafter {failure_line(replace(earlier, ranks=()))}"


def place_of(failure: Failure) -> str | None:
    """The library's innermost line, and the user's own that led to it."""
    own = failure.place or tuple(filter(is_users, failure.frames))
    frames = [frame for frame in failure.frames if not frame.file.startswith("<") and not is_standard(frame)]
    users = next((frame for frame in reversed(frames) if frame in own), own[-1] if own else None)
    librarys = next((frame for frame in frames[-1:] if frame not in own), None)
    return ", called from ".join(_shown(frame) for frame in (librarys, users) if frame) or None


def _shown(frame: Frame) -> str:
    place = f"{frame.file.rpartition('site-packages/')[2]}:{frame.line}"
    return place if frame.function in ("", "<module>") else f"{frame.function} ({place})"
