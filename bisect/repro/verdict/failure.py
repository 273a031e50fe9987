"""Reads how a trial failed: the root cause on the first rank to fail."""

import re
import signal
from dataclasses import dataclass, replace
from typing import Any, Literal

from repro.payload.notes import SKIP_STATUS
from repro.runners.outcome import Outcome, Rank
from repro.verdict.fingerprint import has_words, same_wording
from repro.verdict.tracebacks import Frame, Raised, exceptions_in, plain_text, root_cause

Kind = Literal["exception", "test", "check", "hang", "signal", "memory", "exit", "metric"]
PAYLOAD_FOLDER = "repro/payload/"
_WARNING = re.compile(r"^.*\b\w*Warning: .*\n(?: .*\n)?|^\[?(?:W\d|WARN|INFO|DEBUG).*\n", re.M)


@dataclass(frozen=True)
class Failure:
    kind: Kind
    type: str = ""
    """The exception's class, the check's name, the signal's name or the exit status."""
    message: str = ""
    ranks: tuple[int, ...] = ()
    """Those that failed in this way."""
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    test: str | None = None
    """The pytest id."""
    detail: str = ""
    """What tells two failures of one check apart."""
    wrappers: tuple[tuple[str, str], ...] = ()
    """The type and message of each exception that was raised `from` this one."""

    @property
    def summary(self) -> str:
        first_line = self.message.partition("\n")[0][:300]
        text = f"{self.type}: {first_line}" if self.type and first_line else self.type or first_line
        return f"{self.test}: {text}" if self.test else text

    @property
    def is_weak(self) -> bool:
        """Whether there is little more than an exit status to know it by."""
        return self.kind == "exit"

    def same_as(self, other: "Failure") -> bool:
        if (self.kind, self.test, self.detail) != (other.kind, other.test, other.detail):
            return False
        if self.kind == "exit":
            return self.type == other.type and (not self.message or not other.message or self._worded_like(other))
        if self.kind not in ("exception", "test"):
            return self.type == other.type and self._placed_like(other)
        # One release may wrap what another lets through, but two wrappers alone prove nothing.
        return any(
            mine._same_exception(theirs)
            for mine, theirs in [
                (self, other),
                *((self, w) for w in other._wrapping),
                *((w, other) for w in self._wrapping),
            ]
        )

    @property
    def _wrapping(self) -> list["Failure"]:
        return [Failure(self.kind, kind, message) for kind, message in self.wrappers if message]

    def _same_exception(self, other: "Failure") -> bool:
        if self.type.rpartition(".")[2] != other.type.rpartition(".")[2]:
            return False
        mine, theirs = (failure.frames[-1] if failure.frames else None for failure in (self, other))
        if self.type == "AssertionError" and mine and theirs and mine.code.startswith("assert"):
            # The message of the user's own assertion is often just the data, and a bare one has none.
            is_own = "site-packages/" not in mine.file and "site-packages/" not in theirs.file
            if is_own and (mine.code == theirs.code) and (mine.line == theirs.line):
                return True
            if not self.message and not other.message:
                return not is_own and mine.code == theirs.code
        if self.kind == "test" and self.type == "AssertionError":
            return True
        return self._worded_like(other) and (has_words(self.message) or self._placed_like(other))

    def _placed_like(self, other: "Failure") -> bool:
        """For a failure with no words to know it by. The library's frames may move, but the user's line does not."""
        if not self.frames or not other.frames or self.kind == "test":
            return True
        mine, theirs = ([(each.file, each.line) for each in one.frames if _is_users(each)] for one in (self, other))
        # A hang is caught wherever it happens to be.
        is_same_line = self.kind == "hang" or not mine or not theirs or mine[-1] == theirs[-1]
        return is_same_line and self._is_in_import == other._is_in_import

    @property
    def _is_in_import(self) -> bool:
        modules = [frame.file for frame in self.frames if frame.function == "<module>"]
        return any("site-packages/" in file and not file.endswith("__main__.py") for file in modules)

    def _worded_like(self, other: "Failure") -> bool:
        return same_wording(self.message, other.message)


def _is_users(frame: Frame) -> bool:
    """A trial's own files are named relative to its folder."""
    return not frame.file.startswith(("/", "<", "site-packages/", PAYLOAD_FOLDER))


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
        words = _last_words(skipping.stderr)
        return f"exit status {SKIP_STATUS}" + (f": {words}" if words else "")
    return None


def failures_of(outcome: Outcome, is_command: bool = False) -> tuple[Failure, ...]:
    """One failure, or one for each failing test. Empty for a pass."""
    if outcome.passed or outcome.untestable:
        return ()
    failed = _failed_ranks(outcome)
    if checks := outcome.noted("check"):
        first = checks[0]
        ranks = sorted(
            {
                note["rank"]
                for note in checks
                if (note["check"], note.get("what")) == (first["check"], first.get("what"))
            }
        )
        return (Failure("check", first["check"], first["message"], tuple(ranks), detail=first.get("what") or ""),)
    if outcome.timed_out:
        hung = [rank for rank in outcome.ranks if rank.status is None]
        frames = _stack_frames(hung[0].stack) if hung else ()
        message = f"still running after {outcome.seconds:.0f} s"
        return (Failure("hang", "hang", message, tuple(rank.rank for rank in hung), frames),)
    readings = [_read(rank, outcome) for rank in failed]
    own = next((failure for failure, is_echo in readings if not is_echo), readings[0][0])
    tests = {note["test"]: note for note in reversed(outcome.noted("test_failed"))}
    if tests and own.kind in (("exception", "exit") if is_command else ("exit",)):
        return tuple(_test_failure(note) for note in reversed(tests.values()))
    ranks = sorted({number for failure, _ in readings if failure.same_as(own) for number in failure.ranks})
    return (replace(own, ranks=tuple(ranks)),)


def _failed_ranks(outcome: Outcome) -> list[Rank]:
    return sorted((rank for rank in outcome.ranks if rank.status), key=lambda rank: rank.ended)


def _read(rank: Rank, outcome: Outcome) -> tuple[Failure, bool]:
    """The rank's failure, and whether that only echoes another's."""
    status = rank.status or 0
    number = -status if status < 0 else status - 128
    raised = root_cause(rank.stderr)
    was_killed = number == signal.SIGKILL or (
        raised is not None and re.search("SIGKILL|signal: Killed", raised.message)
    )
    if was_killed and outcome.machine.memory_kills:
        return Failure("memory", "out of memory", "the kernel killed a process", (rank.rank,)), False
    # A process that aborts while it is going down with an exception has failed of that exception.
    if number in set(signal.Signals) and (raised is None or (status < 0 and number != signal.SIGABRT)):
        frames = _stack_frames(rank.stderr.partition("Fatal Python error")[2])
        name = signal.Signals(number).name
        is_echo = bool(re.search("Connection (closed|reset) by peer", rank.stderr))
        return Failure("signal", name, signal.strsignal(number) or "", (rank.rank,), frames), is_echo
    # pytest, and scripts that merge the streams, print tracebacks on stdout.
    raised = raised or root_cause(rank.stdout)
    if raised is None:
        return Failure("exit", f"exit status {status}", _last_words(rank.stderr), (rank.rank,)), False
    return _exception(
        raised, rank.rank if raised.rank is None or len(outcome.ranks) > 1 else raised.rank
    ), raised.is_echo


def _exception(raised: Raised, rank: int) -> Failure:
    *wrapping, root = raised.chain
    frames = (*(frame for link in wrapping for frame in link.frames), *root.frames)
    wrappers = tuple((link.type, link.message) for link in wrapping)
    return Failure("exception", root.type, root.message, (rank,), frames, wrappers=wrappers)


def _test_failure(note: dict[str, Any]) -> Failure:
    crash = note["crash"] or ""
    if named := re.match(r"((?:\w+\.)*[A-Z]\w*)(?:: (.*)|$)", crash, re.S):
        kind, message = named[1], named[2] or ""
    elif not crash and (found := exceptions_in(note["text"])):
        kind, message = found[-1].type, found[-1].message
    else:
        kind, message = "AssertionError" if crash.startswith("assert") else "Failed", crash
    places = re.findall(r"^(\S+\.py):(\d+): (?:in (\w+))?", note["text"], re.M)
    frames = tuple(Frame(file, int(line), function) for file, line, function in places)
    return Failure("test", kind, message, (note["rank"],), frames, note["test"])


def _stack_frames(dump: str) -> tuple[Frame, ...]:
    """The main thread's frames in faulthandler's output, which lists the innermost first."""
    thread = dump.partition("Current thread")[2] or dump
    block = re.split(r"\n\n|\nThread |\nCurrent thread", thread)[0]
    places = re.findall(r'File "([^"]*)", line (\d+) in (\S+)', block)
    return tuple(Frame(file, int(line), function) for file, line, function in reversed(places))


def _last_words(log: str) -> str:
    lines = "".join(f"{line[:500]}\n" for line in plain_text(log).splitlines()[-50:])
    return next((line.strip() for line in reversed(_WARNING.sub("", lines).splitlines()) if line.strip()), "")
