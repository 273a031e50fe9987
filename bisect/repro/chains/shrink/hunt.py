"""The hunted failure, followed through the edits of the code in which it happens."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

from repro.chains.shrink import showing
from repro.chains.shrink.case import Case, Held
from repro.chains.shrink.code.program import Origin, Program, Stack
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement, Oracle, Reading
from repro.verdict.places import Place
from repro.verdict.tracebacks import Frame

_ADDED_BY_PYTEST = re.compile(r"(?:^|\n)assert .*", re.S)


@dataclass(frozen=True)
class Hunt:
    """The failing statement has to stay the same one. The calls that lead to it may go, but no others may come."""

    failure: Failure
    """As the program that the user wrote shows it."""
    original: Program

    @cached_property
    def stack(self) -> Stack:
        return self._stack([self.failure], self.original)

    def stack_in(self, held: Held) -> Stack:
        """Without the calls that have been inlined."""
        own = self._stack(held.bad.reading.failures, held.case.program) & self.stack
        return own if own and self.failure.kind not in ("output", "hang") else self.stack

    def _stack(self, failures: Iterable[Failure], program: Program) -> Stack:
        return frozenset(
            Origin(line.file, line.line) for each in failures for line in _lines(self.traced(each, program))
        )

    @property
    def failing(self) -> Origin | None:
        """The innermost of the user's statements on the way to the failure."""
        place = self.traced(self.failure, self.original).place
        return Origin(place[-1].file, place[-1].line) if place else None

    def oracle(self, case: Case) -> Oracle:
        if self.failure.kind == "output":
            return _FollowingOutput((self.failure,), program=case.program)
        known = replace(self.traced(self.failure, self.original), test=case.test)
        # A setting that is lowered changes the numbers in a message.
        counting = case.scenario.model is None
        return _Following(
            (_innermost(known),), None, None, not case.is_alone, counting, hunt=self, program=case.program
        )

    def traced(self, failure: Failure, program: Program) -> Failure:
        """With each line as the statement that the user wrote, and without what tells a test from a script."""

        def lines(place: Iterable[Frame]) -> Place:
            return tuple(dict.fromkeys(filter(None, (_statement(frame, program) for frame in place))))

        return replace(
            failure,
            kind="exception" if failure.kind == "test" else failure.kind,
            message=self._unqualified(failure),
            frames=tuple(_statement(frame, program) or frame for frame in failure.frames),
            place=None if failure.place is None else lines(failure.place),
            strands=tuple(tuple(map(lines, strand)) for strand in failure.strands),
            clues=tuple(self.traced(clue, program) for clue in failure.clues),
        )

    def _unqualified(self, failure: Failure) -> str:
        """A class that was inlined is `__main__`'s."""
        modules = {
            "__main__",
            *(part for file in self.original.sources for part in PurePath(file).with_suffix("").parts),
        }
        message = re.sub(rf"(?<![\w./])(?:(?:{'|'.join(map(re.escape, modules))})\.)+(?=[A-Z])", "", failure.message)
        return _ADDED_BY_PYTEST.sub("", message) if failure.type == "AssertionError" else message


@dataclass(frozen=True, kw_only=True)
class _Following(Oracle):
    hunt: Hunt
    program: Program

    def judge(self, reading: Reading) -> Judgement:
        traced = [self.hunt.traced(failure, self.program) for failure in reading.failures]
        stack, seen = self.hunt.stack, {}
        for own, each in zip(reading.failures, traced, strict=True):
            is_on_the_way = each.kind == "hang" or all((line.file, line.line) in stack for line in each.place or ())
            seen[_innermost(each) if is_on_the_way else each] = own
        plain = Oracle(self.failures, whole_suite=self.whole_suite, numbers_count=self.numbers_count)
        judgement = plain.judge(replace(reading, failures=tuple(seen)))
        found = (own for each, own in seen.items() if judgement.failure and each.summary == judgement.failure.summary)
        failure = next(found, judgement.failure)
        return replace(judgement, failure=failure, reason=failure.summary if failure else judgement.reason)


@dataclass(frozen=True, kw_only=True)
class _FollowingOutput(Oracle):
    program: Program

    def judge(self, reading: Reading) -> Judgement:
        shown = reading.shown and showing.as_written(reading.shown, self.failures[0], self.program)
        return Oracle(self.failures).judge(replace(reading, shown=shown))


def _statement(frame: Frame, program: Program) -> Frame | None:
    """None for a statement that shrinking wrote. A frame of any other file stays as it is."""
    file = os.path.normpath(frame.file)
    name = file if file in program.sources else next((n for n in program.sources if n.endswith(f"/{file}")), None)
    if name is None:
        return frame
    origin = program.sources[name].origins.get(frame.line)
    return origin and Frame(origin.file, origin.line, "")


def _innermost(failure: Failure) -> Failure:
    if failure.kind == "hang":
        return failure
    return replace(failure, place=failure.place and failure.place[-1:], clues=tuple(map(_innermost, failure.clues)))


def _lines(failure: Failure) -> Iterator[Frame]:
    yield from failure.place or ()
    yield from (line for strand in failure.strands for place in strand for line in place)
    for clue in failure.clues:
        yield from _lines(clue)
