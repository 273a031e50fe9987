"""Tries the points that bisection picks, with the next ones prepared meanwhile, until the flip is at its narrowest."""

import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial

from repro import progress
from repro.engine.points import Points
from repro.engine.stage import Series
from repro.engine.trials import OutOfTime
from repro.errors import ReproError
from repro.runners.job import Cancelled
from repro.search.positions import MOST_SKIPS, Flip, Steering, Verdicts, flips, next_position, trials_allowed

# The runs of the confirmation that are still to come when the search ends.
_CONFIRMING_RUNS = 4
_HEAD_START_SECONDS = 0.01
# So many points for each reason to skip are taken for one stretch. Its two ends are still located.
_MOST_LIKE_SKIPS = 8
# Halving finds one of four with the two trials that the best of clues needs.
_FEWEST_TO_READ = 5
_LEAST_READING_SECONDS = 1


class Halving:
    def __init__(self, points: Points) -> None:
        self.points, self.trials = points, points.trials
        self.low, self.high = points.ends.span
        self.closed = points.closed()
        self.width = self.trials.width(points.context.scenario)
        self.running: dict[Future[Series], tuple[int, threading.Event]] = {}
        self.prepared: set[int] = set()
        self.weights: Future[Mapping[int, float]] = Future()
        self.deadline = 0
        """The number of verdicts by which the flip must be found."""
        self.confirming: dict[int, tuple[Future[None], threading.Event]] = {}

    def narrow(self, will_confirm: bool) -> Flip:
        points = self.points
        points.take_recorded(lambda position: position not in points.seen)
        stop_reading = threading.Event()
        try:
            self._read(stop_reading)
            started, tried_before = time.monotonic(), len(points.seen)
            while True:
                verdicts = points.verdicts()
                flip = flips(verdicts, self.low, self.high)[0]
                for position, (_, cancel) in self.confirming.items():
                    if not flip.before <= position <= flip.after:
                        cancel.set()
                if not (busy := self._start(verdicts, flip)):
                    return flip
                if self.width == 1 and self.trials.options.shortcuts:
                    if will_confirm:
                        self._confirm_ahead(flip, min(busy))
                    self._look_ahead(verdicts, min(busy))
                each = (time.monotonic() - started) / (len(points.seen) - tried_before or math.inf)
                left = len(flip.candidates)
                progress.narrowed(points.axis.left(flip), each * (math.log2(left) + _CONFIRMING_RUNS) or None)
                for done in wait(self.running, return_when=FIRST_COMPLETED).done:
                    del self.running[done]
                    with suppress(Cancelled):
                        done.result()
        finally:
            stop_reading.set()
            for _, cancel in self.running.values():
                cancel.set()

    def _read(self, stop: threading.Event) -> None:
        """Waits for the weights half as long as they could save. If they come later, they are used from then on."""
        points, verdicts, options = self.points, self.points.verdicts(), self.trials.options
        flip = flips(verdicts, self.low, self.high)[0]
        count = sum(position not in self.closed for position in flip.candidates)
        if count < _FEWEST_TO_READ or options.every_point or not options.shortcuts:
            return
        from repro.engine.steering import weights_of

        self.deadline = len(verdicts) + trials_allowed(count)
        self.weights = self.trials.spawn(partial(weights_of, points, flip, stop))
        each = min(max(points.seen[end].seconds.values(), default=0) for end in (flip.before, flip.after))
        with progress.Activity(f"reading the code of {count} {points.axis.nouns}"):
            wait([self.weights], timeout=max(each * (math.log2(count) - 2) / 2, _LEAST_READING_SECONDS))

    def _start(self, verdicts: Verdicts, flip: Flip) -> set[int]:
        """Ends the trials that no longer matter, and fills their places. Gives the positions that are running."""
        for position, cancel in self.running.values():
            if position not in flip.candidates and not self.trials.options.every_point:
                cancel.set()
        busy = {at for at, cancel in self.running.values() if not cancel.is_set() and at not in verdicts}
        while len(busy) < self.width and (pick := self._pick(verdicts, busy)) is not None:
            cancel = threading.Event()
            self.running[self.trials.spawn(partial(self.points.observe, pick, cancel))] = pick, cancel
            busy.add(pick)
        return busy

    def _pick(self, verdicts: Verdicts, busy: Collection[int] = ()) -> int | None:
        if self.trials.options.every_point:
            return next((at for at in range(self.low, self.high) if at not in verdicts and at not in busy), None)
        points, inside = self.points, flips(verdicts, self.low, self.high)[0].candidates
        skips = (points.seen[at] for at, verdict in verdicts.items() if verdict == "skip" and at in inside)
        most = min(_MOST_LIKE_SKIPS * len({points.judge(series.trials[0]).reason for series in skips}), MOST_SKIPS)
        weights = self._weights_of(inside)
        steering = Steering(weights, self.deadline - len(verdicts)) if weights else None
        return next_position(verdicts, self.low, self.high, self.closed, busy, points.axis.cost, most, steering)

    def _weights_of(self, inside: Sequence[int]) -> Mapping[int, float]:
        weights = self.weights.result() if self.weights.done() and not self.weights.exception() else {}
        return weights if inside[0] in weights and inside[-1] in weights else {}

    def _confirm_ahead(self, flip: Flip, current: int) -> None:
        """In one spare place, for the point being tried, if that is likely to be a side of the final pair."""
        context, inside, weights = self.points.context, flip.candidates, self._weights_of(flip.candidates)
        is_taken = any(not run.done() and not cancel.is_set() for run, cancel in self.confirming.values())
        if is_taken or current in self.confirming or context.start != "warm":
            return
        near = sum(weights.get(at, 1) for at in inside if at - current in (0, 1))
        if 2 * near > sum(weights.get(at, 1) for at in inside) and self.trials.capacity(context.scenario) > 1:
            cancel = threading.Event()
            self.confirming[current] = self.trials.spawn(partial(self._run_fresh, current, cancel)), cancel

    def _look_ahead(self, verdicts: Verdicts, current: int) -> None:
        # The trial starts first: what follows would compete with it for the interpreter.
        if not wait(self.running, timeout=_HEAD_START_SECONDS).done:
            self.prepare_next({**verdicts, current: "good"})
            self.prepare_next({**verdicts, current: "bad"})

    def prepare_next(self, verdicts: Verdicts) -> None:
        """Builds the point that would follow these verdicts, unless that is a large download or a build."""
        position = self._pick(verdicts) if self.trials.options.shortcuts else None
        if position is not None and position not in self.prepared and not self.points.axis.cost(position):
            self.prepared.add(position)
            self.trials.spawn(partial(self._prepare, position))

    def _prepare(self, position: int) -> None:
        with suppress(ReproError):  # If the position is ever tried, its trial meets the same error.
            job = self.points.job(self.points.axis.setup(position))
            if not self.trials.is_recorded(job):
                self.trials.runner.prepare(job)

    def _run_fresh(self, position: int, cancel: threading.Event) -> None:
        """The trial counts once the confirmation asks for it."""
        with suppress(ReproError, Cancelled, OutOfTime):
            job = self.points.job(self.points.axis.setup(position), "fresh")
            self.trials.run(job, self.points.spot(position), cancel=cancel)
