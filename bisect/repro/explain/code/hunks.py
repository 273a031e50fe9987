"""A hunk: the smallest stretch of a file that can be taken from the other side and leave it well formed."""

from dataclasses import dataclass, field
from typing import Literal

from repro.explain.code.syntax import Names

GOOD, BAD = 0, 1
Kind = Literal["statement", "import", "header", "definition", "file"]


@dataclass(frozen=True)
class Part:
    """A hunk on one side. If that side lacks it, it is empty, and stands where it would go."""

    start: int
    end: int
    text: str = ""
    names: Names = field(default_factory=Names)
    probe: range = range(0)
    """The lines, counted from 1, of which one runs if this does. For a function they are its body."""
    whole: range = range(0)
    """The lines of the function that holds it, or else of its statement."""
    statement: int = 0
    """Where its statement starts."""
    scope: frozenset[str] = frozenset()
    """All that the function around it has bound by the time it ends."""


@dataclass(frozen=True, eq=False)
class Hunk:
    path: str
    name: str
    """Of its function, or else of what its statement defines, with the classes around it."""
    kind: Kind
    parts: tuple[Part, Part]
    """The good side's and the bad side's."""
    inside: Literal["module", "class", "function"] = "module"
    indent: str = ""
    is_typing: bool = False
    """Whether only annotations differ."""

    @property
    def key(self) -> str:
        return (
            f"{self.path}:{self.parts[GOOD].start}-{self.parts[GOOD].end}:{self.parts[BAD].start}-{self.parts[BAD].end}"
        )


@dataclass(frozen=True)
class Compared:
    """One file of the two trees."""

    hunks: tuple[Hunk, ...] = ()
    bound: tuple[frozenset[str], frozenset[str]] = (frozenset(), frozenset())
    """What each side's module binds."""
