"""Which changes turn one side's verdict into the other's? Unlike in `minimise`, nothing is known of the whole set."""

import time
from collections.abc import Callable, Sequence

from repro.axes.axis import Setup
from repro.engine.budget import Budget
from repro.engine.context import Context
from repro.engine.methods.choice import method_for
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.search.positions import Verdict
from repro.search.subsets import Changes, Needs, Try, first_cause

# One run found the mix, and one more in a new process confirms it. Its base has been confirmed in full.
_RUNS = 2


class OutOfTrials(Exception):
    """The budget's trials are spent."""


class Mixes(Stage):
    """Trials of setups between a good side and a bad one, within a budget."""

    def __init__(self, context: Context, good: Trial, bad: Trial, budget: Budget) -> None:
        super().__init__(context, good.id, bad.id)
        self.sides, self.budget = (good, bad), budget
        self.seen: dict[object, tuple[Series, Verdict]] = {}
        self._before, self._began = len(self.trials.summaries()), time.monotonic()

    @property
    def spent(self) -> int:
        return len(self.trials.summaries()) - self._before

    def check(self, reserve: int = 1) -> None:
        """Raises unless there is room for a trial, with `reserve` left over for the confirmation."""
        if self.spent + reserve >= self.budget.trials:
            raise OutOfTrials
        if self.budget.seconds is not None and time.monotonic() - self._began >= self.budget.seconds:
            raise OutOfTime

    def decide(self, key: object, build: Callable[[], tuple[Spot, Setup]]) -> tuple[Series, Verdict]:
        """The setup is built only if it has to run."""
        if key not in self.seen:
            self.check()
            self.run(series := Series(*build()))
            self.seen[key] = series, method_for(self.context).decide(self, series)
        return self.seen[key]

    def confirm(self, series: Series, verdict: Verdict) -> int:
        """How often it gave that verdict in all, or 0 if it would not again."""
        side = self.sides[verdict == "good"]
        base = Series(side.spot, side.setup)
        self.run(base)
        passing, failing = (series, base) if verdict == "good" else (base, series)
        passes = self.trials.options.confirm or (None if self.oracle.races else _RUNS)
        try:
            method_for(self.context).confirm(self, [passing], failing, passes)
        except Disagrees:
            return 0
        return self.tally(series)[verdict] or len(series.trials)


def smallest(changes: Sequence[str], flips: Callable[[Changes], bool | None], needs: Needs) -> Changes:
    """All of them flip the verdict, and the likeliest come first. `flips` gives None for a skip."""
    seen: dict[Changes, str] = {}
    while isinstance(step := first_cause(changes, seen, needs), Try):
        seen[step.applied] = {True: "bad", False: "good", None: "skip"}[flips(step.applied)]
    return step.applied
