"""What every method offers the engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from repro.engine.findings import NoAnswer, OnAxis
from repro.engine.points import Points
from repro.engine.stage import Series, Stage
from repro.search.positions import Verdict

F = TypeVar("F", bound=OnAxis)


class Method(ABC):
    compares_ends = True
    """Whether one run of the good end says little, so that `locate` has the last word on it."""

    @abstractmethod
    def begin(self, points: Points) -> None:
        """Gives the ends their first trials."""

    @abstractmethod
    def provoke(self, points: Points) -> NoAnswer | None:
        """Learns the failure from the bad end, or says why that does not show it."""

    @abstractmethod
    def decide(self, stage: Stage, series: Series) -> Verdict:
        """The verdict on a series that has had its first trial, after as many more as that takes."""

    @abstractmethod
    def locate(self, points: Points, confirms: bool) -> OnAxis:
        """Closes in on the flip between two settled ends."""

    @abstractmethod
    def confirm(self, stage: Stage, passing: Sequence[Series], failing: Series, passes: int | None = None) -> None:
        """Raises Disagrees unless each does again what it did."""

    def is_spent(self, points: Points) -> bool:
        """Whether a budget of this method's own has run out."""
        return False


def unhunted(points: Points) -> NoAnswer:
    """For a bad end that neither passes nor shows the hunted failure."""
    trial = points.typical(points.seen[points.ends.bad])
    is_own = points.judge(trial).failure and not trial.reading.needs_network
    return points.no_answer("fails otherwise" if is_own else "untestable")


def spent(points: Points, finding: F) -> F:
    """The finding, with the budget that ran out."""
    return (
        finding.remarking("time") if points.is_out_of_time else finding.remarking("budget", trials=points.most_trials)
    )
