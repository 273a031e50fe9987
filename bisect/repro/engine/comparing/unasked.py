"""Notices that two ends which both pass print something else, where nobody asked to compare them."""

from dataclasses import replace

from repro.engine.findings import NoAnswer
from repro.engine.points import Points
from repro.engine.stage import Series
from repro.payload.showing.items import Shown
from repro.scenario.comparing import Compare
from repro.verdict.showing.failures import brief, shown_by
from repro.verdict.showing.separating import Sides, separating


def noting_output(points: Points, stop: NoAnswer, good: Series, bad: Series) -> NoAnswer:
    """The bad end has run three times by now, and the good one runs again if they seem to differ."""
    while found := separating(Sides(_printed(good), _printed(bad)), Compare().tolerance):
        if len(good.trials) > 1:
            return replace(stop, facts={**stop.facts, "differs": brief(found[0].difference)})
        points.run(good, "plain")
    return stop


def _printed(series: Series) -> list[Shown]:
    return [shown_by(trial.outcome, trial.setup.lock) for trial in series.trials]
