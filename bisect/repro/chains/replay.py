"""Runs both sides of an exported reproducer, and checks that the bad one fails in the recorded way."""

import math
from collections.abc import Callable
from dataclasses import replace

from repro.axes.axis import Setup
from repro.engine.single import Tried, judged
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.lock import Lock
from repro.journal.reproducer import Manifest, Reproducer, SideName
from repro.scenario.model import Metric
from repro.verdict.metrics import Measured, MetricOracle, is_timed
from repro.verdict.oracle import Oracle

_NAMES: tuple[SideName, ...] = ("good", "bad")
_TIMED_RUNS = 5
Run = Callable[[SideName, int], Trial]
Seen = dict[SideName, Tried]


def replay(reproducer: Reproducer, trials: Trials) -> Seen:
    manifest = reproducer.manifest
    names = [name for name in _NAMES if name in manifest.sides]
    setups = {name: _setup(reproducer, name, trials) for name in names}

    def run(name: SideName, nth: int) -> Trial:
        side = manifest.sides[name]
        return trials.run(trials.job(setups[name], "plain"), Spot(side.axis, side.subject, side.point), nth)

    metric = setups[names[-1]].scenario.metric
    return _measure(manifest, metric, run, trials) if metric else _compare(manifest, run, trials)


def _compare(manifest: Manifest, run: Run, trials: Trials) -> Seen:
    hunt, seen = Oracle(failures=(manifest.failure,) if manifest.failure else ()), Seen()
    for name in filter(manifest.sides.__contains__, _NAMES):
        for nth in range(manifest.tries if name == "bad" else 1):
            seen[name] = judged(trial := run(name, nth), hunt, trials)
            if seen[name][1].verdict != "good":
                break
        if name == "good":
            hunt = replace(hunt, reference=trial.reading.outputs)
    return seen


def _measure(manifest: Manifest, metric: Metric, run: Run, trials: Trials) -> Seen:
    """Machines differ, so the bad side has to lie beyond the good one by half of the recorded change."""
    runs: dict[SideName, list[Trial]] = {name: [] for name in _NAMES if name in manifest.sides}
    for nth in range(_TIMED_RUNS if is_timed(metric) else 1):
        for name, own in runs.items():
            own.append(run(name, nth))
    middle = {name: sorted(own, key=_number)[len(own) // 2] for name, own in runs.items()}
    good, bad = (manifest.sides[name].number if name in runs else None for name in _NAMES)
    hunt = MetricOracle.of(metric)
    if good is not None and bad is not None and isinstance(now := middle["good"].reading, Measured):
        scale = now.number / good if is_timed(metric) and good > 0 else 1
        hunt = replace(hunt, threshold=now.number + scale * (bad - good) / 2, higher_is_worse=bad > good)
    for trial in (trial for turn in zip(*runs.values(), strict=True) for trial in turn):
        judged(trial, hunt, trials)
    return {name: judged(trial, hunt, trials) for name, trial in middle.items()}


def _number(trial: Trial) -> float:
    return trial.reading.number if isinstance(trial.reading, Measured) else math.inf


def _setup(reproducer: Reproducer, name: SideName, trials: Trials) -> Setup:
    side, scenario = reproducer.manifest.sides[name], reproducer.scenario(name)
    target = trials.runner.target(".".join(side.python.split(".")[:2]), scenario)
    lock = Lock.of(target, reproducer.pins(name))
    return Setup(scenario, lock, side.subject if lock.get(side.subject) else None)
