"""Turns a stage's measurements, failure rates and probabilities into plots with a row for each point."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Literal

from pydantic import BaseModel, FiniteFloat, ValidationError

from repro.journal.result import StageSummary, TrialSummary

_MOST_ROWS = 40
_MOST_DOTS = 200


@dataclass(frozen=True)
class PlotRow:
    """Places are percentages of the plot's width."""

    point: str
    value: str
    bar: float | None = None
    dots: tuple[tuple[float, bool], ...] = ()
    """Each measurement's place, and whether it is on the bad side."""


@dataclass(frozen=True)
class Plot:
    title: str
    rows: tuple[PlotRow, ...]
    line: float | None = None
    """The threshold's place."""
    low: str = "0%"
    high: str = "100%"
    note: str = ""


class _Metric(BaseModel):
    name: str
    threshold: FiniteFloat | None = None
    worse: Literal["higher", "lower"] | None = None
    values: dict[str, list[FiniteFloat]]


class _Details(BaseModel):
    metric: _Metric | None = None
    probabilities: dict[str, FiniteFloat] = {}


def plots_of(stage: StageSummary, trials: Sequence[TrialSummary]) -> list[Plot]:
    details = _Details()
    with suppress(ValidationError):
        details = _Details.model_validate(stage.details)
    first = _measurements(details.metric, stage) if details.metric else _rates(stage, trials)
    return [plot for plot in (first, _probabilities(details.probabilities, stage)) if plot and plot.rows]


def _in_order(points: Sequence[str], stage: StageSummary) -> list[str]:
    positions = {point: position for position, point in enumerate(stage.points)}
    return sorted(points[:_MOST_ROWS], key=lambda point: positions.get(point, 0))


def _measurements(metric: _Metric, stage: StageSummary) -> Plot | None:
    every = [value for values in metric.values.values() for value in values]
    if not every:
        return None
    threshold = metric.threshold
    every += [] if threshold is None else [threshold]
    low, high = min(every), max(every)

    def place(value: float) -> float:
        return 100 * (value - low) / (high - low) if high > low else 50

    def is_bad(value: float) -> bool:
        return threshold is not None and (value < threshold if metric.worse == "lower" else value > threshold)

    rows = []
    for point in _in_order([point for point, values in metric.values.items() if values], stage):
        values = metric.values[point]
        rows.append(
            PlotRow(point, f"{median(values):.4g}", dots=tuple((place(v), is_bad(v)) for v in values[:_MOST_DOTS]))
        )
    note = "Each mark is a run, and the number is their median."
    if threshold is not None:
        note += f" The dashed line is the threshold, {threshold:.4g}. Filled squares are on its bad side."
    line = None if threshold is None else place(threshold)
    return Plot(metric.name, tuple(rows), line, f"{low:.4g}", f"{high:.4g}", note)


def _rates(stage: StageSummary, trials: Sequence[TrialSummary]) -> Plot | None:
    """Only where some point both passed and failed."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        if (trial.axis, trial.subject) == (stage.axis, stage.subject) and trial.verdict != "skip":
            counts[trial.point][trial.verdict] += 1
    if not any(len(count) > 1 for count in counts.values()):
        return None
    points = _in_order(sorted(counts, key=lambda point: -counts[point].total()), stage)
    tallies = ((point, counts[point]["bad"], counts[point].total()) for point in points)
    return Plot("Runs that failed", tuple(PlotRow(p, f"{bad} of {runs}", 100 * bad / runs) for p, bad, runs in tallies))


def _probabilities(chances: dict[str, float], stage: StageSummary) -> Plot:
    likely = sorted((point for point in chances if chances[point] >= 0.001), key=lambda point: -chances[point])
    rows = tuple(PlotRow(point, f"{chances[point]:.1%}", 100 * chances[point]) for point in _in_order(likely, stage))
    note = "Less likely points are left out." if len(rows) < len(chances) else ""
    return Plot("The chance that the change came with this point", rows, note=note)
