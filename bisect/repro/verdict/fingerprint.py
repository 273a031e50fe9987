"""A failure, and what makes two failures the same: their test, their place, their kind and their message."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from repro.verdict.messages import carried_over, same_message, variation
from repro.verdict.places import Place, Strand, is_users, same_hang, same_place, shared_by
from repro.verdict.tracebacks import Frame
from repro.verdict.wording import has_words, same_wording

Kind = Literal["exception", "test", "check", "hang", "signal", "memory", "exit", "metric", "output"]
BEFORE = "before"
BEFORE_THE_TESTS = "before the tests"
_ASSERTS_OF_UNITTEST = re.compile(r"unittest/(?:case|mock)\.py$")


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
    """The test's id, in pytest's form."""
    detail: str = ""
    """What tells two failures of one check apart. Of a clue, where it was found."""
    wrappers: tuple[tuple[str, str], ...] = ()
    """The type and message of each exception that was raised `from` this one."""
    place: Place | None = None
    """The user's lines on the stack. None where they could not be seen, and in format 1."""
    strands: tuple[Strand, ...] = ()
    """Of a hang, where each thread that runs the user's code was found."""
    clues: tuple["Failure", ...] = ()
    """What a bare exit or a general complaint stands for: the last lines printed, or what failed just before."""
    varies: tuple[int, ...] = ()
    """The words of the message that repeats have shown to vary, by position."""
    logged: "Failure | None" = None
    """What the log alone shows, where that is something else. Format 1 and `expect` went by the log."""
    expected: str = ""
    actual: str = ""
    """Of a change in output, what the good side and this one show."""
    difference: str = field(default="", repr=False)
    """Of a change in output, all that judging another trial by it takes, as JSON."""

    @property
    def summary(self) -> str:
        first_line = self.message.partition("\n")[0][:300]
        text = f"{self.type}: {first_line}" if self.type and first_line else self.type or first_line
        return f"{self.test}: {text}" if self.test else text

    @property
    def is_weak(self) -> bool:
        """Whether there is little more than an exit status to know it by."""
        return self.kind == "exit" and not (self.place and self.message)

    @property
    def is_before_tests(self) -> bool:
        """Whether pytest itself stopped, as when conftest.py cannot be imported."""
        return self.detail == BEFORE_THE_TESTS

    @property
    def earlier(self) -> "Failure | None":
        """What failed just before it in the user's code: in a handler, a thread or a child process."""
        return next((clue for clue in self.clues if clue.detail == BEFORE), None)

    @property
    def texts(self) -> tuple[str, ...]:
        """All that it says, with its wrappers and clues."""
        wrapping = (message for _, message in self.wrappers)
        return (self.message, *wrapping, *(text for clue in self.clues for text in clue.texts))

    @property
    def has_no_place(self) -> bool:
        return self.place is None and not self.clues

    @property
    def readings(self) -> tuple["Failure", ...]:
        return (self, self.logged) if self.logged else (self,)

    def same_as(self, other: "Failure") -> bool:
        if "output" in (self.kind, other.kind):
            return (self.kind, self.detail) == (other.kind, other.detail)
        if self.has_no_place or other.has_no_place:
            return any(_same_without_place(mine, theirs) for mine in self.readings for theirs in other.readings)
        if not self.is_at_the_place_of(other) or not _same_hang(self, other):
            return False
        is_said_alike = any(_same_claim(mine, theirs) for mine, theirs in _same_types(self, other))
        return is_said_alike and all(mine.same_as(theirs) for mine, theirs in _paired_clues(self, other))

    def resembles(self, other: "Failure") -> bool:
        """Whether the two differ at most in what may be chance: a message's words, or where a hang was caught."""
        if self.has_no_place or other.has_no_place or self.kind == "output":
            return self.same_as(other)
        return self.is_at_the_place_of(other) and any(_same_types(self, other))

    def is_at_the_place_of(self, other: "Failure") -> bool:
        if (self.kind, self.test) != (other.kind, other.test):
            return False
        return self.kind == "hang" or self.place is None or other.place is None or same_place(self.place, other.place)

    def learning(self, repeat: "Failure") -> "Failure | None":
        """This failure, knowing that what a repeat has otherwise is chance. None if the repeat is another failure."""
        if self.has_no_place or repeat.has_no_place or not self.resembles(repeat):
            return self if self.same_as(repeat) else None
        if self.kind == "hang" and not _same_hang(self, repeat):
            return replace(self, place=shared_by((self.place or (), repeat.place or ())), strands=())
        varying = variation(_claim(self), _claim(repeat)) if _short_type(self) == _short_type(repeat) else None
        learned = {mine.detail: mine.learning(theirs) for mine, theirs in _paired_clues(self, repeat)}
        clues = tuple(learned.get(clue.detail) or clue for clue in self.clues)
        wider = replace(self, varies=tuple(sorted({*self.varies, *(varying or ())})), clues=clues)
        return wider if wider.same_as(repeat) else None

    def knowing(self, hunted: "Failure") -> "Failure":
        """This failure, with what has been learned of the same one. So a stored answer can be matched again."""
        if hunted.kind == "hang" and hunted.place is not None and not hunted.strands:
            return replace(self, place=hunted.place, strands=())
        known = {mine.detail: mine.knowing(theirs) for mine, theirs in _paired_clues(self, hunted)}
        varies = carried_over(_claim(hunted), _claim(self), hunted.varies) if hunted.varies else self.varies
        return replace(self, varies=varies, clues=tuple(known.get(clue.detail, clue) for clue in self.clues))


def _short_type(failure: Failure) -> str:
    return failure.type.rpartition(".")[2]


def _same_types(one: Failure, other: Failure) -> Iterator[tuple[Failure, Failure]]:
    """One release may wrap what another lets through, but two wrappers alone prove nothing."""

    def wrapping(failure: Failure) -> Iterable[Failure]:
        return (Failure(failure.kind, kind, message) for kind, message in failure.wrappers if message)

    pairs = [(one, other), *((one, each) for each in wrapping(other)), *((each, other) for each in wrapping(one))]
    return ((mine, theirs) for mine, theirs in pairs if _short_type(mine) == _short_type(theirs))


def _paired_clues(one: Failure, other: Failure) -> list[tuple[Failure, Failure]]:
    """A clue that only one has proves nothing: a release may add a line to the log, or a fallback."""
    return [(mine, theirs) for mine in one.clues for theirs in other.clues if mine.detail == theirs.detail]


def _same_hang(one: Failure, other: Failure) -> bool:
    return one.kind != "hang" or same_hang(one.place or (), one.strands, other.place or (), other.strands)


def _same_claim(one: Failure, other: Failure) -> bool:
    known, new = (one, other) if len(one.varies) >= len(other.varies) else (other, one)
    return same_message(_claim(known), _claim(new), known.varies)


def _claim(failure: Failure) -> str:
    """The part of the message that tells failures apart."""
    if failure.kind in ("hang", "signal") or any(clue.kind == "exit" and not clue.type for clue in failure.clues):
        return ""
    if _short_type(failure) != "AssertionError" or not failure.frames:
        return failure.message
    # A test runner adds the values that were compared. Those are measurements: the assertion is what failed.
    in_unittest = [frame.function for frame in failure.frames[-2:] if _ASSERTS_OF_UNITTEST.search(frame.file)]
    if _ASSERTS_OF_UNITTEST.search(failure.frames[-1].file) and in_unittest != ["fail"]:
        return failure.message.rpartition("\n")[2].partition(" : ")[2]
    is_bare = not failure.message or (failure.kind == "test" and failure.message.startswith("assert "))
    if is_bare:
        return "" if failure.frames[-1] in (failure.place or ()) else failure.frames[-1].code
    return failure.message


def _same_without_place(one: Failure, other: Failure) -> bool:
    """The rule of format 1, which built-in checks share: they match by their names."""
    if (one.kind, one.test, one.detail) != (other.kind, other.test, other.detail):
        return False
    if one.kind == "exit":
        is_said_alike = not one.message or not other.message or same_wording(one.message, other.message)
        return one.type == other.type and is_said_alike
    if one.kind not in ("exception", "test"):
        return one.type == other.type and _placed_alike(one, other)
    return any(_same_exception(mine, theirs) for mine, theirs in _same_types(one, other))


def _same_exception(one: Failure, other: Failure) -> bool:
    if one.type == "AssertionError" and one.frames and other.frames and one.frames[-1].code.startswith("assert"):
        # The message of the user's own assertion is often just the data, and a bare one has none.
        mine, theirs = one.frames[-1], other.frames[-1]
        is_own = "site-packages/" not in mine.file + theirs.file
        if is_own and (mine.code, mine.line) == (theirs.code, theirs.line):
            return True
        if not one.message and not other.message:
            return not is_own and mine.code == theirs.code
    if (one.kind, one.type) == ("test", "AssertionError"):
        return True
    return same_wording(one.message, other.message) and (has_words(one.message) or _placed_alike(one, other))


def _placed_alike(one: Failure, other: Failure) -> bool:
    """For a failure with no words to know it by. The library's frames may move, but the user's line does not."""
    if not one.frames or not other.frames or one.kind == "test":
        return True
    mine, theirs = ([(frame.file, frame.line) for frame in each.frames if is_users(frame)] for each in (one, other))
    # A hang is caught wherever it happens to be.
    is_same_line = one.kind == "hang" or not mine or not theirs or mine[-1] == theirs[-1]
    return is_same_line and _is_in_import(one) == _is_in_import(other)


def _is_in_import(failure: Failure) -> bool:
    modules = [frame.file for frame in failure.frames if frame.function == "<module>"]
    return any("site-packages/" in file and not file.endswith("__main__.py") for file in modules)
