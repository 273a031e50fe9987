"""Runs a run's trials: each at most once, from the journal where it can, and again when the machine is in trouble."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from repro import __version__, progress
from repro.axes.axis import Setup
from repro.engine import reuse
from repro.engine.circumstances import Circumstances, Ran, circumstances_of
from repro.engine.threads import Threads
from repro.envs import cache, uv
from repro.errors import MachineTrouble, Untestable
from repro.journal.records import TrialRecord
from repro.journal.result import Result, TrialSummary
from repro.journal.writing import Journal
from repro.runners.inputs import Inputs, inputs_key, inputs_of
from repro.runners.job import Cancelled, Job, Runner, Start
from repro.runners.outcome import Outcome
from repro.scenario.model import Scenario
from repro.verdict.oracle import Judgement, Reading
from repro.verdict.trouble import machine_trouble

if TYPE_CHECKING:
    from repro.engine.stand_ins import StandIns

T = TypeVar("T")
_TRIES_IN_TROUBLE = 3
# Beside those whose trials run, some threads install and some wait for others.
_SPARE_THREADS = 24
_NOT_INPUTS = {
    "name",
    "description",
    "bisect",
    "matrix",
    "exclude",
    "expect",
    "metric",
    "compare",
    "packages",
    "python",
    "project",
}


class OutOfTime(Exception):
    """The run's time budget is spent."""


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    """How many trials run at once. By default, as many as are safe, but a search tries one point at a time."""
    shortcuts: bool = True
    confirm: int | None = None
    """How often the good side must pass in all."""
    every_point: bool = False
    flaky: bool = False
    confidence: float = 0.95
    max_trials: int | None = None
    max_seconds: float | None = None
    """With `max_trials`, the budget of a flaky or metric search."""
    deadline: float | None = None
    """By time.monotonic(). After it, every trial raises OutOfTime."""


class Spot(NamedTuple):
    """Where a trial stands in the run."""

    axis: str
    subject: str
    point: str

    def __str__(self) -> str:
        point = self.point[:10] + self.point[40:] if self.axis == "commit" else self.point
        return f"{self.subject} {point}".strip()


@dataclass(frozen=True)
class Trial:
    id: str
    spot: Spot
    job: Job | None
    """None if the point could not be resolved."""
    outcome: Outcome
    reading: Reading
    cached: bool = False

    @property
    def setup(self) -> Setup:
        assert self.job is not None
        return Setup(self.job.scenario, self.job.lock, self.job.subject)


@dataclass
class Trials:
    """Every method may be called from any thread."""

    runner: Runner
    journal: Journal
    options: Options = field(default_factory=Options)
    qualified: Callable[[Result, Circumstances], Result] = lambda result, _: result
    """Adds to an answer what holds for its trials as a whole."""

    def __post_init__(self) -> None:
        self._guard = threading.Condition()
        self._trials: dict[str, Future[Trial]] = {}
        self._summaries: dict[str, TrialSummary] = {}
        self._inputs: dict[str, Inputs] = {}
        self._reading_inputs = threading.Lock()
        self._cancels: list[threading.Event] = []
        self._threads = Threads(_SPARE_THREADS + (self.options.jobs or 0))
        self._running = 0
        self._closed = False
        self._last_told = ""
        self._reusable: dict[str, Outcome | None] = {}
        self._ran: list[Ran] = []
        self._stand_ins: StandIns | None = None
        if self.options.deadline is not None:
            timer = threading.Timer(self.options.deadline - time.monotonic(), self._cancel_all)
            timer.daemon = True
            timer.start()

    def job(self, setup: Setup, start: Start = "warm", tests: Sequence[str] = (), record_models: bool = False) -> Job:
        key = inputs_key(setup.scenario)
        with self._reading_inputs:
            if key not in self._inputs:
                self._inputs[key] = inputs_of(setup.scenario)
        if not self.options.shortcuts:
            start, tests = "plain", ()
        return Job(setup.scenario, setup.lock, self._inputs[key], setup.subject, start, tuple(tests), record_models)

    def run(self, job: Job, spot: Spot, nth: int = 0, cancel: threading.Event | None = None) -> Trial:
        """The job's nth trial. Asking for the same one again gives the same trial."""
        identifier = self._identify(job, nth)
        while True:
            with self._guard:
                is_first = identifier not in self._trials
                promise = self._trials.setdefault(identifier, Future())
            if not is_first:
                with suppress(Cancelled):  # Whoever asked first lost interest, so it falls to this caller.
                    return promise.result()
                continue
            try:
                promise.set_result(self._obtain(identifier, job, spot, cancel or threading.Event()))
                return promise.result()
            except BaseException as error:
                with self._guard:
                    del self._trials[identifier]
                promise.set_exception(error)
                raise

    def untestable(self, spot: Spot, reason: str) -> Trial:
        """The record of a point for which there is no lock to run."""
        outcome = Outcome(untestable=reason)
        trial = Trial(cache.digest(spot, reason), spot, None, outcome, Reading(reason, ()))
        self.journal.add_trial(trial.id, TrialRecord(*spot, None, outcome), None)
        return trial

    def is_recorded(self, job: Job, nth: int = 0) -> bool:
        """Whether that trial would cost nothing."""
        identifier = self._identify(job, nth)
        return identifier in self._trials or self._earlier(identifier, job) is not None

    def report(self, trial: Trial, judgement: Judgement) -> None:
        """Puts a trial's verdict in the result and the journal. A later call for the same trial corrects it."""
        verdict, reason = judgement.verdict, judgement.reason
        summary = TrialSummary(trial.id, *trial.spot, verdict, reason, round(trial.outcome.seconds, 3), trial.cached)
        with self._guard:
            earlier, self._summaries[trial.id] = self._summaries.get(trial.id), summary
        if earlier != summary:
            self.journal.add_verdict(summary)
        if earlier is None or earlier.verdict != verdict:
            took = "on a second look" if earlier else "reused" if trial.cached else f"{trial.outcome.seconds:.1f} s"
            told = f"{trial.spot}: {verdict} ({took})" + (f"  {reason}" if verdict != "good" else "")
            if not earlier or told != self._last_told:
                progress.note(told)
            self._last_told = told

    def finish(self, result: Result) -> Result:
        """The result with the run's trials, after it is in the journal."""
        result = replace(result, runner=self.runner.name, trials=self.summaries(), run=self.journal.path.stem)
        result = self.qualified(result, self.circumstances())
        self.journal.add_result(result)
        return result

    def summaries(self) -> tuple[TrialSummary, ...]:
        """Of the trials that have a verdict so far."""
        with self._guard:
            return tuple(self._summaries.values())

    def finished(self) -> list[Trial]:
        """Those that have a verdict so far, but for the points that had no lock to run."""
        with self._guard:
            promises = [self._trials[identifier] for identifier in self._summaries if identifier in self._trials]
        return [promise.result() for promise in promises]

    def circumstances(self) -> Circumstances:
        return circumstances_of(list(self._ran))

    def stand_ins(self) -> "StandIns":
        from repro.engine.stand_ins import StandIns

        with self._guard:
            self._stand_ins = self._stand_ins or StandIns(self.runner)
            return self._stand_ins

    def capacity(self, scenario: Scenario) -> int:
        return self.options.jobs or self.runner.capacity(scenario)

    def width(self, scenario: Scenario) -> int:
        """How many points a search tries at once."""
        return self.options.jobs or self.runner.width(scenario)

    def spawn(self, call: Callable[[], T]) -> Future[T]:
        """Starts a call in a thread that does not hold up Ctrl-C."""
        return self._threads.spawn(call)

    def together(self, calls: Iterable[Callable[[], T]]) -> list[T]:
        """Runs them side by side. Their trials still wait for a place, so scripts run one at a time."""
        return self._threads.together(calls)

    def close(self) -> None:
        self._closed = True
        self._cancel_all()
        with uv.stopped():
            self.runner.close()
            self._threads.close(seconds=2)
        self.journal.close()

    def _identify(self, job: Job, nth: int) -> str:
        """Of all that a trial is given. `reuse` adds what it was seen to read."""
        scenario = job.scenario.model_dump(mode="json", exclude=_NOT_INPUTS) | {"size": job.scenario.size}
        scenario |= {"compare": job.scenario.compare.recorded} if job.scenario.compare else {}
        place = self.runner.name, self.runner.identity(job.scenario)
        way = job.subject, job.start, job.tests, job.record_models
        return f"{cache.digest(__version__, scenario, job.lock.key, job.inputs.digest, place, way)}-{nth}"

    def _earlier(self, identifier: str, job: Job) -> Outcome | None:
        if identifier not in self._reusable:
            records = self.journal.earlier_trials(identifier)
            holding = (r.outcome for r, resuming in records if reuse.still_holds(r.outcome, job, self.runner, resuming))
            usable = (each for each in holding if not job.scenario.tiny or self.stand_ins().adopts(each))
            self._reusable[identifier] = next(usable, None)
        return self._reusable[identifier]

    def _obtain(self, identifier: str, job: Job, spot: Spot, cancel: threading.Event) -> Trial:
        earlier = self._earlier(identifier, job)
        outcome = earlier or reuse.with_project_stamps(self._attempt(job, spot, cancel), job)
        if self._closed:
            raise Cancelled
        self._ran.append(Ran(str(spot), job, outcome))
        record = TrialRecord(*spot, job.lock.key, outcome, self.journal.changed_keys(job.scenario))
        self.journal.add_trial(identifier, record, job.lock)
        reading = Reading.of(outcome, job.scenario)
        if job.scenario.metric:
            from repro.verdict.metrics import measured

            reading = measured(reading, outcome, job.scenario.metric)
        if job.scenario.compare:
            from repro.verdict.showing.failures import shown_by

            reading = replace(reading, shown=shown_by(outcome, job.lock))
        return Trial(identifier, spot, job, outcome, reading, cached=earlier is not None)

    def _attempt(self, job: Job, spot: Spot, cancel: threading.Event) -> Outcome:
        for tries_left in reversed(range(_TRIES_IN_TROUBLE)):
            try:
                self._check(cancel)
                self.runner.prepare(job)
            except Untestable as obstacle:
                return Outcome(untestable=obstacle.cause)
            try:
                with self._place(job.scenario, cancel), progress.Activity(f"running {spot}"):
                    outcome = (self.stand_ins() if job.scenario.tiny else self.runner).run(job, cancel)
                failures = Reading.of(outcome, job.scenario).failures
                if not (trouble := machine_trouble(outcome, failures, job.scenario)):
                    return outcome
                cause = f"In the trial of {spot}, {trouble}: {failures[0].summary}"
                raise MachineTrouble(cause, "That is no verdict. Once it is put right, the same command resumes.")
            except Untestable as obstacle:
                return Outcome(untestable=obstacle.cause)
            except Cancelled:
                self._check(cancel)
                raise
            except MachineTrouble as error:
                self._check(cancel)
                if not tries_left:
                    raise
                progress.note(f"{error.cause} Trying again.")
                cancel.wait(_TRIES_IN_TROUBLE - tries_left)
        raise AssertionError("the last try returns or raises")

    @contextmanager
    def _place(self, scenario: Scenario, cancel: threading.Event) -> Iterator[None]:
        capacity = 1 if scenario.metric else self.capacity(scenario)
        with self._guard:
            self._threads.most = max(self._threads.most, _SPARE_THREADS + capacity)
            while self._running >= capacity:
                self._guard.wait(0.2)
                self._check(cancel)
            self._check(cancel)
            self._running += 1
            self._cancels.append(cancel)
        try:
            yield
        finally:
            with self._guard:
                self._running -= 1
                self._cancels.remove(cancel)
                self._guard.notify_all()

    def _check(self, cancel: threading.Event) -> None:
        if self.options.deadline is not None and time.monotonic() >= self.options.deadline:
            raise OutOfTime
        if cancel.is_set() or self._closed:
            raise Cancelled

    def _cancel_all(self) -> None:
        with self._guard:
            for cancel in self._cancels:
                cancel.set()
