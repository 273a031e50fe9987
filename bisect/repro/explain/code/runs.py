"""What a diagnostic trial was seen to run of the subject."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from repro.runners.outcome import Outcome


class Call(NamedTuple):
    path: str
    line: int
    function: str
    caller: str
    """The file of the subject's nearest frame above it. Empty if there is none."""
    caller_line: int


@dataclass(frozen=True)
class Run:
    working: Mapping[str, frozenset[int]] = field(default_factory=dict)
    """Each file's lines that ran outside any import of the subject."""
    importing: Mapping[str, frozenset[int]] = field(default_factory=dict)
    calls: tuple[Call, ...] = ()
    """The first of each function outside an import, in order."""
    returns: Mapping[tuple[str, int], Mapping[str, str]] = field(default_factory=dict)
    """By a function's file and first line, in order: digests of its variables and of `return` when it first ended.

    A module has the line 0.
    """

    @classmethod
    def of(cls, outcome: Outcome) -> "Run":
        for note in outcome.noted("ran"):
            with suppress(KeyError, TypeError, ValueError, IndexError, AttributeError):
                working, importing = (
                    {str(path): frozenset(map(int, both[at])) for path, both in note["lines"].items()} for at in (0, 1)
                )
                calls = (Call(str(a), int(b), str(c), str(d), int(e)) for a, b, c, d, e in note["calls"])
                returns = {(str(a), int(b)): dict(each.split("=") for each in c.split()) for a, b, c in note["returns"]}
                return cls(working, importing, tuple(calls), returns)
        return cls()

    def level(self, path: str, lines: range) -> int:
        """2 if one of these lines ran at work, 1 if only during an import, and else 0."""
        at_work, at_import = (each.get(path, frozenset()) for each in (self.working, self.importing))
        return 2 if not at_work.isdisjoint(lines) else int(not at_import.isdisjoint(lines))
