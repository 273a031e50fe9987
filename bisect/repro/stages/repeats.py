"""The repeated trials of a flaky search, and their budget."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from repro.engine.trials import Options, Trial
from repro.errors import Untestable
from repro.search.flaky import Limits, Observation
from repro.stages.stage import Stage

_FAILED = {"good": False, "bad": True, "skip": None}


class Budget:
    """What one search may spend. Time is that on the clock, so building environments counts."""

    def __init__(self, options: Options) -> None:
        self.limits = Limits(options.confidence, options.max_trials or Limits().trials)
        self._ends = min(time.monotonic() + (options.max_seconds or math.inf), options.deadline or math.inf)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._ends

    def advice(self) -> str:
        if self.is_out_of_time:
            return "Time ran out. The same command goes on from here."
        return f"The budget of {self.limits.trials} trials is spent. With a higher --max-trials it goes on from here."


class Repeats:
    """The trials that count as evidence, in the order in which they ran."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.budget = Budget(stage.trials.options)
        # Trials forked from one warm parent share its hash seed and its random state, so they are not independent.
        stage.start = "plain" if stage.start == "plain" else "fresh"
        self._log = [
            (position, trial, trial.outcome.seconds)
            for position, trials in stage.seen.items()
            for trial in trials
            if not (trial.job and trial.job.start == "warm" and trial.outcome.shortcut)
        ]
        self._building: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def __len__(self) -> int:
        return len(self._log)

    @property
    def is_spent(self) -> bool:
        return len(self) >= self.budget.limits.trials or self.budget.is_out_of_time

    def run(self, positions: Iterable[int]) -> None:
        self.stage.trials.together([partial(self._run, position, self._building[position]) for position in positions])

    def take_recorded(self, positions: Iterable[int]) -> None:
        """Takes in every trial that earlier runs finished at these positions."""
        stage = self.stage
        for position in positions:
            with suppress(Untestable):
                while len(self) < self.budget.limits.trials and self._next_is_recorded(position):
                    self._run(position, self._building[position])
                    if stage.seen[position][0].outcome.untestable:
                        break

    def earlier_positions(self, low: int, high: int) -> list[int]:
        """Where the same command has been before. The picks depend on timing, so they may not lead there again."""
        axis = self.stage.axis
        earlier = self.stage.trials.journal.earlier_points(axis.name, axis.subject)
        positions = {axis.labels[position]: position for position in range(low, high + 1)} if earlier else {}
        return [positions[label] for label in earlier if label in positions]

    def at(self, position: int) -> list[Trial]:
        return [trial for at, trial, _ in self._log if at == position]

    def outcomes(self, position: int) -> list[bool | None]:
        return [_FAILED[self.stage.judge(trial).verdict] for trial in self.at(position)]

    def observations(self, way: range) -> list[Observation]:
        """Those on the way from the good end to the bad one, counted from the good end."""
        return [
            Observation(way.index(position), _FAILED[self.stage.judge(trial).verdict], seconds)
            for position, trial, seconds in self._log
            if position in way
        ]

    def _next_is_recorded(self, position: int) -> bool:
        stage = self.stage
        earlier = stage.seen.get(position, [])
        if stage.axis.obstacle(position) or (earlier and earlier[0].job is None):
            return False
        setup = earlier[0].setup if earlier else stage.axis.setup(position)
        job = stage.trials.job(setup, stage.start, () if stage.start == "plain" else stage.hunt.tests)
        alike = sum(bool(one.job and (one.job.start, one.job.tests) == (job.start, job.tests)) for one in earlier)
        return stage.trials.is_recorded(job, alike)

    def _run(self, position: int, building: threading.Lock) -> None:
        with building:
            began = time.monotonic()
            trial = None if position in self.stage.seen else self.stage.observe(position)
        trial = trial or self.stage.repeat(position, "fresh")
        self._log.append((position, trial, max(time.monotonic() - began, trial.outcome.seconds)))
