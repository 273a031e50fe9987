"""The stage for a number that changed: a time, the memory, a loss, or what a script prints."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from repro import progress
from repro.axes.axis import Setup
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.envs import cache
from repro.errors import BadInput
from repro.journal.result import SearchStatus
from repro.scenario.model import Metric
from repro.search import metrics
from repro.search.metrics import Answer, Change, Goal
from repro.search.positions import Flip, next_in_walk
from repro.search.sampling import Reading, Spent
from repro.stages.finding import Finding, answer, no_answer, plural
from repro.stages.repeats import Budget
from repro.stages.stage import Stage
from repro.stages.weighing import checked, without_rows
from repro.verdict.failure import Failure
from repro.verdict.hunt import Judgement
from repro.verdict.metrics import Measured, MetricHunt, is_timed, shown

# Ends that differ by a smaller fraction count as the same: in time or memory, and in any other number.
_LEAST_OF_A_RESOURCE = 0.02
_LEAST = 1e-4
_PAIRS_OF_A_LOCK = 9


def search_metric(stage: Stage, good: int | None, bad: int) -> Finding:
    metric = stage.scenario.metric
    assert metric is not None
    # Forked ranks would share the parent's memory and skip its imports.
    stage.start = "fresh" if metric.name == "loss" and stage.start != "plain" else "plain"
    if good is None:
        walked = _walk_back(stage, metric, bad)
        if isinstance(walked, Finding):
            return walked
        good = walked
    finding = _Measuring(stage, metric, good, bad).finding()
    return replace(without_rows(finding, "flips"), summary=replace(finding.summary, flips=()))


def _walk_back(stage: Stage, metric: Metric, bad: int) -> int | Finding:
    if not isinstance(stage.hunt, MetricHunt):
        stage.set_hunt(MetricHunt.of(metric))
    assert isinstance(stage.hunt, MetricHunt)
    if stage.hunt.threshold is None:
        cause = f"Nothing says which {metric.name} is good: there is no good end and no threshold."
        raise BadInput(cause, "Give --good, or a `threshold` under `metric`.")
    axis, closed = stage.axis, stage.closed(0, bad)
    judgement = stage.judge(trial := stage.observe(bad))
    if judgement.verdict != "bad":
        headline = f"{axis.subject} {axis.shown(bad)} is not beyond the threshold ({judgement.reason})"
        status: SearchStatus = "not_reproduced" if judgement.verdict == "good" else "inconclusive"
        return no_answer(stage, None, bad, status, headline, trial)
    while (position := next_in_walk(stage.verdicts(), bad, 0, closed)) is not None:
        progress.narrowed(f"looking for a good {axis.name}, {bad - position} back")
        stage.observe(position)
    if passing := [position for position, verdict in stage.verdicts().items() if verdict == "good" and position < bad]:
        return max(passing)
    headline = f"Every {axis.name} of {axis.subject} that was tried has a {metric.name} beyond the threshold"
    return no_answer(stage, None, bad, "no_good_end", headline)


class _Measuring:
    def __init__(self, stage: Stage, metric: Metric, good: int, bad: int) -> None:
        self.stage = stage
        self.metric = metric
        self.good, self.bad = good, bad
        self.way = range(good, bad + 1) if good < bad else range(good, bad - 1, -1)
        self.budget = Budget(stage.trials.options)
        self.values: dict[int, list[float]] = defaultdict(list)
        # A run compares only with the one beside it in time. So repeats are numbered by their place in this very
        # search: it resumes, and no other search takes them out of their order.
        ends = stage.axis.labels[good], stage.axis.labels[bad]
        search = cache.digest(stage.axis.subject, ends, metric.model_dump(), self.budget.limits.confidence)
        self._nth = int.from_bytes(search.encode()[:5]) * 100_000

    def finding(self) -> Finding:
        found = self._search()
        values = {self.stage.axis.labels[position]: self.values[position] for position in sorted(self.values)}
        steps = sorted(map(self._in_order, found.steps), key=lambda step: step.before)
        finding = self._named(found, steps) if found.kind in ("found", "hidden", "spent") and found.whole else None
        finding = finding or self._unnamed(found, steps)
        hunt = self.stage.hunt
        assert isinstance(hunt, MetricHunt)
        details = {
            "name": self.metric.name,
            "threshold": hunt.threshold,
            "worse": "higher" if hunt.higher_is_worse else "lower",
            "steady": found.steady,
            "whole": self._facts(self._in_order(found.whole)) if found.whole else None,
            "steps": [self._facts(step) for step in steps],
            "values": values,
        }
        return replace(finding, summary=replace(finding.summary, details={"metric": details}))

    def _search(self) -> Answer:
        metric = self.metric
        least = _LEAST_OF_A_RESOURCE if is_timed(metric) or "mem" in metric.name.lower() else _LEAST
        runs = metrics.search(
            len(self.way), Goal(metric.threshold, metric.worse, is_timed(metric), least), self.budget.limits
        )
        try:
            index = next(runs)
            while True:
                try:
                    reading = None if self.budget.is_out_of_time else self._read(self.way[index])
                except OutOfTime:
                    reading = None
                index = runs.send(reading) if reading else runs.throw(Spent())
        except StopIteration as stop:
            found: Answer = stop.value
            return found

    def _read(self, position: int) -> Reading:
        stage = self.stage
        if not (self.values.get(self.good) and self.values.get(self.bad)):
            stage.hunt = MetricHunt(name=self.metric.name, presumed="bad" if position == self.bad else "good")
        is_first = position not in stage.seen
        trial = stage.observe(position)
        if not is_first and trial.job:
            stage.seen[position].append(trial := self._run(trial.setup, stage.spot(position)))
        if not isinstance(trial.reading, Measured):
            return Reading(None, trial.outcome.seconds)
        self.values[position].append(trial.reading.number)
        if len(self.values[position]) == 1 and position == self.good and self.values.get(self.bad):
            self._divide(self.values[self.good][0], median(self.values[self.bad]))
        progress.narrowed(f"measuring {self.metric.name}: {sum(map(len, self.values.values()))} runs so far")
        return Reading(trial.reading.number, trial.outcome.seconds)

    def _run(self, setup: Setup, spot: Spot) -> Trial:
        trials = self.stage.trials
        self._nth += 1
        trial = trials.run(trials.job(setup, self.stage.start), spot, self._nth)
        trials.report(trial, self.stage.judge(trial))
        return trial

    def _divide(self, good: float, bad: float) -> None:
        """Judges every trial by the given threshold, or by the middle between these two numbers."""
        metric = self.metric
        threshold = good / 2 + bad / 2 if metric.threshold is None else metric.threshold
        higher = metric.worse == "higher" if metric.worse else bad >= good
        self.stage.set_hunt(MetricHunt(name=metric.name, threshold=threshold, higher_is_worse=higher))

    def _named(self, found: Answer, steps: list[Change]) -> Finding:
        stage, axis, name = self.stage, self.stage.axis, self.metric.name
        assert found.whole is not None
        main = next((step for step in found.steps if step.before == found.before and step.after == found.after), None)
        change = main or found.whole
        self._divide(change.old, change.new)
        flip = Flip(*sorted((self.way[found.before], self.way[found.after])))
        confidence = math.floor(found.confidence * 1000) / 1000 or None
        finding = answer(stage, self.good, self.bad, flip, confidence, exact=found.kind == "found")
        finding = without_rows(finding, "checked", *(["skipped"] if found.kind == "spent" else []))
        told = self._in_order(change)
        before, after, count = axis.shown(flip.before), axis.shown(flip.after), len(flip.candidates)
        moves = f"{'raises' if told.new > told.old else 'lowers'} {name} by {_amount(told, told.new).lstrip('+-')}"
        headline = f"{axis.subject} {after} is the {axis.name} that {moves}"
        if found.kind != "found":
            where = f"one of the {count} {plural(axis.name)} after {before}, up to {after}," if count > 1 else after
            headline = f"{axis.subject}: {'probably ' * (found.kind == 'spent')}{where} {moves}"
        failure = Failure("metric", name, self._told(told, found.steady))
        finding = self._with_rows(replace(finding, headline=headline, failure=failure), found, steps)
        if found.kind == "spent":
            # With no flip, no later stage builds on a range that is only likely.
            return replace(finding, flip=None, good=None).adding("note", self.budget.advice())
        assert finding.good is not None
        weigh = partial(self._weigh, None if found.steady else finding.good, change.old)
        finding = checked(replace(finding, weigh=weigh), self.good, self.bad)
        return replace(finding, failure=failure)

    def _unnamed(self, found: Answer, steps: list[Change]) -> Finding:
        stage, axis, name = self.stage, self.stage.axis, self.metric.name
        if found.kind == "untestable":
            trial = stage.seen[position := self.way[found.before]][-1]
            headline = f"{axis.subject} {axis.shown(position)} gives no {name}: {stage.judge(trial).reason}"
            status: SearchStatus = "no_good_end" if position == self.good else "inconclusive"
            advice = "A trial has to pass and print the number. Mend that, or name another end."
            return no_answer(stage, self.good, self.bad, status, headline, trial).adding("try", advice)
        good, bad = (f"{axis.subject} {axis.shown(end)}" for end in (self.good, self.bad))
        threshold = shown(self.metric.threshold or 0, name)
        outcomes: dict[str, tuple[SearchStatus, str]] = {
            "same": ("not_reproduced", f"No difference in {name} shows between {good} and {axis.shown(self.bad)}"),
            "better": ("not_reproduced", f"{bad}, the bad end, has the better {name}"),
            "under": ("not_reproduced", f"{bad}, the bad end, is not beyond the threshold of {threshold}"),
            "over": ("no_good_end", f"{good}, the good end, is already beyond the threshold of {threshold}"),
            "gradual": ("inconclusive", f"The change in {name} is gradual: no {axis.name} made a quarter of it"),
            "unclear": ("inconclusive", f"The ends differ in {name}, but no step stood out when it was measured again"),
            "spent": ("inconclusive", f"It is not yet clear whether the ends differ in {name}"),
        }
        if found.whole and found.kind != "same":
            self._divide(found.whole.old, found.whole.new)
        elif self.metric.threshold is None:
            stage.set_hunt(MetricHunt(name=name))
        finding = replace(no_answer(stage, self.good, self.bad, *outcomes[found.kind]), bad=None)
        finding = self._with_rows(finding, found, steps)
        return finding.adding("note", self.budget.advice()) if found.kind == "spent" else finding

    def _with_rows(self, finding: Finding, found: Answer, steps: list[Change]) -> Finding:
        axis = self.stage.axis

        def row(change: Change) -> str:
            return f"{axis.shown(change.before)} to {axis.shown(change.after)}: {self._told(change, found.steady)}"

        if found.whole:
            finding = finding.adding("ends", row(self._in_order(found.whole)))
        if len(steps) > 1:
            finding = finding.adding("steps", "\n".join(["the change came in several steps", *map(row, steps)]))
        elif found.whole and steps and found.kind != "spent":
            share = abs((steps[0].new - steps[0].old) / (found.whole.new - found.whole.old or math.inf))
            if found.steady and not 0.85 <= share <= 1.15:
                finding = finding.adding("steps", f"other {plural(axis.name)} moved {self.metric.name} too")
        runs = sum(map(len, self.values.values()))
        how = "its repeats agree" if found.steady else "noisy, so compared in pairs of runs"
        told = f"{len(self.values)} of {len(self.way)} {plural(axis.name)} in {runs} runs"
        return finding.adding("checked", f"{told}; {self.metric.name}: {how}" if found.whole else told)

    def _in_order(self, change: Change) -> Change:
        """With the axis's positions, and from the older point to the newer."""
        first, second = self.way[change.before], self.way[change.after]
        if first < second:
            return replace(change, before=first, after=second)
        old, new = change.new, change.old
        bounds = change.high, change.low
        low, high = (old * new / end if min(change.low, old, new) > 0 else old + new - end for end in bounds)
        return Change(second, first, old, new, low, high)

    def _told(self, change: Change, is_steady: bool) -> str:
        name = self.metric.name
        digits = next((n for n in range(4, 12) if shown(change.old, name, n) != shown(change.new, name, n)), 4)
        told = f"{shown(change.old, name, digits)} -> {shown(change.new, name, digits)}"
        if change.low == change.high or not math.isfinite(change.high - change.low):
            return f"{told} ({_amount(change, change.new)})"
        kind = "over its repeats" if is_steady else f"{self.budget.limits.confidence * 100:g}% interval"
        interval = f"{_amount(change, change.low)} to {_amount(change, change.high)}"
        return f"{told} ({_amount(change, change.new)}; {kind} {interval})"

    def _facts(self, change: Change) -> dict[str, Any]:
        labels = self.stage.axis.labels
        numbers = {"from": change.old, "to": change.new, "low": change.low, "high": change.high}
        finite = {key: number if math.isfinite(number) else None for key, number in numbers.items()}
        return {"before": labels[change.before], "after": labels[change.after], **finite}

    def _weigh(self, reference: Trial | None, usual: float, setup: Setup, spot: Spot) -> tuple[Trial, Judgement]:
        """Judges another lock: by one run if the number is steady, and else by runs in turn with the good side."""
        hunt, trial = self.stage.hunt, self._run(setup, spot)
        assert isinstance(hunt, MetricHunt)
        if reference is None or not isinstance(trial.reading, Measured):
            return trial, hunt.judge(trial.reading)
        levels: list[tuple[float, Trial]] = []
        for _ in range(_PAIRS_OF_A_LOCK):
            base, own = self._run(reference.setup, reference.spot).reading, (trial := self._run(setup, spot)).reading
            if isinstance(base, Measured) and isinstance(own, Measured):
                is_ratio = min(base.number, usual) > 0
                level = usual * own.number / base.number if is_ratio else usual + own.number - base.number
                levels.append((level, trial))
        if not levels:
            return trial, Judgement("skip", "it gave no number")
        judgement = hunt.judge_number(median(level for level, _ in levels))
        typical = (each for _, each in levels if hunt.judge(each.reading).verdict == judgement.verdict)
        return next(typical, trial), judgement


def _amount(change: Change, new: float) -> str:
    """The move from the change's old value to this one: in percent, unless that would mean nothing."""
    if change.old > 0 and change.new > 0:
        percent = (new / change.old - 1) * 100
        return f"{percent:+,.0f}%" if abs(percent) >= 10 else f"{percent:+.2g}%"
    return f"{new - change.old:+.4g}"
