"""The method for a number that changed: a time, the memory, a loss, or what a script prints."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from repro import progress
from repro.engine.findings import NoAnswer, Numbers, OnAxis, Reason
from repro.engine.methods.method import Method, spent
from repro.engine.points import Points
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Trial
from repro.errors import BadInput
from repro.scenario.model import Metric
from repro.search import metrics
from repro.search.flaky import Limits
from repro.search.metrics import Answer, Goal
from repro.search.positions import Change, Flip, Verdict
from repro.search.sampling import Reading, Spent
from repro.verdict.metrics import Measured, MetricOracle, is_timed

# Ends that differ by a smaller fraction count as the same: in time or memory, and in any other number.
_LEAST_OF_A_RESOURCE = 0.02
_LEAST = 1e-4
_PAIRS_OF_A_LOCK = 9
_TIMED_RUNS = 4
_REASONS: dict[str, Reason] = {
    "same": "same", "better": "better", "under": "under", "over": "over", "gradual": "gradual", "unclear": "unclear"
}  # fmt: skip


class Measuring(Method):
    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def begin(self, points: Points) -> None:
        metric, ends = self.metric, points.ends
        # Forked ranks would share the parent's memory and skip its imports.
        is_forked = metric.name == "loss" and points.context.start != "plain"
        points.context = replace(points.context, start="fresh" if is_forked else "plain")
        if ends.good is None:
            points.set_oracle(points.oracle if isinstance(points.oracle, MetricOracle) else MetricOracle.of(metric))
            if _oracle(points).threshold is None:
                cause = f"Nothing says which {metric.name} is good: there is no good end and no threshold."
                raise BadInput(cause, "Give --good, or a `threshold` under `metric`.")
            return
        numbers = []
        for end in (ends.bad, ends.good):
            presumed = MetricOracle(name=metric.name, presumed="bad" if end == ends.bad else "good")
            points.context = replace(points.context, oracle=presumed)
            if (number := _number(points.observe(end).trials[0])) is None:
                return
            numbers.append(number)
        self._divide(points, numbers[1], numbers[0])

    def provoke(self, points: Points) -> NoAnswer | None:
        end = points.observe(points.ends.bad)
        if points.ends.good is not None or (verdict := self.decide(points, end)) == "bad":
            return None
        return points.no_answer("under" if verdict == "good" else "no number")

    def decide(self, stage: Stage, series: Series) -> Verdict:
        """By one run if the number is steady, and else by runs in turn with the good side, or by several."""
        if stage.context.baseline and _number(series.trials[0]) is not None:
            reference, usual = stage.context.baseline
            beside = Series(reference.spot, reference.setup)
            pairs = [[_number(stage.run_in_turn(each)) for each in (beside, series)] for _ in range(_PAIRS_OF_A_LOCK)]
            levels = [_level(usual, base, own) for base, own in pairs if base is not None and own is not None]
        else:
            more = [stage.run_in_turn(series) for _ in range(_TIMED_RUNS * is_timed(self.metric))]
            levels = [number for number in map(_number, (series.trials[0], *more)) if number is not None]
        return _oracle(stage).judge_number(median(levels)).verdict if levels else "skip"

    def confirm(self, stage: Stage, passing: Sequence[Series], failing: Series, passes: int | None = None) -> None:
        for series in (*passing, failing):
            again = Series(series.spot, series.setup)
            stage.run_in_turn(again)
            if self.decide(stage, again) != ("bad" if series is failing else "good"):
                raise Disagrees(series)

    def locate(self, points: Points, confirms: bool) -> OnAxis:
        values: dict[int, list[float]] = defaultdict(list)
        found, way = self._search(points, values), points.ends.way
        main = next((step for step in found.steps if (step.before, step.after) == (found.before, found.after)), None)
        is_named = found.kind in ("found", "hidden", "spent")
        change = (main if is_named else None) or found.whole
        if change and found.kind != "same":
            self._divide(points, change.old, change.new)
        elif self.metric.threshold is None:
            points.set_oracle(MetricOracle(name=self.metric.name))
        finding = self._named(points, found, change) if is_named and change else self._unnamed(points, found)
        steps = sorted((_in_order(way, step) for step in found.steps), key=lambda step: step.before)
        whole, told = (_in_order(way, each) if each else None for each in (found.whole, change))
        finding = replace(finding, spread=Numbers(dict(sorted(values.items())), found.steady, whole, (*steps,), told))
        finding = spent(points, finding) if found.kind == "spent" else finding
        return finding.remarking("all ignored") if points.trials.options.every_point else finding

    def _search(self, points: Points, values: dict[int, list[float]]) -> Answer:
        metric, way = self.metric, points.ends.way
        least = _LEAST_OF_A_RESOURCE if is_timed(metric) or "mem" in metric.name.lower() else _LEAST
        goal = Goal(metric.threshold, metric.worse, is_timed(metric), least)
        runs = metrics.search(len(way), goal, Limits(points.trials.options.confidence, points.most_trials))
        read: set[int] = set()
        try:
            position = way[next(runs)]
            while True:
                trial = _next_trial(points, position, read)
                if trial and (number := _number(trial)) is not None:
                    values[position].append(number)
                    progress.narrowed(f"measuring {metric.name}: {sum(map(len, values.values()))} runs so far")
                position = way[
                    runs.send(Reading(_number(trial), trial.outcome.seconds)) if trial else runs.throw(Spent)
                ]
        except StopIteration as stop:
            found: Answer = stop.value
            return found

    def _divide(self, stage: Stage, good: float, bad: float) -> None:
        """Judges every trial by the given threshold, or by the middle between these two numbers."""
        metric = self.metric
        threshold = good / 2 + bad / 2 if metric.threshold is None else metric.threshold
        higher = metric.worse == "higher" if metric.worse else bad >= good
        stage.set_oracle(MetricOracle(name=metric.name, threshold=threshold, higher_is_worse=higher))

    def _named(self, points: Points, found: Answer, change: Change) -> OnAxis:
        way = points.ends.way
        if not found.steady and found.kind != "spent":
            reference = points.typical(points.seen[way[found.before]], "good")
            points.context = replace(points.context, baseline=(reference, change.old))
        flip = Flip(*sorted((way[found.before], way[found.after])))
        return points.narrowed(flip, math.floor(found.confidence * 1000) / 1000 or None, found.kind != "spent")

    def _unnamed(self, points: Points, found: Answer) -> NoAnswer:
        if found.kind == "untestable":
            position = points.ends.way[found.before]
            return points.no_answer("good end does not pass" if found.before == 0 else "no number", position)
        return replace(points.no_answer(_REASONS.get(found.kind, "ends may not differ"), shows=False), bad=None)


def _next_trial(points: Points, position: int, read: set[int]) -> Trial | None:
    """None once time is up."""
    is_first = position not in read
    read.add(position)
    try:
        if points.is_out_of_time:
            return None
        return points.observe(position).trials[0] if is_first else points.run_in_turn(points.seen[position])
    except OutOfTime:
        return None


def _oracle(stage: Stage) -> MetricOracle:
    assert isinstance(stage.oracle, MetricOracle)
    return stage.oracle


def _number(trial: Trial) -> float | None:
    return trial.reading.number if isinstance(trial.reading, Measured) else None


def _level(usual: float, base: float, own: float) -> float:
    """What `own` would have been at a moment when the good side had its usual number."""
    return usual * own / base if min(base, usual) > 0 else usual + own - base


def _in_order(way: range, change: Change) -> Change:
    """With the axis's positions, and from the older point to the newer."""
    first, second = way[change.before], way[change.after]
    if first < second:
        return replace(change, before=first, after=second)
    old, new = change.new, change.old
    bounds = change.high, change.low
    low, high = (old * new / end if min(change.low, old, new) > 0 else old + new - end for end in bounds)
    return Change(second, first, old, new, low, high)
