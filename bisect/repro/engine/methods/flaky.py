"""The method for a failure that only sometimes happens: it weighs repeated trials."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro import progress
from repro.engine.findings import NoAnswer, OnAxis, Rate, Rates
from repro.engine.methods.method import Method, spent, unhunted
from repro.engine.points import Points
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Trial
from repro.search import flaky
from repro.search.flaky import Answer, Limits, Observation, Try
from repro.search.positions import Flip, Verdict

_FAILED = {"good": False, "bad": True, "skip": None}
_RUNS_OF_A_RED_TEST = 4
_FAILURES_FOR_A_RATE = 3
_SKIPS_OF_AN_END = 8
_MOST_RUNS_OF_A_LOCK = 200
# Until it is measured, the good side is taken to fail this much less often than the bad end.
_RARER = 50


class Flaky(Method):
    def begin(self, points: Points) -> None:
        if points.context.start == "warm":
            points.context = replace(points.context, start="fresh")
        if not _counted(points.observe(points.ends.bad)):
            points.advance(points.ends.bad)

    def provoke(self, points: Points) -> NoAnswer | None:
        """Runs the bad end until it fails."""
        end, most = points.observe(points.ends.bad), flaky.runs_to_show(flaky.RAREST, points.trials.options.confidence)
        red = frozenset[str]() if points.oracle.failures else _red_tests(points)
        while True:
            _learn_first_failure(points, end, red)
            outcomes = _outcomes(points, end)
            if points.oracle.failures and True in outcomes:
                return None
            if outcomes.count(None) == len(outcomes) >= (_SKIPS_OF_AN_END if end.setup else 1):
                return unhunted(points)
            if len(outcomes) >= most:
                return points.no_answer("red at both ends" if red else "too rare")
            if _room(points) <= 0:
                return spent(points, points.no_answer("not yet failed", shows=False))
            progress.narrowed(f"waiting for {end.spot} to fail: run {len(outcomes) + 1} of at most {most}")
            _run(points, [points.ends.bad] * min(_room(points), most - len(outcomes)))

    def decide(self, stage: Stage, series: Series) -> Verdict:
        """Runs it until it is clear at which of the two sides' rates it fails (Wald's sequential test)."""
        good, bad = stage.context.rates or _presumed_rates(stage)
        weights = {True: math.log(bad / good), False: math.log((1 - bad) / (1 - good)), None: 0.0}
        # A search weighs several locks, and every one of them must be right.
        enough = math.log(5 / (1 - stage.trials.options.confidence))
        while series.setup and len(outcomes := _outcomes(stage, series)) < _MOST_RUNS_OF_A_LOCK:
            if abs(total := sum(map(weights.__getitem__, outcomes))) >= enough:
                return "bad" if total > 0 else "good"
            if outcomes.count(None) == len(outcomes) > 1 or (isinstance(stage, Points) and _room(stage) <= 0):
                break
            stage.run(series, "fresh")
        return "skip"

    def confirm(self, stage: Stage, passing: Sequence[Series], failing: Series, passes: int | None = None) -> None:
        for series in (*passing, failing):
            if self.decide(stage, series) != ("bad" if series is failing else "good"):
                raise Disagrees(series)

    def is_spent(self, points: Points) -> bool:
        return _room(points) <= 0

    def locate(self, points: Points, confirms: bool) -> OnAxis:
        way, options = points.ends.way, points.trials.options
        closed = [way.index(position) for position in points.closed()]
        points.take_recorded(lambda _: _room(points) > 0)
        for position in way if options.every_point else ():
            _run(points, [position] * (position not in points.seen and _room(points) > 0))
        while True:
            for trial in points.seen[points.ends.bad].trials:  # A race fails in several ways, and all of these count.
                points.learn(trial)
            seen, room = _observations(points), _room(points)
            limits = Limits(options.confidence, len(seen) + room)
            move = flaky.step(len(way), seen, limits, width=room, closed=closed)
            if not isinstance(move, Try):
                return _finding(points, seen, move)
            progress.narrowed(points.axis.left(Flip(*sorted(way[index] for index in move.likely)), is_likely=True))
            positions = [way[index] for index in move.positions]
            with suppress(OutOfTime):
                points.take_recorded(lambda _: _room(points) > 0, positions)
                _run(points, positions if len(_observations(points)) == len(seen) else ())


def _counted(series: Series) -> list[Trial]:
    """Trials forked from one warm parent share its hash seed, so they are not independent."""
    return [each for each in series.trials if not (each.job and each.job.start == "warm" and each.outcome.shortcut)]


def _outcomes(stage: Stage, series: Series) -> list[bool | None]:
    return [_FAILED[stage.judge(trial).verdict] for trial in _counted(series)]


def _observations(points: Points) -> list[Observation]:
    """Those between the ends, counted from the good one."""
    way = points.ends.way
    return [
        Observation(way.index(position), _FAILED[points.judge(trial).verdict], series.seconds.get(trial.id, 0))
        for position, series in points.seen.items()
        for trial in (_counted(series) if position in way else ())
    ]


def _room(points: Points) -> int:
    """How many trials may start now."""
    left = points.most_trials - sum(len(_counted(series)) for series in points.seen.values())
    return 0 if points.is_out_of_time else max(min(points.trials.width(points.context.scenario), left), 0)


def _run(points: Points, positions: Sequence[int]) -> None:
    """Side by side. A point that is new builds its environment once, so its repeats wait for the next round."""
    new = {position for position in positions if position not in points.seen}
    points.trials.together(partial(points.advance, each) for each in (*new, *(p for p in positions if p not in new)))


def _red_tests(points: Points) -> frozenset[str]:
    """The bad end's failing tests that fail in every run of the good end too. They would hide the flaky one."""
    good, failures = points.ends.good, points.seen[points.ends.bad].trials[-1].reading.failures
    red = frozenset(failure.test for failure in failures if failure.test and good is not None)
    for _ in range(_RUNS_OF_A_RED_TEST):
        if red and good is not None:
            red = red.intersection(failure.test for failure in points.advance(good).reading.failures)
    return red


def _learn_first_failure(points: Points, end: Series, red: frozenset[str]) -> None:
    for trial in end.trials:
        if not points.oracle.failures:
            learned = points.oracle.learning(trial.reading)
            failures = [failure for failure in learned.failures if failure.test not in red]
            points.set_oracle(learned.narrowed_to(failures) if failures else points.oracle)


def _presumed_rates(stage: Stage) -> tuple[float, float]:
    end = stage.exemplar
    assert end is not None
    while (outcomes := _outcomes(stage, end)).count(True) < _FAILURES_FOR_A_RATE:
        if len(outcomes) >= _MOST_RUNS_OF_A_LOCK or (isinstance(stage, Points) and _room(stage) <= 0):
            break
        stage.run(end, "fresh")
    rate = _rate(outcomes).estimate
    return rate / _RARER, rate


def _rate(outcomes: Sequence[bool | None]) -> Rate:
    return Rate(outcomes.count(True), len(outcomes) - outcomes.count(None))


def _finding(points: Points, seen: list[Observation], found: Answer) -> OnAxis:
    way = points.ends.way
    if found.kind == "untestable_end":
        is_good = points.axis.obstacle(way[0]) or _outcomes(points, points.observe(way[0]))[-1:] == [None]
        return points.no_answer("good end does not pass", way[0]) if is_good else points.no_answer("untestable")
    chances = flaky.chances(len(way), seen)
    rates = Rates(
        _rate([one.failed for one in seen if one.position <= found.before]),
        _rate([one.failed for one in seen if one.position >= found.after]),
        _rate([one.failed for one in seen]),
        len(seen),
        {max(way[index - 1], way[index]): float(chances[index]) for index in range(1, len(way))},
    )
    if found.kind == "same":
        return replace(points.no_answer("fail as often", shows=False), spread=rates)
    if found.kind == "never_failed" or (found.kind == "spent" and found.confidence < 0.5):
        return replace(spent(points, points.no_answer("ends may not differ", shows=False)), spread=rates)
    if rates.good.estimate < rates.bad.estimate:
        points.context = replace(points.context, rates=(rates.good.estimate, rates.bad.estimate))
    flip, confidence = Flip(*sorted((way[found.before], way[found.after]))), math.floor(found.confidence * 1000) / 1000
    finding = replace(points.narrowed(flip, confidence, is_final=found.kind != "spent"), spread=rates)
    return spent(points, finding) if found.kind == "spent" else finding
