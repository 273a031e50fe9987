"""The main loop: tries the points that the search picks until the flip is as narrow as it gets."""

import math
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial

from repro import progress
from repro.engine.trials import Trial
from repro.errors import Untestable
from repro.runners.job import Cancelled
from repro.search.positions import Flip, Verdict, flips, next_position
from repro.stages.finding import plural
from repro.stages.stage import Stage

# The runs of the confirmation that are still to come when the search ends.
_CONFIRMING_RUNS = 4
_HEAD_START_SECONDS = 0.01


def narrow(stage: Stage, low: int, high: int, will_confirm: bool) -> Flip:
    closed, width = stage.closed(low, high), stage.trials.width(stage.scenario)
    _take_recorded(stage, low, high)
    running: dict[Future[Trial], tuple[int, threading.Event]] = {}
    prepared: set[int] = set()
    started, tried_before = time.monotonic(), len(stage.seen)
    try:
        while True:
            verdicts = stage.verdicts()
            flip = flips(verdicts, low, high)[0]
            busy = {
                position for position, cancel in running.values() if not cancel.is_set() and position not in verdicts
            }
            for position, cancel in running.values():
                if position not in flip.candidates and not stage.trials.options.every_point:
                    cancel.set()
                    busy.discard(position)
            while len(busy) < width and (pick := _pick(stage, verdicts, low, high, closed, busy)) is not None:
                cancel = threading.Event()
                running[stage.trials.spawn(partial(stage.observe, pick, cancel))] = pick, cancel
                busy.add(pick)
            if not busy:
                return flip
            if width == 1 and will_confirm and len(flip.candidates) == 2 and flip.candidates[0] in busy:
                stage.run_fresh_ahead(flip.candidates[0])  # Whatever its verdict, it is one side of the final pair.
            # The trial starts first: what follows would compete with it for the interpreter.
            if width == 1 and not wait(running, timeout=_HEAD_START_SECONDS).done:
                _prepare_both_next(stage, verdicts, low, high, closed, min(busy), prepared)
            _show(stage, flip, (time.monotonic() - started) / (len(stage.seen) - tried_before or math.inf))
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                del running[done]
                with suppress(Cancelled):
                    done.result()
    finally:
        for _, cancel in running.values():
            cancel.set()


def prepare_first(stage: Stage, good: int, bad: int) -> None:
    """While the ends run, builds the point that will follow them."""
    low, high = sorted((good, bad))
    verdicts: dict[int, Verdict] = {good: "good", bad: "bad"}
    if (position := _pick(stage, verdicts, low, high, stage.closed(low, high), set())) is not None:
        stage.prepare(position)


def _pick(
    stage: Stage, verdicts: dict[int, Verdict], low: int, high: int, closed: frozenset[int], busy: set[int]
) -> int | None:
    if stage.trials.options.every_point:
        return next((each for each in range(low, high) if each not in verdicts and each not in busy), None)
    return next_position(verdicts, low, high, closed, busy, stage.axis.cost)


def _prepare_both_next(
    stage: Stage,
    verdicts: dict[int, Verdict],
    low: int,
    high: int,
    closed: frozenset[int],
    current: int,
    prepared: set[int],
) -> None:
    for verdict in ("good", "bad"):
        position = _pick(stage, verdicts | {current: verdict}, low, high, closed, set())
        if position is not None and position not in prepared:
            prepared.add(position)
            stage.prepare(position)


def _take_recorded(stage: Stage, low: int, high: int) -> None:
    """What the same command finished before comes first, since the picks depend on what is cached and on timing."""
    earlier = stage.trials.journal.earlier_points(stage.axis.name, stage.axis.subject)
    positions = {stage.axis.labels[position]: position for position in range(low, high + 1)} if earlier else {}
    for position in (positions[label] for label in earlier if label in positions):
        with suppress(Untestable):
            if stage.trials.is_recorded(stage.trials.job(stage.axis.setup(position), stage.start, stage.hunt.tests)):
                stage.observe(position)


def _show(stage: Stage, flip: Flip, seconds_each: float) -> None:
    axis, left = stage.axis, len(flip.candidates)
    summary = f"{axis.subject} {axis.shown(flip.before)} to {axis.shown(flip.after)}: {left} {plural(axis.name)} left"
    progress.narrowed(summary, seconds_each * (math.log2(left) + _CONFIRMING_RUNS) or None)
