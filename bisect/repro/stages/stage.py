"""One search on one axis: the trials of its points, judged by what it hunts."""

import threading
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace

from repro import progress
from repro.axes.axis import Axis, Setup
from repro.engine.trials import OutOfTime, Spot, Trial, Trials
from repro.envs.anchor import Attempt
from repro.errors import ReproError, Untestable
from repro.runners.job import Cancelled, Start
from repro.scenario.model import Scenario
from repro.search.positions import Verdict
from repro.verdict.hunt import Hunt, Judgement

_OLD_TOOLS = ("'pkg_resources'", "'setuptools'", "'distutils'")


class Stage:
    """Its methods may be called from several threads, for different positions or for repeats of one."""

    def __init__(self, axis: Axis, scenario: Scenario, trials: Trials, hunt: Hunt | None = None) -> None:
        self.axis = axis
        self.scenario = scenario
        self.trials = trials
        self.hunt = hunt or Hunt(expect=scenario.expect)
        self.start: Start = "warm"
        """`plain` once shortcuts have proved to change the verdict."""
        self.seen: dict[int, list[Trial]] = {}
        """Each tried position's trials, all of the one lock that stands for it."""
        self.first_locks: dict[int, list[Trial]] = defaultdict(list)
        """The trials of locks that were given up for a second try."""
        self._counts: Counter[object] = Counter()
        self._judged: dict[str, tuple[Hunt, Judgement]] = {}
        self._guard = threading.Lock()

    def observe(self, position: int, cancel: threading.Event | None = None) -> Trial:
        """The position's first trial. If that is a skip, the point gets a second try as of its own date."""
        if position not in self.seen:
            trial = self.try_lock(position, "kept", cancel)
            if self.judge(trial).verdict == "skip" and trial.job and trial.job.tests:
                trial = self._with_all_tests(position, trial, cancel)
            if self.judge(trial).verdict == "skip":
                trial = self.second_try(position, trial, cancel)
            self.seen[position] = [trial]
        return self.seen[position][0]

    def _with_all_tests(self, position: int, alone: Trial, cancel: threading.Event | None) -> Trial:
        """A test may need what an earlier one sets up. If that cures a skip, every later trial runs them all."""
        if not any(failure.test in self.hunt.tests for failure in alone.reading.failures):
            return alone
        trial = self.trials.run(self.trials.job(alone.setup, self.start), self.spot(position), cancel=cancel)
        self.trials.report(trial, self.judge(trial))
        if self.judge(trial).verdict == "skip":
            return alone
        self.hunt = replace(self.hunt, whole_suite=True)
        with self._guard:
            self._counts[position, trial.setup.lock.key, trial.job and trial.job.start, ()] += 1
        return trial

    def second_try(self, position: int, first: Trial, cancel: threading.Event | None = None) -> Trial:
        """The trial that stands for the point, after trying it as of its own date if that is another lock."""
        latest = first
        for attempt in ("own date", "with setuptools"):
            if attempt == "with setuptools" and not any(name in self.judge(latest).reason for name in _OLD_TOOLS):
                break
            try:
                setup = self.axis.setup(position, attempt)
            except Untestable as obstacle:
                progress.note(f"{self.spot(position)} cannot be tried as of its own date: {obstacle.cause}")
                break
            if latest.job and setup.lock.key == latest.job.lock.key:
                continue
            trial = self.run(setup, position, self.start, cancel)
            if trial.outcome.untestable and not latest.outcome.untestable:
                break
            self.first_locks[position].append(latest)
            latest = trial
        return latest

    def try_lock(self, position: int, attempt: Attempt, cancel: threading.Event | None = None) -> Trial:
        try:
            if obstacle := self.axis.obstacle(position):
                raise Untestable(obstacle)
            setup = self.axis.setup(position, attempt)
        except Untestable as reason:
            trial = self.trials.untestable(self.spot(position), reason.cause)
            self.trials.report(trial, self.judge(trial))
            return trial
        return self.run(setup, position, self.start, cancel)

    def repeat(self, position: int, start: Start | None = None, cancel: threading.Event | None = None) -> Trial:
        """One more trial of a position that was observed, with the same lock."""
        first = self.seen[position][0]
        if first.job is None:
            return first
        trial = self.run(first.setup, position, self.start if self.start == "plain" else start or "warm", cancel)
        self.seen[position].append(trial)
        return trial

    def run(
        self, setup: Setup, position: int, start: Start, cancel: threading.Event | None = None, label: str = ""
    ) -> Trial:
        """The next trial of any setup, listed under the position. It does not count towards the position's verdict."""
        job = self.trials.job(setup, start, () if self.start == "plain" else self.hunt.tests)
        key = (position, job.lock.key, job.start, job.tests)
        with self._guard:
            nth = self._counts[key]
            self._counts[key] += 1
        spot = self.spot(position)
        try:
            trial = self.trials.run(job, spot._replace(point=f"{spot.point} {label}") if label else spot, nth, cancel)
        except BaseException:
            with self._guard:
                self._counts[key] -= self._counts[key] == nth + 1
            raise
        self.trials.report(trial, self.judge(trial))
        return trial

    def prepare(self, position: int) -> None:
        """Builds a position's environment in the background, unless that would be a large download or a build."""

        def build() -> None:
            with suppress(ReproError):  # If the position is ever tried, its trial meets the same error.
                job = self.trials.job(self.axis.setup(position), self.start, self.hunt.tests)
                if not self.trials.is_recorded(job):
                    self.trials.runner.prepare(job)

        if self.trials.options.shortcuts and not self.axis.cost(position):
            self.trials.spawn(build)

    def run_fresh_ahead(self, position: int) -> None:
        """Starts the position's first fresh trial, if there is a place for it. It counts once `repeat` asks for it."""

        def run() -> None:
            with suppress(ReproError, Cancelled, OutOfTime):
                job = self.trials.job(self.axis.setup(position), "fresh", self.hunt.tests)
                self.trials.run(job, self.spot(position))

        if self.start == "warm" and self.trials.options.shortcuts and self.trials.capacity(self.scenario) > 1:
            self.trials.spawn(run)

    def judge(self, trial: Trial) -> Judgement:
        hunt, known = self.hunt, self._judged.get(trial.id)
        if known is None or known[0] is not hunt:
            known = self._judged[trial.id] = hunt, hunt.judge(trial.reading)
        return known[1]

    def set_hunt(self, hunt: Hunt) -> bool:
        """Judges every trial anew. Says whether the hunt changed."""
        changed, self.hunt = hunt != self.hunt, hunt
        for trials in (*self.first_locks.values(), *self.seen.values()) if changed else ():
            for trial in trials:
                self.trials.report(trial, self.judge(trial))
        return changed

    def learn(self, trial: Trial) -> None:
        """Hunts the way in which this trial of the bad end failed too. A lock given up for that way stands again."""
        if not self.set_hunt(self.hunt.learning(trial.reading)):
            return
        for position, given_up in self.first_locks.items():
            hunted = next((one for one in given_up if self.judge(one).verdict == "bad"), None)
            if hunted and position in self.seen and self.judge(self.standing(position)).verdict == "skip":
                given_up.remove(hunted)
                given_up += self.seen[position]
                self.seen[position] = [hunted]

    def tally(self, position: int) -> Counter[Verdict]:
        return Counter(self.judge(trial).verdict for trial in self.seen.get(position, ()))

    def verdicts(self) -> dict[int, Verdict]:
        """Each tried position's verdict: its first that is not a skip."""
        return {position: self.judge(self.standing(position)).verdict for position in list(self.seen)}

    def standing(self, position: int) -> Trial:
        trials = self.seen[position]
        return next((trial for trial in trials if self.judge(trial).verdict != "skip"), trials[0])

    def closed(self, low: int, high: int) -> frozenset[int]:
        """The positions that are known to be untestable without a trial."""
        return frozenset(position for position in range(low, high + 1) if self.axis.obstacle(position))

    def spot(self, position: int) -> Spot:
        return Spot(self.axis.name, self.axis.subject, self.axis.labels[position])

    def without_shortcuts(self) -> "Stage":
        """A new start on the same axis, in which every trial is a plain run of the whole scenario."""
        stage = Stage(self.axis, self.scenario, self.trials, replace(self.hunt))
        stage.start = "plain"
        return stage
