"""Takes the good end's output as the reference of a search, after walking to a good end if none is given."""

from dataclasses import replace

from repro import progress
from repro.engine.comparing.comparison import Comparison
from repro.engine.comparing.pairs import Pair, hunting
from repro.engine.findings import NoAnswer, OnAxis
from repro.engine.points import Points
from repro.engine.stage import Series
from repro.search.positions import Verdict, next_in_walk
from repro.verdict.showing.hints import fit, is_quoted, shows
from repro.verdict.showing.separating import Separating


def take_output(points: Points) -> OnAxis | None:
    """None once the oracle has its difference, and also where the bad end fails by itself, which is then hunted."""
    compare, end = points.context.scenario.compare, points.observe(points.ends.bad).trials[0].reading
    assert compare is not None
    if points.is_inherited or points.oracle.differences or end.skip or not end.shown:
        return None
    if points.ends.good is not None:
        return _from_the_good_end(points, points.ends.good)
    if end.failures and not compare.line and not shows(end.shown, compare.actual):
        return None
    if compare.actual and shows(end.shown, compare.expected) and not shows(end.shown, compare.actual):
        return points.no_answer("shows expected")
    return _by_walking(points)


def _pair_at(points: Points, position: int) -> Pair:
    """A point that fails where the bad end does not gets its second try, as any other skip would."""
    pair = Pair(points, points.observe(position), points.seen[points.ends.bad])
    if pair.good.trials[0].reading.failures and not pair.ends_alike:
        pair.good = points.seen[position] = points.second_try(position, pair.good)
    return pair


def _hunt(points: Points, pair: Pair, found: Separating | None) -> None:
    context = hunting(points.context, pair.comparison(found))
    points.context = replace(points.context, comparison=context.comparison)
    points.set_oracle(context.oracle)


def _from_the_good_end(points: Points, good: int) -> OnAxis | None:
    pair = _pair_at(points, good)
    found = pair.chosen(pair.is_asked_for)
    if not (found and pair.is_hinted(found)) and (differing := _by_its_companions(points, pair, good)):
        return differing
    if not found and pair.ends_alike:
        pair.repeat()
    _hunt(points, pair, found)
    reading = pair.good.trials[0].reading
    if found or pair.bad.trials[0].reading.failures:
        return None
    if reading.skip or reading.failures:
        return points.no_answer("good end does not pass", good)
    return _nothing(points, pair)


def _by_its_companions(points: Points, pair: Pair, good: int) -> OnAxis | None:
    """A good end that shows what the report calls wrong may show the right thing as of its own date."""
    compare, shown = pair.compare, pair.good.trials[0].reading.shown
    is_wrong = shown and (shows(shown, compare.actual) if compare.actual else not shows(shown, compare.expected))
    if not is_wrong or not (compare.actual or compare.expected) or pair.bad.trials[0].reading.failures:
        return None
    older = Pair(points, points.second_try(good, pair.good), pair.good)
    if older.good is pair.good or not (found := older.chosen(lambda each: _is_as_reported(older, each))):
        return None
    _hunt(points, older, found)
    points.learn(pair.good.trials[0])
    points.seen[good] = older.good
    return points.locks_differ(good, older.good, pair.good)


def _nothing(points: Points, pair: Pair) -> NoAnswer:
    comparison = points.context.comparison or Comparison()
    return points.no_answer("other output" if comparison.others and pair.ends_alike else "same output", shows=False)


def _is_as_reported(pair: Pair, each: Separating) -> bool:
    """Whether it is all that was asked for, so that a walk may stop. A new `repr` often lies in the way."""
    compare, difference = pair.compare, each.difference
    if not pair.is_asked_for(each):
        return False
    closeness = fit(difference, compare)
    if (compare.expected and not closeness.expected) or (compare.actual and not closeness.actual):
        return False
    return each.weight == "value" or is_quoted(compare.expected, difference.good.text)


def _by_walking(points: Points) -> OnAxis | None:
    ends, closed, pairs = points.ends, points.closed(), list[tuple[int, Pair]]()
    verdicts: dict[int, Verdict] = {ends.bad: "bad"}
    stops = bool(points.seen[ends.bad].trials[0].reading.failures)
    while (position := next_in_walk(verdicts, ends.bad, ends.way[0], closed)) is not None:
        progress.narrowed(f"looking for a {points.axis.noun} with other output, {abs(ends.bad - position)} away")
        pair = _pair_at(points, position)
        if found := pair.chosen(lambda each: _is_as_reported(pair, each)):  # noqa: B023
            return _good_end_at(points, position, pair, found)
        if stops and _passes(pair.good):
            return None
        verdicts[position] = "bad" if pair.ends_alike and not pair.good.trials[0].reading.skip else "skip"
        pairs += [(position, pair)] * (verdicts[position] == "bad")
    return None if stops else _after_the_walk(points, pairs)


def _after_the_walk(points: Points, pairs: list[tuple[int, Pair]]) -> OnAxis | None:
    """No point is all that the hints describe. What the points really show counts for more."""
    if not pairs:
        return points.no_answer("nothing to compare with")
    pairs.sort(key=lambda each: abs(each[0] - points.ends.bad))
    for position, pair in pairs:
        if found := pair.chosen(lambda each: pair.is_hinted(each) and pair.is_asked_for(each)):  # noqa: B023
            return _good_end_at(points, position, pair, found)
    farthest, last = pairs[-1]
    if differing := _by_its_companions(points, last, farthest):
        return differing
    shown = last.bad.trials[0].reading.shown
    is_reported = shown is not None and shows(shown, last.compare.actual)
    for position, pair in () if is_reported else pairs:
        if found := pair.chosen(pair.is_asked_for):
            return _good_end_at(points, position, pair, found)
    _hunt(points, last, None)
    return points.no_answer("always shown" if is_reported else "same output back to", farthest, shows=False)


def _passes(series: Series) -> bool:
    return not series.trials[0].reading.skip and not series.trials[0].reading.failures


def _good_end_at(points: Points, position: int, pair: Pair, found: Separating) -> OnAxis | None:
    """Unless `expected` vouches for this point, it is only one of those that do not show the bad end's value."""
    is_open = found.difference.is_open or not fit(found.difference, pair.compare).expected
    points.ends = replace(points.ends, good=position)
    _hunt(points, pair, found)
    points.set_oracle(replace(points.oracle, differences=(found.difference._replace(is_open=is_open),)))
    return None


def without_the_hunted(points: Points) -> Points | None:
    """After a point has disagreed with itself, the difference was noise. Gives a search for another, or None."""
    known = points.context.comparison
    if points.is_inherited or not known or not known.hunted:
        return None
    comparison = Comparison(unsteady=(*known.unsteady, known.hunted.difference.good))
    oracle = replace(points.oracle, failures=(), differences=())
    points.set_oracle(oracle)
    return Points(points.axis, points.ends, replace(points.context, comparison=comparison))
