"""Settles the ends of a search: the bad one shows the failure, and the good one, given or walked to, does not."""

from contextlib import suppress
from dataclasses import replace

from repro import progress
from repro.engine.findings import LocksDiffer, NoAnswer, OnAxis
from repro.engine.methods.method import Method, spent
from repro.engine.points import Points
from repro.engine.stage import Disagrees
from repro.errors import BadInput, Untestable
from repro.search.positions import Verdict, next_in_walk
from repro.verdict.imports import lacked_package
from repro.verdict.oracle import Judgement


def settle(points: Points, method: Method) -> OnAxis | None:
    """None once `points.ends` bracket the failure. Raises Disagrees."""
    method.begin(points)
    if stop := _lacks_an_import(points) or _take_reference(points) or _take_output(points) or method.provoke(points):
        return stop
    points.exemplar = points.seen[points.ends.bad]
    return walk(points, method) if points.ends.good is None else _settle_good_end(points, method, points.ends.good)


def _lacks_an_import(points: Points) -> NoAnswer | None:
    """Where the user's own import fails at both ends, no walk or other date would help. The chain installs it."""
    ends, bad = points.ends, points.observe(points.ends.bad).trials[0]
    is_hunted = points.is_inherited or (points.oracle.expect and points.judge(bad).verdict == "bad")
    if is_hunted or not bad.job or not (package := lacked_package(bad.reading.failures, bad.job.lock, bad.outcome)):
        return None
    good = None if ends.good is None else points.observe(ends.good).trials[0]
    if good and (not good.job or good.job.lock.get(package) or not good.reading.failures):
        return None
    stop = points.no_answer("good end fails alike", ends.good) if good else points.no_answer("untestable")
    for trial in (trial for series in points.seen.values() for trial in series.trials):
        points.trials.report(trial, Judgement("skip", f"{package} is not installed"))
    return replace(stop, facts={**stop.facts, "lacks": package})


def _take_reference(points: Points) -> NoAnswer | None:
    good = points.ends.good
    if "outputs_match" not in points.context.scenario.checks or points.oracle.reference is not None:
        return None
    if good is None:
        raise BadInput("The check outputs_match compares with the good end, and there is none.", "Give --good.")
    if points.observe(good).trials[0].reading.outputs is None:
        points.seen[good] = points.second_try(good, points.seen[good])
    points.set_oracle(replace(points.oracle, reference=points.seen[good].trials[0].reading.outputs))
    return points.no_answer("good end does not pass", good) if points.oracle.reference is None else None


def _take_output(points: Points) -> OnAxis | None:
    if not points.context.scenario.compare:
        return None
    from repro.engine.comparing.reference import take_output

    return take_output(points)


def _settle_good_end(points: Points, method: Method, good: int) -> OnAxis | None:
    assert points.exemplar is not None
    if not points.tally(points.exemplar)["bad"] or _spared(points, good) == "good":
        return None
    if differing := _passes_as_of_own_date(points, method, good):
        return differing
    series = points.seen[good]
    if points.verdict(series) == "good" or method.compares_ends:
        return None
    if series.trials[0].outcome.shortcut and points.judge(points.run(series, "plain")).verdict == "good":
        raise Disagrees(series)
    return points.no_answer(
        "good end fails alike" if points.verdict(series) == "bad" else "good end does not pass", good
    )


def walk(points: Points, method: Method) -> OnAxis | None:
    """Goes from the bad end in doubling steps until a point passes, and makes that the good end."""
    ends, closed = points.ends, points.closed()
    verdicts: dict[int, Verdict] = {ends.bad: "bad"}
    while (position := next_in_walk(verdicts, ends.bad, ends.way[0], closed)) is not None:
        if method.is_spent(points):
            return spent(points, points.no_answer("no good end yet", shows=False))
        progress.narrowed(f"looking for a good {points.axis.noun}, {abs(ends.bad - position)} away")
        _spared(points, position)
        verdicts[position] = method.decide(points, points.seen[position])
        # The nearest failure may be a companion's doing, however far back the walk would go.
        is_nearest = len(verdicts) == 2 and verdicts[position] == "bad" and not ends.is_fix
        if is_nearest and (differing := _passes_as_of_own_date(points, method, position)):
            return differing
    passing = [position for position in ends.way if verdicts.get(position) == "good"]
    farthest = next(position for position in ends.way if verdicts.get(position) == "bad")
    if not passing and not ends.is_fix and (differing := _passes_as_of_own_date(points, method, farthest)):
        return differing
    # A good side that fails now and then has not stopped the walk, so the farthest point gets a full comparison.
    if passing or (points.context.is_flaky and farthest != ends.bad):
        points.ends = replace(ends, good=passing[-1] if passing else farthest)
        return None
    return points.no_answer("none passes", farthest)


def _spared(points: Points, position: int) -> Verdict:
    """A test that was red already hides nothing."""
    series = points.observe(position)
    points.set_oracle(points.oracle.sparing(series.trials[0].reading))
    return points.verdict(series)


def _passes_as_of_own_date(points: Points, method: Method, position: int) -> LocksDiffer | None:
    """If it does, that lock stands for the point. If the first lock showed the hunted failure, a companion is why."""
    first = points.seen[position]
    second = points.second_try(position, first)
    if second is first:
        return None
    points.set_oracle(points.oracle.sparing(second.trials[0].reading))
    passes = method.decide(points, second) == "good"
    if passes or points.verdict(first) == "skip":
        points.seen[position] = second
    return points.locks_differ(position, second, first) if passes and method.decide(points, first) == "bad" else None


def as_of_today(points: Points, method: Method, stop: NoAnswer) -> Points | OnAxis:
    """For a bad end that does not show the failure. Gives the settled points of today, if a search should use those.

    A failure that shows only today is hunted if it is the expected one, or if the good end passes today too.
    """
    stop = _noting_output(points, stop)
    axis, first = points.axis.as_of_today(), points.seen[points.ends.bad].setup
    with suppress(Untestable):
        if axis and first and not points.is_inherited and axis.setup(points.ends.bad).lock.key != first.lock.key:
            today = Points(axis, points.ends, points.context)
            method.begin(today)
            if (_take_output(today) or method.provoke(today)) is None:
                return _if_hunted(today, method, stop)
    return stop


def _noting_output(points: Points, stop: NoAnswer) -> NoAnswer:
    scenario, good = points.context.scenario, points.seen.get(-1 if points.ends.good is None else points.ends.good)
    if stop.reason != "passes" or scenario.compare or scenario.model or not good or points.verdict(good) != "good":
        return stop
    bad = points.seen[points.ends.bad]
    if [rank.stdout for rank in good.trials[0].outcome.ranks] == [rank.stdout for rank in bad.trials[0].outcome.ranks]:
        return stop
    from repro.engine.comparing.unasked import noting_output

    return noting_output(points, stop, good, bad)


def _if_hunted(today: Points, method: Method, stop: NoAnswer) -> Points | OnAxis:
    settled, good = settle(today, method), today.ends.good
    if today.oracle.expect or (settled is None and good is not None and today.seen[good].attempt == "kept"):
        return settled.remarking("only today") if settled else today
    return stop.remarking("fails today", failure=today.oracle.failures[0].summary)
