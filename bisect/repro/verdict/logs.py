"""Reads a rank's failure from its output alone. That serves where no process could be observed, and for format 1."""

import re
import signal
from dataclasses import replace

from repro.runners.outcome import Rank
from repro.verdict.fingerprint import Failure
from repro.verdict.stacks import crashed_at, users_lines
from repro.verdict.tracebacks import Raised, plain_text, root_cause

_WARNING = re.compile(r"^.*\b\w*Warning: .*\n(?: .*\n)?|^\[?(?:W\d|WARN|INFO|DEBUG).*\n", re.M)


def logged_failure(rank: Rank, is_alone: bool) -> tuple[Failure, bool]:
    """The failure, and whether that only echoes another's. A rank that is alone may have started others itself."""
    status, raised = rank.status or 0, root_cause(rank.stderr)
    number = signal_of(rank)
    # A process that aborts while it is going down with an exception has failed of that exception.
    if number and (raised is None or (status < 0 and number != signal.SIGABRT)):
        return signal_failure(rank, number)
    # pytest, and scripts that merge the streams, print tracebacks on stdout.
    raised = raised or root_cause(rank.stdout)
    if raised is None:
        return Failure("exit", f"exit status {status}", last_words(rank.stderr), (rank.rank,)), False
    ranks = (raised.rank if is_alone and raised.rank is not None else rank.rank,)
    return replace(printed_exception(raised), ranks=ranks), raised.is_echo


def signal_of(rank: Rank) -> signal.Signals | None:
    """A shell passes a signal on as a status above 128."""
    status = rank.status or 0
    number = -status if status < 0 else status - 128
    return signal.Signals(number) if number in set(signal.Signals) else None


def signal_failure(rank: Rank, number: signal.Signals) -> tuple[Failure, bool]:
    frames = crashed_at(rank.stderr) or crashed_at(rank.stdout)
    failure = Failure("signal", number.name, signal.strsignal(number) or "", (rank.rank,), frames)
    is_echo = bool(re.search("Connection (closed|reset) by peer", rank.stderr))
    return replace(failure, place=users_lines(frames) if frames else None), is_echo


def printed_exception(raised: Raised) -> Failure:
    *wrapping, root = raised.chain
    frames = tuple(frame for link in raised.chain for frame in link.frames)
    wrappers = tuple((link.type, link.message) for link in wrapping)
    return Failure("exception", root.type, root.message, (), frames, wrappers=wrappers, place=users_lines(frames))


def last_words(log: str) -> str:
    lines = "".join(f"{line[:500]}\n" for line in plain_text(log).splitlines()[-50:])
    return next((line.strip() for line in reversed(_WARNING.sub("", lines).splitlines()) if line.strip()), "")
