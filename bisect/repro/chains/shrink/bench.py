"""Tries smaller cases, and keeps the smallest whose good side passes and whose bad side fails in the hunted way."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from repro import progress
from repro.axes.axis import Setup
from repro.chains.shrink import harm, showing
from repro.chains.shrink.case import Case, Held, Start
from repro.chains.shrink.folders import Folders
from repro.chains.shrink.hunt import Hunt
from repro.engine.context import Context
from repro.engine.methods.certain import Certain
from repro.engine.reducing import reduce
from repro.engine.single import Tried
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Spot, Trial, Trials
from repro.runners.job import Cancelled
from repro.search.positions import Verdict
from repro.search.subsets import Changes, Needs
from repro.verdict.failure import Failure
from repro.verdict.metrics import MetricOracle
from repro.verdict.oracle import Oracle

# An edit can make a loop endless, so a case gets a few times what the run's trials took.
_PATIENCE, _LEAST_SECONDS = 5, 10
_RUNS_TO_CONFIRM = 5


class Bench:
    def __init__(self, start: Start, trials: Trials, folders: Folders) -> None:
        self.start, self.trials, self.folders = start, trials, folders
        self.hunt = Hunt(start.failure, start.written or start.case.program)
        self.history: list[Held] = []
        """Every case that held, in order."""
        self.last: Tried | None = None
        """The latest trial of a case."""
        self._ends_at = float("inf")
        self._began = time.monotonic()
        self._own_reach: frozenset[str] = frozenset()
        self._spots: dict[object, int] = {}

    @property
    def case(self) -> Case:
        return self.history[-1].case

    def allow(self, seconds: float) -> None:
        """Since the first trial. Up to half of it is left for the confirmation."""
        own = self.history[-1].good.outcome.seconds + self.history[-1].bad.outcome.seconds
        self._ends_at = self._began + seconds - min(seconds / 2, own * _RUNS_TO_CONFIRM / 2 + self.start.seconds)

    def attempt(self, case: Case | None, what: str, is_harmless: bool = False) -> bool:
        """Takes the case if it holds. `is_harmless` if among the user's files it does as the last. Raises OutOfTime."""
        if case is None or (self.history and case == self.case):
            return case is not None
        progress.narrowed(f"{self._size()} left: {what}")
        good, bad = self.folders.setups(case)
        for nth in range(self.start.tries):
            if (failing := self._try(case, bad, 1, nth)).judgement.verdict != "good":
                break
        if failing.judgement.verdict != "bad" or (passing := self._try(case, good, 0)).judgement.verdict != "good":
            return False
        held = Held(case, passing.trial, failing.trial)
        reach = harm.reach_of(held, self.start, self.folders.of(case))
        if not self.history:
            self._own_reach = reach
            self.folders.places = tuple(sorted(p for p in reach if not p.startswith(f"{self.start.root}/")))
        elif (not is_harmless and harm.is_harmful(reach, self._own_reach)) or harm.reads_leftovers(held):
            return False
        self.history.append(held)
        return True

    def thin(
        self,
        parts: Sequence[str],
        build: Callable[[Changes], Case | None],
        what: str,
        stride: int | None = None,
        needs: Needs | None = None,
    ) -> Changes:
        """Takes the case with as few of its parts as hold. By default the first try is without any."""
        return reduce(parts, lambda kept: self.attempt(build(kept), what), needs or {}, stride or len(parts))

    def watch(self, case: Case, *sides: int) -> list[Trial]:
        """Runs a case for what it notes. It has no verdict. The good side is 0, and the bad one 1."""
        setups = self.folders.setups(case)
        return [self._run(case, setups[side], side, 0) for side in sides]

    def confirmed(self, case: Case) -> tuple[Held, int, int] | None:
        """The trials of new processes, with how often the good side passed and the bad side failed."""
        progress.narrowed("confirming the result in new processes")
        stage = Stage(Context(case.scenario, self.trials, self.oracle(case)))
        good, bad = map(Series, self.start.spots, self.folders.setups(case))
        stage.run(good, "plain")
        stage.run(bad, "plain")
        try:
            if self.start.tries == 1:
                Certain().confirm(stage, [good], bad)
            while self.start.tries > max(len(good.trials), stage.tally(good)["bad"] * self.start.tries):
                stage.run(good, "fresh")
            while stage.tally(bad)["bad"] < 2 and len(bad.trials) < 2 * self.start.tries:
                stage.run(bad, "fresh")
        except Disagrees:
            return None
        passed, failed = stage.tally(good)["good"], stage.tally(bad)["bad"]
        is_true = passed == len(good.trials) and failed > 1
        return (Held(case, good.trials[0], stage.typical(bad, "bad")), passed, failed) if is_true else None

    def oracle(self, case: Case) -> Oracle:
        if self.start.threshold and case.scenario.metric:
            threshold, is_higher = self.start.threshold
            return replace(MetricOracle.of(case.scenario.metric), threshold=threshold, higher_is_worse=is_higher)
        hunting = self.hunt.oracle(case)
        if "outputs_match" in case.scenario.checks:
            return replace(hunting, reference=self.watch(case, 0)[0].reading.outputs)
        return hunting

    def failure_in(self, held: Held) -> Failure | None:
        """As this case shows it, for whoever has that case alone."""
        if self.start.failure.kind == "output":
            return showing.restated(self.start.failure, held)
        return self.oracle(held.case).judge(held.bad.reading).failure

    def verdict_on_the_last(self) -> Verdict:
        return self.last.judgement.verdict if self.last else "skip"

    def _try(self, case: Case, setup: Setup, side: int, nth: int = 0) -> Tried:
        trial = self._run(case, setup, side, nth)
        self.last = Tried(trial, self.oracle(case).judge(trial.reading))
        with progress.shown_by(progress.Progress()):
            self.trials.report(*self.last)
        return self.last

    def _run(self, case: Case, setup: Setup, side: int, nth: int) -> Trial:
        if (left := self._ends_at - time.monotonic()) <= 0:
            raise OutOfTime
        job = self.trials.job(self._hurried(setup), "warm", [case.test] if case.test and case.is_alone else ())
        axis, subject, point = self.start.spots[side]
        number = self._spots.setdefault(repr((self.folders.of(case), case.bad)), len(self._spots) + 1)
        cancel = threading.Event()
        timer = threading.Timer(min(left, threading.TIMEOUT_MAX), cancel.set)
        timer.daemon = True
        timer.start()
        try:
            return self.trials.run(job, Spot(axis, subject, f"{point}, case {number}"), nth, cancel)
        except Cancelled:
            if time.monotonic() < self._ends_at:
                raise
            raise OutOfTime from None
        finally:
            timer.cancel()

    def _hurried(self, setup: Setup) -> Setup:
        limit = max(_LEAST_SECONDS, round(_PATIENCE * self.start.seconds))
        if not self.history or self.start.failure.kind == "hang" or limit >= setup.scenario.timeout:
            return setup
        return replace(setup, scenario=setup.scenario.model_copy(update={"timeout": limit}))

    def _size(self) -> str:
        case = self.case if self.history else self.start.case
        lines, count = case.program.lines, len(case.bad.lock.pins)
        return f"{lines} line{'s' * (lines != 1)}" if lines else f"{count} package{'s' * (count != 1)}"

    def stop_the_clock(self) -> None:
        self._ends_at = float("inf")
