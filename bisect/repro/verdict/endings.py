"""Finds what ended a rank, among the endings that its processes noted."""

import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from repro.runners.outcome import Rank
from repro.verdict.fingerprint import Failure
from repro.verdict.logs import last_words, logged_failure, printed_exception, signal_failure, signal_of
from repro.verdict.notes import Ending, after, endings_in, stack_of, within
from repro.verdict.places import is_users, place_from
from repro.verdict.stacks import crashed_at, users_lines
from repro.verdict.tracebacks import Raised, exceptions_in, plain_text, root_cause

_COMPLAINS = re.compile(r"\b(?:fail(?:s|ed|ure)?|error|mismatch|differs?|wrong|broken|not ok)\b|[✗✘❌]", re.I)
_PASSES_A_STATUS_ON = re.compile(r"g?make(?:\[\d+\])?: |error: Recipe .* failed")


def ended_by(rank: Rank, notes: Sequence[Mapping[str, Any]], is_alone: bool) -> tuple[Failure, bool]:
    """The rank's failure, and whether that only echoes another rank's."""
    logged, is_echo = logged_failure(rank, is_alone)
    endings = endings_in(notes)
    own = next((ending for ending in endings if ending.is_rank and not ending.is_thread), None)
    number = signal_of(rank)
    if number and not _outlasts(own, number, rank, endings):
        failure, is_echo = _signalled(rank, number, notes)
    elif own or any(not ending.is_thread for ending in endings):
        failure = _of_process(own, endings, rank) if own else _of_command(endings, rank)
        is_echo = _is_echo(failure)
    else:
        return (_with_last_words(logged, rank) if logged.kind == "exit" else logged), is_echo
    return _beside(failure, logged, rank.rank if not is_alone else None), is_echo


def cause_among(endings: Sequence[Ending]) -> Failure | None:
    """Of the last to fail and those that ran beside it, the first whose failure was its own."""
    # A library may try things in a process or a thread of its own, and go on when they fail.
    concerned = [each for each in endings if _has_users_file(each) or each.rank is not None]
    if not concerned:
        return None
    last = concerned[-1]
    failures = [_unhandled(each) for each in concerned if each.at >= last.started]
    own = [failure for failure in failures if not _is_echo(failure)] or failures
    return next((failure for failure in own if failure.kind == "exception" or failure.message), own[0])


def _outlasts(own: Ending | None, number: signal.Signals, rank: Rank, endings: Sequence[Ending]) -> bool:
    """Whether the failure is an ending that was noted, though the status is a signal's."""
    if (rank.status or 0) > 0:
        return any(ending.status == rank.status for ending in endings) and not crashed_at(rank.stderr)
    # A process that aborts while it is going down with an exception has failed of that exception.
    return own is not None and number in (signal.SIGABRT, signal.SIGINT)


def _signalled(rank: Rank, number: signal.Signals, notes: Sequence[Mapping[str, Any]]) -> tuple[Failure, bool]:
    failure, is_echo = signal_failure(rank, number)
    for note in reversed(notes):
        if note["kind"] == "signalled" and note["number"] == number and not failure.frames:
            frames, place = stack_of(note["frames"])
            failure = replace(failure, frames=frames, place=place)
    return failure, is_echo


def _of_process(own: Ending, endings: Sequence[Ending], rank: Rank) -> Failure:
    """The rank is a Python process."""
    failure = _unhandled(own)
    earlier = [ending for ending in endings if ending.at <= own.at and ending is not own and not ending.test]
    cause = cause_among(earlier) or _crash_in(rank)
    children = [ending for ending in earlier if not ending.is_thread]
    if _only_launched(failure):
        return _of_launcher(failure, cause_among(children) or _any_exception(children), rank)
    if failure.kind != "exit":
        return after(failure, cause)
    if repeated := _repeated_in(failure, (own.handled, cause)):
        return within(failure, repeated)
    if failure.message:
        return after(failure, own.handled or cause)
    if cause and children and children[-1].status == own.status and _ends_the_log(cause, rank):
        return within(failure, cause)
    return _with_last_words(after(failure, cause), rank)


def _of_command(endings: Sequence[Ending], rank: Rank) -> Failure:
    """The rank is a shell or another program, which may have gone on after one of its Python processes failed."""
    processes = [ending for ending in endings if not ending.is_thread]
    last = [ending for ending in processes if not ending.test][-1:] or processes[-1:]
    failure = _of_process(last[0], [each for each in endings if each.at >= last[0].started], rank)
    is_made = _PASSES_A_STATUS_ON.match(last_words(rank.stderr))
    if is_made or (last[0].status == rank.status and _ends_the_log(failure, rank)):
        return failure
    return _with_last_words(after(Failure("exit", f"exit status {rank.status}"), failure), rank)


def _of_launcher(launcher: Failure, child: Failure | None, rank: Rank) -> Failure:
    if child is not None:
        return within(launcher, child)
    # The child crashed, or could not be observed.
    if crash := crashed_at(rank.stderr):
        place = place_from(launcher.place or (), users_lines(crash))
        return replace(launcher, frames=(*launcher.frames, *crash), place=place)
    printed = root_cause(rank.stderr)
    return within(launcher, printed_exception(printed)) if printed and not printed.is_echo else launcher


def _unhandled(ending: Ending) -> Failure:
    """A bare exit in a handler is how the exception ended the process."""
    failure = ending.failure
    if ending.handled and not failure.message:
        failure = within(failure, ending.handled)
    return replace(failure, ranks=() if ending.rank is None else (ending.rank,))


def _crash_in(rank: Rank) -> Failure | None:
    """A child that met a fatal signal left no note, only its stack in the log."""
    frames = crashed_at(rank.stderr)
    return Failure("signal", "a crash", frames=frames, place=place) if (place := users_lines(frames)) else None


def _any_exception(children: Sequence[Ending]) -> Failure | None:
    return next((failure for failure in map(_unhandled, reversed(children)) if failure.kind == "exception"), None)


def _repeated_in(leaving: Failure, known: Sequence[Failure | None]) -> Failure | None:
    """The exception that an exit gives as its text, as in `sys.exit(traceback.format_exc())`."""
    printed = root_cause(leaving.message)
    if printed is None:
        return None
    same = (each for each in known if each and each.type.rpartition(".")[2] == printed.short_type)
    return next(same, printed_exception(printed))


def _with_last_words(failure: Failure, rank: Rank) -> Failure:
    """A bare exit is known by what was printed last on each stream, and by a traceback that the user's code printed."""
    if failure.kind != "exit":
        return failure
    (error, caught), (output, caught_on_output) = _said(rank.stderr), _said(rank.stdout)
    caught = caught or caught_on_output
    said = [Failure("exit", message=output, detail="stdout", place=())]
    said += [Failure("exit", message=error, detail="stderr", place=())] if error else []
    said += _complaint("stdout", rank.stdout, output) + _complaint("stderr", rank.stderr, error)
    failure = after(failure, caught)
    message = error or output or (caught.summary if caught else "")
    return replace(failure, message=message, clues=(*failure.clues, *said))


def _complaint(stream: str, log: str, last: str) -> list[Failure]:
    """A script that lists its checks ends with the same summary whichever of them failed."""
    before = plain_text(log).rpartition(last)[0] if last and "most recent call last" not in log else ""
    lines = [line for line in before.splitlines() if _COMPLAINS.search(line)]
    words = last_words("\n".join(lines))
    return [Failure("exit", message=words, detail=f"earlier on {stream}", place=())] if words else []


def _said(log: str) -> tuple[str, Failure | None]:
    """The last line that follows every traceback, and the last traceback if it was the user's code that caught it."""
    printed = [raised for raised in exceptions_in(log) if raised.frames]
    if not printed:
        return last_words(log), None
    last = printed[-1]
    following = plain_text(log).rpartition(f"{last.type}: " if last.message else last.type)[2]
    words = last_words(following.partition("\n")[2])
    return words, printed_exception(last) if is_users(last.frames[0]) else None


def _ends_the_log(failure: Failure, rank: Rank) -> bool:
    """Whether nothing was said after it, so that the status is only passed on."""
    words = _said(rank.stderr)[0]
    return not words or not rank.stderr.strip() or any(words in text for text in failure.texts)


def _beside(failure: Failure, logged: Failure, rank: int | None) -> Failure:
    """With what only the log knows: the interpreter's hint, and the rank that a launcher named."""
    is_same = (failure.kind, failure.type) == (logged.kind, logged.type)
    if is_same and "\n" not in failure.message and logged.message.startswith(f"{failure.message}. Did you "):
        failure = replace(failure, message=logged.message.partition("\n")[0])
    is_same = is_same and failure.message.partition("\n")[0] == logged.message.partition("\n")[0]
    ranks = (rank,) if rank is not None else failure.ranks or logged.ranks
    return replace(failure, ranks=ranks, logged=None if is_same and not failure.detail else logged)


def _has_users_file(ending: Ending) -> bool:
    return any(not frame.file.startswith("<") for frame in _unhandled(ending).place or ())


def _only_launched(failure: Failure) -> bool:
    return failure.kind == "exception" and Raised(failure.type, "").is_echo


def _is_echo(failure: Failure) -> bool:
    return failure.kind == "exception" and Raised(failure.type, failure.message).is_echo
