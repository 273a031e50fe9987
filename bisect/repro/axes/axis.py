"""What every axis offers a search, and what the axes that move one package share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from repro.envs.anchor import Anchor, Attempt, Candidate
from repro.envs.lock import Lock
from repro.scenario.model import Scenario
from repro.search.positions import Flip

if TYPE_CHECKING:
    from repro.axes.sources import Sources


@dataclass(frozen=True)
class Setup:
    """All that a point stands for."""

    scenario: Scenario
    lock: Lock
    subject: str | None = None
    """The package that a trial must prove to come from the lock."""


class Axis(ABC):
    """An ordered list of points, older first. A position is an index into `labels`."""

    name: str
    """release, commit, nightly, date or setting."""
    subject: str
    """The package or the setting that varies."""
    labels: Sequence[str]
    tried: Collection[int] = ()
    """The positions that have had a trial, where that may make another point cheaper."""
    suspect: int | None = None
    """The position that made the change, by other evidence than this search's."""

    @property
    def noun(self) -> str:
        """The word for one point."""
        return self.name

    @property
    def nouns(self) -> str:
        return f"{self.noun[:-1]}ies" if self.noun.endswith("y") else f"{self.noun}s"

    def left(self, flip: Flip, is_likely: bool = False) -> str:
        """For the line of progress."""
        count, ends = len(flip.candidates), f"{self.shown(flip.before)} to {self.shown(flip.after)}"
        return f"{self.subject} {ends}: {'probably ' * is_likely}{count} {self.nouns if count > 1 else self.noun} left"

    @abstractmethod
    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        """Raises Untestable. It may be called from several threads, and more than once."""

    def shown(self, position: int) -> str:
        """The point as a sentence names it."""
        return self.labels[position]

    def size(self, position: int) -> int:
        """How many of the axis's things the point stands for."""
        return 1

    def obstacle(self, position: int) -> str | None:
        """Why the point cannot be tested, where that is known for free."""
        return None

    def cost(self, position: int) -> float:
        """Roughly the seconds before the point's first trial can start. 0 for anything quick."""
        return 0

    def prior(self, position: int) -> float:
        """How likely the point is to have made a change, against the others, before anything is read."""
        return 1

    def sources(self, flip: Flip) -> "Sources | None":
        """The subject's code across the flip, if it can be read without a trial."""
        return None

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """The packages that differ between two points' locks though the axis does not move them."""
        return set()

    def swapped(self, position: int, other: Lock) -> Setup | None:
        """The point with another's companions. None on an axis that has no companions. Raises Untestable."""
        return None

    def as_of_today(self) -> "Axis | None":
        """The same points with today's companions, if that could differ."""
        return None


class PackageAxis(Axis):
    """Moves one package, and keeps the anchor's versions of the others."""

    def __init__(self, scenario: Scenario, anchor: Anchor) -> None:
        assert anchor.subject is not None
        self.scenario = scenario
        self.anchor = anchor
        self.subject = anchor.subject

    @abstractmethod
    def candidate(self, position: int) -> Candidate:
        """Raises Untestable."""

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        return Setup(self.scenario, self.anchor.lock(self.candidate(position), attempt), self.subject)

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """One that is only gone from `other` cannot be running there."""
        return {move.name for move in one.moves_to(other) if move.name != self.subject and move.after}

    def swapped(self, position: int, other: Lock) -> Setup | None:
        return Setup(self.scenario, self.anchor.swapped(self.candidate(position), other), self.subject)

    def as_of_today(self) -> Axis | None:
        if (anchor := self.anchor.as_of_today()) is None:
            return None
        today = copy.copy(self)
        today.anchor = anchor
        return today
