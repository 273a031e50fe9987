"""Parses what the payload noted of exceptions and of the ways in which processes ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from repro.verdict.fingerprint import BEFORE, Failure
from repro.verdict.logs import printed_exception
from repro.verdict.places import Place, place_from
from repro.verdict.tracebacks import Frame, root_cause


@dataclass(frozen=True)
class Ending:
    """How one Python process ended, or one of its threads."""

    failure: Failure
    """An exception or an exit."""
    status: int
    at: float
    started: float
    pid: int
    is_rank: bool
    """Whether it is the process that the trial started, and not one of its descendants."""
    is_thread: bool
    test: str
    """The test that was running."""
    rank: int | None
    """The rank that a launcher of the user's own gave it."""
    handled: Failure | None
    """The exception that was being handled when it exited."""


def endings_in(notes: Sequence[Mapping[str, Any]]) -> list[Ending]:
    return [_ending(note) for note in notes if note["kind"] in ("ending", "thread_failed")]


def _ending(note: Mapping[str, Any]) -> Ending:
    if "raised" in note:
        failure = replace(exception_of(note["raised"]), detail=note.get("detail", ""))
    else:
        frames, place = stack_of(note["frames"])
        failure = Failure("exit", f"exit status {note['status']}", note["text"], frames=frames, place=place)
    return Ending(
        failure,
        note.get("status", 0),
        note["at"],
        note["started"],
        note["pid"],
        note["is_rank"],
        note["kind"] == "thread_failed",
        note["test"],
        int(note["launched_as"]) if (note["launched_as"] or "").isdecimal() else None,
        exception_of(note["handled"]) if note.get("handled") else None,
    )


def stack_of(noted: Sequence[Sequence[Any]]) -> tuple[tuple[Frame, ...], Place]:
    frames = tuple(Frame(*frame[:4]) for frame in noted)
    return frames, place_from(frame for frame, (*_, is_users) in zip(frames, noted, strict=True) if is_users)


def exception_of(raised: Mapping[str, Any]) -> Failure:
    """Its root cause, with the whole way to it."""
    frames, place = stack_of(raised["frames"])
    failure = Failure("exception", raised["type"], raised["message"], frames=frames, place=place)
    if "cause" in raised:
        return caused_by(failure, exception_of(raised["cause"]))
    # A pool, a data loader or unittest's loader passes on another's exception as text.
    quoted = root_cause(failure.message) if "most recent call last" in failure.message else None
    if quoted and quoted.frames:
        return within(failure, printed_exception(quoted))
    handled = raised.get("during")
    is_handled_by_the_user = handled and handled["frames"] and handled["frames"][0][4]
    return after(failure, exception_of(raised["during"])) if is_handled_by_the_user else failure


def caused_by(wrapper: Failure, cause: Failure) -> Failure:
    return replace(within(wrapper, cause), wrappers=((wrapper.type, wrapper.message), *cause.wrappers))


def within(outer: Failure, inner: Failure) -> Failure:
    """The inner failure, reached through the stack of the one that passed it on."""
    place = place_from(outer.place or (), inner.place or ())
    return replace(inner, frames=(*outer.frames, *inner.frames), place=place)


def after(failure: Failure, earlier: Failure | None) -> Failure:
    if earlier is None or failure.earlier:
        return failure
    return replace(failure, clues=(*failure.clues, replace(earlier, detail=BEFORE, logged=None)))
