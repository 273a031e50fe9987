"""Which changes turn one side's verdict into the other's? Unlike in `minimise`, nothing is known of the whole set."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from repro.axes.axis import Setup
from repro.engine.budget import Budget
from repro.engine.context import Context
from repro.engine.methods.choice import method_for
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.runners.job import Job
from repro.search.positions import Verdict
from repro.search.subsets import Changes, Needs, Try, first_cause, smallest

# One run found the mix, and one more in a new process confirms it. Its base has been confirmed in full.
_RUNS = 2
# About so many runs decide one mix, if the failure comes and goes.
_RUNS_TO_WEIGH = 10


class OutOfTrials(Exception):
    """The budget's trials are spent."""


class Mixes(Stage):
    """Trials of setups between a good side and a bad one, within a budget."""

    def __init__(self, context: Context, good: Trial, bad: Trial, budget: Budget) -> None:
        super().__init__(context, good.id, bad.id)
        self.bases = {"good": Series(bad.spot, bad.setup), "bad": Series(good.spot, good.setup)}
        """The side that a mix starts from, by the verdict that is wanted of the mix."""
        self.exemplar = self.bases["good"]
        self.seen: dict[object, tuple[Series, Verdict]] = {}
        self.is_doubtful = False
        """Whether the bad side has been seen to pass, so that two passes of a mix would say little."""
        is_weighed = context.is_flaky and self.trials.options.max_trials is None
        self.budget = replace(budget, trials=budget.trials * _RUNS_TO_WEIGH) if is_weighed else budget
        self._before, self._began = len(self.trials.summaries()), time.monotonic()
        # A search that proved its failure from the code has not yet run the bad side in a new process.
        self._reserve = _RUNS - self.trials.is_recorded(self.job(bad.setup, "fresh"))
        self._is_deciding = False

    @property
    def spent(self) -> int:
        return len(self.trials.summaries()) - self._before

    def check(self) -> None:
        """Raises unless there is room for a trial, and for the confirmation after it."""
        if self.spent + self._reserve >= self.budget.trials:
            raise OutOfTrials
        if self.budget.seconds is not None and time.monotonic() - self._began >= self.budget.seconds:
            raise OutOfTime

    def decide(self, key: object, build: Callable[[], tuple[Spot, Setup]]) -> tuple[Series, Verdict]:
        """The setup is built only if it has to run."""
        if key not in self.seen:
            self.check()
            self.run(series := Series(*build()))
            self._is_deciding = True
            try:
                self.seen[key] = series, method_for(self.context).decide(self, series)
            finally:
                self._is_deciding = False
        return self.seen[key]

    def _add(self, series: Series, job: Job, nth: int, cancel: threading.Event | None) -> Trial:
        """A flaky or a measured verdict takes many trials, and each counts."""
        if self._is_deciding:
            self.check()
        return super()._add(series, job, nth, cancel)

    def confirms(self, series: Series, verdict: Verdict) -> bool:
        """Whether the mix gives that verdict again, and the side that it starts from the other."""
        if not (base := self.bases[verdict]).trials:
            self.run(base)
        passing, failing = (series, base) if verdict == "good" else (base, series)
        passes = self.trials.options.confirm or (None if self.oracle.races or self.is_doubtful else _RUNS)
        try:
            method_for(self.context).confirm(self, [passing], failing, passes)
        except Disagrees:
            return False
        return True


def cut_down(changes: Sequence[str], flips: Callable[[Changes], bool | None], needs: Needs, is_tangled: bool) -> None:
    """Asks `flips` of ever smaller sets. All the changes flip the verdict, and the likeliest come first.

    `flips` gives None for a skip. Where most changes are needed, taking each away costs less than halving.
    """
    seen: dict[Changes, str] = {frozenset(): "good"}
    way = partial(smallest, stride=1) if is_tangled else first_cause
    while isinstance(step := way(changes, seen, needs), Try):
        seen[step.applied] = {True: "bad", False: "good", None: "skip"}[flips(step.applied)]
