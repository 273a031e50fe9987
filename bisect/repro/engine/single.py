"""One trial outside any search."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from repro.axes.axis import Setup
from repro.engine.trials import Spot, Trial, Trials
from repro.errors import Untestable
from repro.runners.job import Start
from repro.verdict.oracle import Judgement, Oracle


class Tried(NamedTuple):
    trial: Trial
    judgement: Judgement


def judged(trial: Trial, oracle: Oracle, trials: Trials) -> Tried:
    """With nothing to compare it with, a failure for want of the network is a failure like any other."""
    trials.report(trial, judgement := oracle.judge(replace(trial.reading, needs_network=False)))
    return Tried(trial, judgement)


def try_once(spot: Spot, make: Callable[[], tuple[Spot, Setup]], oracle: Oracle, trials: Trials, start: Start) -> Tried:
    """`spot` is for a point that has no setup. Shortcuts may pass a point, but only a plain run fails it."""
    try:
        spot, setup = make()
    except Untestable as obstacle:
        return judged(trials.untestable(spot, obstacle.cause), oracle, trials)
    tried = judged(trials.run(trials.job(setup, start), spot), oracle, trials)
    if tried.trial.outcome.shortcut and tried.judgement.verdict != "good":
        return judged(trials.run(trials.job(setup, "plain"), spot), oracle, trials)
    return tried
