"""The trials of one search, judged by what it has learned to hunt."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from repro.axes.axis import Setup
from repro.engine.context import Context
from repro.engine.trials import Spot, Trial
from repro.envs import cache
from repro.envs.anchor import Attempt
from repro.runners.job import Job, Start
from repro.search.positions import Verdict
from repro.verdict.oracle import Judgement, Oracle

_MOST_TRIALS = 1000
_RUNS_TO_SEE_NOISE = 3


@dataclass(eq=False)
class Series:
    """The trials of one setup. With no setup, its one trial says why there is none."""

    spot: Spot
    setup: Setup | None
    attempt: Attempt = "kept"
    trials: list[Trial] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """All that each trial took, the building of its environment included."""
    asked: Counter[object] = field(default_factory=Counter)


class Disagrees(Exception):
    """One setup has both passed and failed."""

    def __init__(self, series: Series) -> None:
        self.series = series


class Stage:
    """Its methods may be called from several threads."""

    def __init__(self, context: Context, *identity: object) -> None:
        options = context.trials.options
        self.context, self.trials = context, context.trials
        self.exemplar: Series | None = None
        """The bad end, or whatever else is known to show the hunted failure."""
        self.most_trials = options.max_trials or _MOST_TRIALS
        self._deadline = min(time.monotonic() + (options.max_seconds or math.inf), options.deadline or math.inf)
        self._turn = int.from_bytes(cache.digest(identity, context.scenario.metric, options.confidence).encode()[:5])
        self._turn *= 100_000
        self._all: list[Series] = []
        self._judged: dict[str, tuple[Oracle, Judgement]] = {}
        self._guard, self._learning = threading.Lock(), threading.RLock()

    @property
    def oracle(self) -> Oracle:
        return self.context.oracle

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def open(self, series: Series, cancel: threading.Event | None = None) -> Series:
        """Gives the series its first trial. A skip gets a second look, in case it is the hunted failure after all."""
        trial = series.trials[0] if series.trials else self.run(series, cancel=cancel)
        if self.judge(trial).verdict == "skip" and trial.job:
            if any(failure.test in trial.job.tests for failure in trial.reading.failures):
                self.try_whole_suite(series, cancel)
            self._learn_noise(series)
        return series

    def try_whole_suite(self, series: Series, cancel: threading.Event | None = None) -> None:
        """A test may need what an earlier one sets up. If that changes the verdict, every later trial runs them all."""
        whole = Series(series.spot, series.setup)
        verdict = self.judge(self.run(whole, cancel=cancel, is_whole=True)).verdict
        if verdict not in ("skip", self.verdict(series)):
            self.set_oracle(replace(self.oracle, whole_suite=True))
            series.trials, series.asked = whole.trials, whole.asked

    def _learn_noise(self, series: Series) -> None:
        """What differs from the hunted failure only in its message may differ in every run."""
        with self._learning:
            exemplar, reading = self.exemplar, series.trials[0].reading
            while exemplar and len(exemplar.trials) < _RUNS_TO_SEE_NOISE and self.verdict(series) == "skip":
                if not exemplar.setup or not self.oracle.resembles(reading):
                    return
                self.sample(exemplar)

    def sample(self, exemplar: Series) -> None:
        """Runs what is known to fail once more, and hunts the way in which it does."""
        trial = self.run(exemplar)
        if self.judge(trial).verdict == "good" and not self.context.is_flaky:
            raise Disagrees(exemplar)
        self.learn(trial)

    def job(self, setup: Setup, start: Start | None = None, is_whole: bool = False) -> Job:
        if self.context.start == "plain":
            return self.trials.job(setup, "plain")
        return self.trials.job(setup, start or self.context.start, () if is_whole else self.oracle.tests)

    def run(
        self, series: Series, start: Start | None = None, cancel: threading.Event | None = None, is_whole: bool = False
    ) -> Trial:
        """The series' next trial."""
        if series.setup is None:
            return series.trials[0]
        job = self.job(series.setup, start, is_whole)
        way = job.start, job.tests
        with self._guard:
            nth = series.asked[way]
            series.asked[way] += 1
        try:
            return self._add(series, job, nth, cancel)
        except BaseException:
            with self._guard:
                series.asked[way] -= series.asked[way] == nth + 1
            raise

    def run_in_turn(self, series: Series) -> Trial:
        """A timed run compares only with the one beside it, so it is numbered by its place in this very search."""
        self._turn += 1
        return self._add(series, self.job(series.setup), self._turn, None) if series.setup else series.trials[0]

    def _add(self, series: Series, job: Job, nth: int, cancel: threading.Event | None) -> Trial:
        began = time.monotonic()
        trial = self.trials.run(job, series.spot, nth, cancel)
        series.seconds[trial.id] = max(time.monotonic() - began, trial.outcome.seconds)
        return self.keep(series, trial)

    def keep(self, series: Series, trial: Trial) -> Trial:
        with self._guard:
            self._all += [] if series.trials else [series]
            series.trials.append(trial)
        self.trials.report(trial, self.judge(trial))
        return trial

    def is_recorded(self, series: Series) -> bool:
        """Whether the series' next trial would cost nothing."""
        job = self.job(series.setup) if series.setup else None
        return job is not None and self.trials.is_recorded(job, series.asked[job.start, job.tests])

    def judge(self, trial: Trial) -> Judgement:
        judgement, shortage = self._by_oracle(trial), self.context.shortage
        if shortage and judgement.verdict == "skip" and judgement.failure and (own := shortage(trial)):
            hunted = (each for series in list(self._all) for each in series.trials)
            if any(self._by_oracle(each).verdict == "bad" and shortage(each) == own for each in hunted):
                return replace(judgement, verdict="bad")
        return judgement

    def _by_oracle(self, trial: Trial) -> Judgement:
        oracle, known = self.oracle, self._judged.get(trial.id)
        if known is None or known[0] is not oracle:
            known = self._judged[trial.id] = oracle, oracle.judge(trial.reading)
        return known[1]

    def set_oracle(self, oracle: Oracle) -> None:
        """Judges every trial anew."""
        if oracle != self.oracle:
            self.context = replace(self.context, oracle=oracle)
            for trial in [trial for series in list(self._all) for trial in series.trials]:
                self.trials.report(trial, self.judge(trial))

    def learn(self, trial: Trial) -> None:
        """Hunts the way in which this trial of the bad end failed too."""
        with self._learning:
            self.set_oracle(self.oracle.learning(trial.reading))

    def tally(self, series: Series) -> Counter[Verdict]:
        return Counter(self.judge(trial).verdict for trial in series.trials)

    def typical(self, series: Series, verdict: Verdict | None = None) -> Trial:
        """Its first trial with that verdict, or else its first that is not a skip."""
        wanted = (verdict,) if verdict else ("good", "bad")
        return next((trial for trial in series.trials if self.judge(trial).verdict in wanted), series.trials[0])

    def verdict(self, series: Series) -> Verdict:
        return self.judge(self.typical(series)).verdict
