"""The method for a failure that always happens: one trial decides a point, and repeats confirm the final pair."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from repro import progress
from repro.engine.findings import Boundary, NoAnswer, OnAxis
from repro.engine.methods.halving import Halving
from repro.engine.methods.method import Method, unhunted
from repro.engine.points import Points
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import Trial
from repro.runners.job import Start
from repro.search.positions import Flip, Verdict, flips
from repro.verdict.messages import missing_name

_PASSES = 5
# Slower trials get fewer repeats: above so many seconds, so many passes.
_FEWER = ((600, 2), (120, 3))
_RETRIES_OF_A_PASSING_BAD_END = 2
_SPARE_RUNS = 4
_RUNS_OF_A_RACE = 12
_RUNS_TO_TELL = 3
_MOST_ROUNDS = 6
# So many points that pass, with no more trials that fail.
_SUSPICIOUS = 3
_FAILURES_OF_A_STEADY_ONE = 5


class Certain(Method):
    compares_ends = False

    def begin(self, points: Points) -> None:
        ends = points.ends
        if ends.good is not None:
            points.trials.spawn(lambda: Halving(points).prepare_next({ends.way[0]: "good", ends.bad: "bad"}))
        points.trials.together(partial(points.observe, end) for end in (ends.bad, ends.good) if end is not None)

    def provoke(self, points: Points) -> NoAnswer | None:
        end = points.observe(points.ends.bad)
        if not points.is_inherited:
            points.learn(end.trials[0])
        if points.verdict(end) != "good":
            return None if points.verdict(end) == "bad" else unhunted(points)
        for _ in range(_RETRIES_OF_A_PASSING_BAD_END):
            if points.judge(trial := points.run(end, "plain")).verdict == "bad":
                points.learn(trial)
                raise Disagrees(end)
        return points.no_answer("passes")

    def decide(self, stage: Stage, series: Series) -> Verdict:
        return stage.verdict(series)

    def locate(self, points: Points, confirms: bool) -> OnAxis:
        for _ in range(_MOST_ROUNDS):
            flip = Halving(points).narrow(confirms)
            if _hides_the_same_race(points, flip):
                continue
            removed = _proof(points, flip) if confirms else None
            if confirms and not removed:
                passing, failing = points.ends.sides(flip)
                progress.narrowed(f"confirming {points.axis.shown(passing)} and {points.axis.shown(failing)}")
                self.confirm(points, [points.seen[passing]], points.seen[failing])
                _check_steadiness(points)
            if flips(points.verdicts(), *points.ends.span)[0] == flip:
                found = points.narrowed(flip, 1.0)
                found = found.remarking("follows from the code", name=removed) if removed else found
                return replace(found, is_confirmed=confirms) if isinstance(found, Boundary) else found
        raise Disagrees(points.seen[points.ends.bad])

    def confirm(self, stage: Stage, passing: Sequence[Series], failing: Series, passes: int | None = None) -> None:
        """Each runs again in a fresh process. The good sides pass five times in all, and the bad one fails twice."""
        passes = stage.trials.options.confirm if passes is None else passes
        passes = stage.context.passes if passes is None else passes
        if passes is None:
            seconds = stage.typical((*passing, failing)[0]).outcome.seconds
            passes = next((fewer for slow, fewer in _FEWER if seconds > slow), _PASSES)
        wanted: dict[Series, tuple[Verdict, int]] = {failing: ("bad", max(2, math.ceil(passes * 2 / _PASSES)))}
        wanted |= dict.fromkeys(passing, ("good", max(2, passes)))
        fresh = [series for series in wanted if not any(map(_is_fresh, series.trials[1:]))]
        warm: list[Series] = []
        for series, (verdict, count) in wanted.items():
            warm += [series] * (count - stage.tally(series)[verdict] - (series in fresh))
        # A fresh run takes longest, so the others leave a place free for it.
        lanes = max(stage.trials.capacity(stage.context.scenario) - 1, 1)
        calls = [partial(_repeat, stage, [series], "fresh") for series in fresh]
        stage.trials.together(calls + [partial(_repeat, stage, warm[at::lanes], "warm") for at in range(lanes)])
        for series, (verdict, count) in wanted.items():
            _top_up(stage, series, verdict, count)


def _proof(points: Points, flip: Flip) -> str | None:
    """The name whose removal is the failure. Chance cannot undo that, so one run of each side is enough."""
    good, bad = (points.typical(points.seen[position]) for position in points.ends.sides(flip))
    failure, options = points.judge(bad).failure, points.trials.options
    if options.confirm is not None or not options.shortcuts or not failure or not any(map(missing_name, failure.texts)):
        return None
    from repro.engine.trees import name_removed

    return name_removed(points.axis.subject, good, bad, failure)


def _repeat(stage: Stage, each: Sequence[Series], start: Start) -> None:
    for series in each:
        stage.run(series, start)


def _top_up(stage: Stage, series: Series, verdict: Verdict, count: int) -> None:
    """A race fails in several ways. Those of the bad end all count; others only cost a repeat."""
    for spare in reversed(range(_SPARE_RUNS + 1)):
        for trial in series.trials if series is stage.exemplar else ():
            stage.learn(trial)
        tally = stage.tally(series)
        if tally["good"] if verdict == "bad" else tally["bad"] + tally["skip"]:
            break
        if tally[verdict] >= count and any(stage.judge(t).verdict == verdict and _is_fresh(t) for t in series.trials):
            return
        if spare:
            stage.run(series, "fresh")
    raise Disagrees(series)


def _check_steadiness(points: Points) -> None:
    """A failure that comes and goes makes most points pass, and leads the search to the few that happened to fail."""
    if points.context.scenario.model:
        return  # The built-in workload is seeded.
    failures = sum(points.tally(series)["bad"] for series in points.seen.values())
    is_suspicious = list(points.verdicts().values()).count("good") >= _SUSPICIOUS >= failures
    for _ in range(_FAILURES_OF_A_STEADY_ONE - failures if is_suspicious else 0):
        points.sample(points.seen[points.ends.bad])


def _hides_the_same_race(points: Points, flip: Flip) -> bool:
    """Samples the bad end, in case the other failures that hide the flip are ways of its own."""
    hiding = (points.seen[position] for position in flip.candidates[:-1] if position in points.seen)
    if not any(points.judge(points.typical(series)).failure for series in hiding):
        return False
    before = points.verdicts()
    for runs in range(_RUNS_OF_A_RACE):
        if runs >= _SPARE_RUNS and not points.oracle.races:
            break
        points.sample(points.seen[points.ends.bad])
        if points.verdicts() != before:
            return True
    return False


def shortcuts_mislead(stage: Stage, series: Series) -> bool:
    """Whether a series that disagrees with itself does one thing with shortcuts and another without, every time."""
    if stage.context.start == "plain" or not any(trial.outcome.shortcut for trial in series.trials):
        return False
    plain = Series(series.spot, series.setup)
    for _ in range(_RUNS_TO_TELL):
        stage.run(series, "warm")
        stage.run(plain, "plain", is_whole=True)
        quick = {stage.judge(trial).verdict for trial in series.trials if not _is_fresh(trial)}
        slow = set(stage.tally(plain))
        if len(quick) > 1 or len(slow) > 1 or quick == slow:
            return False
    return True


def _is_fresh(trial: Trial) -> bool:
    return trial.job is not None and trial.job.start != "warm"
