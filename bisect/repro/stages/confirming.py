"""Runs each side of the final pair again, once in a fresh process, before anyone is named."""

import math
from functools import partial

from repro import progress
from repro.engine.trials import Trial
from repro.runners.job import Start
from repro.search.positions import Verdict
from repro.stages.ends import Disagrees
from repro.stages.stage import Stage

PASSES = 5
# Slower trials get fewer repeats: above so many seconds, so many passes.
_FEWER = ((600, 2), (120, 3))
_SPARE_RUNS = 4
_RUNS_OF_A_RACE = 12
_RUNS_TO_TELL = 3


def confirm(stage: Stage, passing: int, failing: int, bad_end: int) -> None:
    """Raises Disagrees unless the passing side passes often enough and the failing side fails again."""
    passes = stage.trials.options.confirm
    if passes is None:
        seconds = stage.standing(passing).outcome.seconds
        passes = next((fewer for slow, fewer in _FEWER if seconds > slow), PASSES)
    wanted: dict[int, tuple[Verdict, int]] = {
        failing: ("bad", max(2, math.ceil(passes * 2 / PASSES))),
        passing: ("good", max(2, passes)),
    }
    progress.narrowed(f"confirming {stage.axis.shown(passing)} and {stage.axis.shown(failing)}")
    runs: list[tuple[int, Start]] = []
    for position, (verdict, count) in wanted.items():
        was_fresh = any(map(_is_fresh, stage.seen[position][1:]))
        runs += [] if was_fresh else [(position, "fresh")]
        runs += [(position, "warm")] * (count - stage.tally(position)[verdict] - (not was_fresh))
    runs.sort(key=lambda run: run[1] == "warm")
    stage.trials.together(partial(stage.repeat, position, start) for position, start in runs)
    for position, (verdict, count) in wanted.items():
        _top_up(stage, position, verdict, count, bad_end)


def _top_up(stage: Stage, position: int, verdict: Verdict, count: int, bad_end: int) -> None:
    """A race fails in several ways. Those of the bad end all count; others only cost a repeat."""
    for spare in reversed(range(_SPARE_RUNS + 1)):
        if position == bad_end:
            for trial in stage.seen[position]:
                stage.learn(trial)
        tally = stage.tally(position)
        if tally["good" if verdict == "bad" else "bad"] or (verdict == "good" and tally["skip"]):
            raise Disagrees(position)
        fresh = any(stage.judge(trial).verdict == verdict and _is_fresh(trial) for trial in stage.seen[position])
        if tally[verdict] >= count and fresh:
            return
        if spare:
            stage.repeat(position, "fresh")
    raise Disagrees(position)


def learn_more_ways(stage: Stage, bad_end: int) -> bool:
    """Samples the bad end, in case the skips that hide the flip are the same race. Says whether one of them was."""
    before = stage.verdicts()
    for runs in range(_RUNS_OF_A_RACE):
        if runs >= _SPARE_RUNS and not stage.hunt.races:
            break
        trial = stage.repeat(bad_end)
        if stage.judge(trial).verdict == "good":
            raise Disagrees(bad_end)
        stage.learn(trial)
        if stage.verdicts() != before:
            return True
    return False


def shortcuts_mislead(stage: Stage, position: int) -> bool:
    """Whether a position that disagrees with itself does one thing with shortcuts and another without, every time."""
    if stage.start == "plain" or not any(trial.outcome.shortcut for trial in stage.seen[position]):
        return False
    plain, setup = stage.without_shortcuts(), stage.seen[position][0].setup
    slow: set[Verdict] = set()
    for _ in range(_RUNS_TO_TELL):
        stage.repeat(position, "warm")
        slow.add(stage.judge(plain.run(setup, position, "plain")).verdict)
        quick = {stage.judge(trial).verdict for trial in stage.seen[position] if not _is_fresh(trial)}
        if len(quick) > 1 or len(slow) > 1 or quick == slow:
            return False
    return True


def _is_fresh(trial: Trial) -> bool:
    return trial.job is not None and trial.job.start != "warm"
