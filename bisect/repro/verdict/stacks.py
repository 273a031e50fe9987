"""Reads the stacks that faulthandler prints when a process crashes, or is asked where it hangs."""

import re
from collections.abc import Sequence

from repro.runners.outcome import Rank
from repro.verdict.fingerprint import Failure
from repro.verdict.places import Place, is_users, place_from, shared_by
from repro.verdict.tracebacks import Frame

_THREAD = re.compile(r"^(Current thread|Thread|Stack) ?(\w*).*\n((?:  .*\n?)*)", re.M)
_PROCESS = re.compile(r"^Process \d+:\n", re.M)
_FRAME = re.compile(r'File "([^"]*)", line (\d+) in (\S+)')
_Stack = tuple[Frame, ...]


def crashed_at(log: str) -> _Stack:
    """The stack of the first thread to meet a fatal signal. Empty if none was printed."""
    threads = _THREAD.findall(log.partition("Fatal Python error")[2].partition("Fatal Python error")[0])
    current = [text for kind, _, text in threads if kind != "Thread"]
    # A thread that Python did not start has no stack. The main one, which is printed last, is waiting for it.
    return _stack(current[0] if current else threads[-1][2] if threads else "")


def users_lines(frames: Sequence[Frame]) -> Place:
    return place_from(filter(is_users, frames))


def hang_of(hung: Sequence[Rank], seconds: float) -> Failure:
    threads = [thread for rank in hung for process in _PROCESS.split(rank.stack) for thread in _threads(process)]
    strands = [tuple(dict.fromkeys(map(users_lines, thread))) for thread in threads]
    own = [(thread, strand) for thread, strand in zip(threads, strands, strict=True) if any(strand)]
    return Failure(
        "hang",
        "hang",
        f"still running after {seconds:.0f} s",
        tuple(rank.rank for rank in hung),
        own[0][0][0] if own else threads[0][0] if threads else (),
        place=shared_by(own[0][1]) if own else () if threads else None,
        strands=tuple(dict.fromkeys(strand for _, strand in own)),
    )


def _threads(dumps: str) -> list[list[_Stack]]:
    """The stacks at which each thread of one process was found, the main thread's first."""
    threads: dict[str, list[_Stack]] = {}
    for _, thread, text in reversed(_THREAD.findall(dumps)):
        threads.setdefault(thread, []).append(_stack(text))
    return list(threads.values())


def _stack(text: str) -> _Stack:
    return tuple(Frame(file, int(line), function) for file, line, function in reversed(_FRAME.findall(text)))
