"""Lays out a stage's points as a strip, with the untried ones shrunk."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from repro.journal.result import StageSummary, TrialSummary

_MOST_TICKS = 12


@dataclass(frozen=True, slots=True)
class Tile:
    verdict: str
    """good, bad, skip, mixed for a point that both passed and failed, or untried."""
    points: tuple[str, ...]
    """One point, or a run of untried ones."""
    tally: str = ""
    role: str = ""
    """What the answer says of it."""
    trial: int | None = None
    """The number of its first trial."""

    @property
    def as_ticks(self) -> bool:
        return len(self.points) <= _MOST_TICKS


def tiles_of(stage: StageSummary, trials: Sequence[TrialSummary]) -> list[Tile]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    first: dict[str, int] = {}
    # A trial of several packages at once stands for the points that the stage names it for.
    named = {identifier: point for point, identifier in stage.details.get("trials", {}).items()}
    for number, trial in enumerate(trials, 1):
        is_own = (trial.axis, trial.subject) == (stage.axis, stage.subject)
        if point := trial.point if is_own else named.get(trial.id):
            counts[point][trial.verdict] += 1
            first.setdefault(point, number)
    tiles = []
    for tried, run in groupby(stage.points, key=lambda point: point in counts):
        if tried:
            tiles += [_tile(point, counts[point], _role(point, stage), first[point]) for point in run]
        else:
            tiles.append(Tile("untried", tuple(run)))
    return tiles


def _tile(point: str, count: Counter[str], role: str, trial: int) -> Tile:
    good, bad = count["good"], count["bad"]
    if good and bad:
        return Tile("mixed", (point,), f"{bad} of {good + bad} fail", role, trial)
    verdict, runs, word = ("bad", bad, "fails") if bad else ("good", good, "passes") if good else ("skip", 0, "skipped")
    return Tile(verdict, (point,), f"{word} \u00d7{runs}" if runs > 1 else word, role, trial)


def _role(point: str, stage: StageSummary) -> str:
    if "marks" in stage.details:
        return str(stage.details["marks"].get(point, ""))
    if stage.status == "found" and point in (stage.before, stage.after):
        last, first = ("last good", "first bad") if stage.find == "regression" else ("last bad", "first good")
        return first if point == stage.after else last
    return "candidate" if stage.status == "range" and point in stage.candidates else ""
