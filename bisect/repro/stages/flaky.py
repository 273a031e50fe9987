"""The stage for a failure that only sometimes happens."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from repro import progress
from repro.axes.axis import Setup
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.errors import Untestable
from repro.journal.result import SearchStatus
from repro.search import flaky
from repro.search.flaky import Answer, Observation, Try
from repro.search.positions import Flip, Verdict, next_in_walk
from repro.stages.ends import BrokenToday, settle_ends
from repro.stages.finding import Finding, answer, no_answer, plural
from repro.stages.repeats import Repeats
from repro.stages.stage import Stage
from repro.stages.weighing import checked, without_rows
from repro.verdict.hunt import Judgement

_RUNS_OF_A_RED_TEST = 4
_FAILURES_FOR_A_RATE = 3
_SKIPS_OF_AN_END = 8
_MOST_RUNS_OF_A_LOCK = 200


@dataclass(frozen=True)
class Rate:
    failures: int
    runs: int

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Rate":
        outcomes = [seen.failed for seen in observations if seen.failed is not None]
        return cls(sum(outcomes), len(outcomes))

    @property
    def estimate(self) -> float:
        return (self.failures + 0.5) / (self.runs + 1)

    def __str__(self) -> str:
        return f"{self.failures} of {self.runs} runs" + (f" ({self.failures / self.runs:.0%})" if self.runs else "")


def search_flaky(stage: Stage, good: int | None, bad: int, towards: int = 0) -> Finding:
    """With no good end, it walks from the bad one to the position `towards` to find one."""
    trials = stage.trials
    trials.options = replace(trials.options, flaky=True)  # For the stages that follow.
    if "outputs_match" in stage.scenario.checks and stage.hunt.reference is None:
        _take_reference(stage, good, bad)
    repeats = Repeats(stage)
    is_inherited = bool(stage.hunt.failures)
    finding = _provoke(repeats, good, bad)
    if finding and finding.status == "not_reproduced" and not is_inherited:
        _try_today(stage, good, bad)
    if finding is None:
        repeats.take_recorded(repeats.earlier_positions(*sorted((towards if good is None else good, bad))))
        finding = _walk(repeats, bad, towards) if good is None else _between(repeats, good, bad)
    # A point's first verdict says little here, and so do the flips between such verdicts.
    return replace(without_rows(finding, "flips"), summary=replace(finding.summary, flips=()))


def _take_reference(stage: Stage, good: int | None, bad: int) -> None:
    if good is None:
        settle_ends(stage, good, bad)  # It says that this check needs a good end.
    else:
        stage.set_hunt(replace(stage.hunt, reference=stage.observe(good).reading.outputs))


def _try_today(stage: Stage, good: int | None, bad: int) -> None:
    """Raises BrokenToday if the bad end fails with today's versions of the other packages."""
    first, axis = stage.seen[bad][0], stage.axis.as_of_today()
    with suppress(Untestable):
        if axis and first.job and axis.setup(bad).lock.key != first.job.lock.key:
            today = Stage(axis, stage.scenario, stage.trials, stage.hunt)
            if _provoke(Repeats(today), good, bad) is None:
                raise BrokenToday(today)


def _provoke(repeats: Repeats, good: int | None, bad: int) -> Finding | None:
    """Runs the bad end until it fails, and learns the failure. Gives a finding if it never does."""
    stage = repeats.stage
    name = f"{stage.axis.subject} {stage.axis.shown(bad)}"
    most = flaky.runs_to_show(flaky.RAREST, repeats.budget.limits.confidence)
    if not repeats.at(bad):
        repeats.run([bad])
    red = frozenset[str]() if stage.hunt.failures or good is None else _red_tests(repeats, good, bad)
    while True:
        for trial in () if stage.hunt.failures else stage.seen[bad]:
            if failures := [each for each in stage.hunt.learning(trial.reading).failures if each.test not in red]:
                stage.set_hunt(stage.hunt.narrowed_to(failures))
                break
        outcomes = repeats.outcomes(bad)
        if stage.hunt.failures and True in outcomes:
            return None
        is_untestable = outcomes.count(None) == len(outcomes) >= _SKIPS_OF_AN_END
        if is_untestable or len(outcomes) >= most or repeats.is_spent:
            break
        progress.narrowed(f"waiting for {name} to fail: run {len(outcomes) + 1} of at most {most}")
        repeats.run([bad] * min(_width(repeats), most - len(outcomes)))
    trial = stage.standing(bad)
    if is_untestable:
        status: SearchStatus = "not_reproduced" if stage.judge(trial).failure else "inconclusive"
        headline = f"{name} neither passes nor fails in the way that is hunted: {stage.judge(trial).reason}"
        finding = no_answer(stage, good, bad, status, headline, trial)
        return finding.adding("try", "Remove that obstacle, or name another --bad or --python.")
    if len(outcomes) < most:
        headline = f"{name} did not show the failure in {len(outcomes)} runs"
        return no_answer(stage, good, bad, "inconclusive", headline).adding("note", repeats.budget.advice())
    if red:
        headline = f"In {len(outcomes)} runs, {name} failed only in tests that always fail at the good end too"
        return no_answer(stage, good, bad, "no_good_end", headline, trial)
    headline = f"{name} did not show the failure in {len(outcomes)} runs, so it is rarer than {flaky.RAREST:.0%} here"
    advice = "Name the versions from the failing machine with --with and --python, or repeat the step in the script."
    return no_answer(stage, good, bad, "not_reproduced", headline, trial).adding("try", advice)


def _red_tests(repeats: Repeats, good: int, bad: int) -> frozenset[str]:
    """The bad end's failing tests that fail in every run of the good end too. They would hide the flaky one."""
    red = frozenset(failure.test for failure in repeats.at(bad)[0].reading.failures if failure.test)
    for _ in range(_RUNS_OF_A_RED_TEST):
        if red:
            repeats.run([good])
            red = red.intersection(failure.test for failure in repeats.at(good)[-1].reading.failures)
    return red


def _width(repeats: Repeats) -> int:
    return min(repeats.stage.trials.width(repeats.stage.scenario), repeats.budget.limits.trials - len(repeats))


def _walk(repeats: Repeats, bad: int, towards: int) -> Finding:
    """Goes on in doubling steps for as long as the failure shows, then searches from the point where it stopped."""
    stage = repeats.stage
    while (outcomes := repeats.outcomes(bad)).count(True) < _FAILURES_FOR_A_RATE and not repeats.is_spent:
        repeats.run([bad])
    rate = Rate(outcomes.count(True), len(outcomes) - outcomes.count(None))
    passes = flaky.runs_to_show(rate.estimate, repeats.budget.limits.confidence)
    verdicts: dict[int, Verdict] = {bad: "bad"}
    closed = stage.closed(*sorted((bad, towards)))
    while (position := next_in_walk(verdicts, bad, towards, closed)) is not None and not repeats.is_spent:
        progress.narrowed(f"looking for a good {stage.axis.name}, {abs(bad - position)} away")
        while not repeats.is_spent and _is_open(repeats.outcomes(position), passes):
            repeats.run([position])
        outcomes = repeats.outcomes(position)
        verdicts[position] = "bad" if True in outcomes else "good" if False in outcomes else "skip"
        if verdicts[position] == "good":
            if (finding := _between(repeats, position, bad)).status != "no_good_end":
                return finding
            verdicts[position] = "bad"
    if repeats.is_spent:
        finding = no_answer(stage, None, bad, "inconclusive", f"No good {stage.axis.name} was found yet")
        return finding.adding("note", repeats.budget.advice())
    # A good side that fails now and then has not stopped the walk, so the farthest point gets a full comparison.
    farthest = max((at for at, verdict in verdicts.items() if verdict == "bad"), key=lambda at: abs(at - bad))
    if farthest == bad:
        headline = f"There is no other {stage.axis.name} of {stage.axis.subject} to compare with"
        return no_answer(stage, None, bad, "no_good_end", headline)
    return _between(repeats, farthest, bad)


def _is_open(outcomes: list[bool | None], passes: int) -> bool:
    return True not in outcomes and outcomes.count(False) < passes and outcomes.count(None) <= outcomes.count(False)


def _between(repeats: Repeats, good: int, bad: int) -> Finding:
    stage, axis, budget = repeats.stage, repeats.stage.axis, repeats.budget
    way = range(good, bad + 1) if good < bad else range(good, bad - 1, -1)
    closed = [way.index(position) for position in stage.closed(*sorted((good, bad)))]
    for position in way if stage.trials.options.every_point else ():
        if position not in stage.seen and not repeats.is_spent:
            repeats.run([position])
    while True:
        for trial in stage.seen[bad]:  # A race fails in several ways, and all of the bad end's count.
            stage.learn(trial)
        seen = repeats.observations(way)
        limits = replace(budget.limits, trials=0) if repeats.is_spent else budget.limits
        move = flaky.step(len(way), seen, limits, width=_width(repeats), closed=closed)
        if not isinstance(move, Try):
            return _finding(repeats, way, seen, move)
        low, high = sorted(way[index] for index in move.likely)
        left = f"{high - low} {plural(axis.name)}" if high - low > 1 else f"1 {axis.name}"
        progress.narrowed(f"{axis.subject} {axis.shown(low)} to {axis.shown(high)}: probably {left} left")
        positions = [way[index] for index in move.positions]
        with suppress(OutOfTime):
            repeats.take_recorded(positions)
            if len(repeats.observations(way)) == len(seen):
                repeats.run(positions)


def _finding(repeats: Repeats, way: range, seen: list[Observation], found: Answer) -> Finding:
    stage, axis, good, bad = repeats.stage, repeats.stage.axis, way[0], way[-1]
    passing = Rate.of([one for one in seen if one.position <= found.before])
    failing = Rate.of([one for one in seen if one.position >= found.after])
    if found.kind == "untestable_end":
        end = good if axis.obstacle(good) or repeats.outcomes(good)[-1:] == [None] else bad
        trial = (repeats.at(end) or [stage.observe(end)])[-1]
        headline = f"{axis.subject} {axis.shown(end)}, an end, cannot be tested: {stage.judge(trial).reason}"
        finding = no_answer(stage, good, bad, "no_good_end" if end == good else "inconclusive", headline, trial)
        return finding.adding("try", "Remove that obstacle, or name another end.")
    rates = f"{axis.shown(good)} failed {passing}, {axis.shown(bad)} {failing}; all points, {Rate.of(seen)}"
    if found.kind == "same":
        headline = f"{axis.subject} {axis.shown(good)} fails about as often as {axis.shown(bad)}, or more: the ends "
        finding = no_answer(stage, good, bad, "no_good_end", headline + "do not explain it").adding("rates", rates)
        return finding.adding("try", "Name an older --good, or search another --package, a --setting, or dates.")
    if found.kind == "never_failed" or (found.kind == "spent" and found.confidence < 0.5):
        headline = f"It is not yet clear whether {axis.subject} {axis.shown(good)} and {axis.shown(bad)} differ"
        finding = no_answer(stage, good, bad, "inconclusive", headline).adding("rates", rates)
        return finding.adding("note", repeats.budget.advice())

    flip = Flip(*sorted((way[found.before], way[found.after])))
    confidence = math.floor(found.confidence * 1000) / 1000
    finding = answer(stage, good, bad, flip, confidence, exact=found.kind == "found")
    before, after = axis.shown(flip.before), axis.shown(flip.after)
    if found.kind == "spent":
        count = len(flip.candidates)
        where = f"one of the {count} {plural(axis.name)} after {before}, up to {after}" if count > 1 else after
        finding = replace(without_rows(finding, "skipped"), headline=f"{axis.subject} probably changed in {where}")
    elif found.kind == "found" and passing.failures:
        turn = "more" if good < bad else "less"
        finding = replace(finding, headline=f"{axis.subject} {after} is the first {axis.name} that fails {turn} often")
    older, newer = (passing, failing) if good < bad else (failing, passing)
    finding = finding.adding("rates", f"up to {before}, {older} failed; from {after} on, {newer}")
    finding = finding.adding("confidence", f"{confidence:.1%}, after {len(seen)} trials")
    chances = enumerate(flaky.chances(len(way), seen))
    details = {
        "probabilities": {axis.labels[max(way[i - 1], way[i])]: round(float(p), 4) for i, p in chances if p >= 0.001},
        "rates": {"good": asdict(passing), "bad": asdict(failing)},
    }
    finding = replace(finding, summary=replace(finding.summary, details=details))
    finding = replace(finding, weigh=partial(_weigh, stage, passing.estimate, failing.estimate))
    if found.kind == "spent":
        # With no flip, no later stage builds on a range that is only likely.
        return replace(finding, flip=None, good=None).adding("note", repeats.budget.advice())
    return checked(finding, good, bad)


def _weigh(stage: Stage, good_rate: float, bad_rate: float, setup: Setup, spot: Spot) -> tuple[Trial, Judgement]:
    """Runs a lock until it is clear at which of the two sides' rates it fails (Wald's sequential test)."""
    trials = stage.trials
    job = trials.job(setup, stage.start, stage.hunt.tests)
    weights = {"bad": math.log(bad_rate / good_rate), "good": math.log((1 - bad_rate) / (1 - good_rate)), "skip": 0.0}
    # A search over packages weighs several locks, and every one of them must be right.
    enough = math.log(5 / (1 - trials.options.confidence))
    typical: dict[Verdict, tuple[Trial, Judgement]] = {}
    total = 0.0
    for nth in range(_MOST_RUNS_OF_A_LOCK):
        trial = trials.run(job, spot, nth)
        trials.report(trial, judgement := stage.judge(trial))
        typical.setdefault(judgement.verdict, (trial, judgement))
        total += weights[judgement.verdict]
        if abs(total) >= enough and (side := typical.get("bad" if total > 0 else "good")):
            return side
        if nth and set(typical) == {"skip"}:
            return typical["skip"]
    return trial, Judgement("skip", "it is not clear how often it fails")
