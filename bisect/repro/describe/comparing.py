"""The words for a difference in output: the two values side by side, the other differences, and what was left out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from repro.engine.comparing.comparison import Comparison
from repro.engine.findings import Finding, Narrowed, NoAnswer
from repro.journal.result import Evidence
from repro.payload.showing.items import Item
from repro.scenario.comparing import Compare
from repro.verdict.failure import Failure
from repro.verdict.showing.failures import brief, difference_in, failure_of
from repro.verdict.showing.separating import Separating

_WIDEST_COLUMN = 56
_MOST_LISTED = 5
_NO_DIFFERENCE = ("same output", "other output", "same output back to", "always shown", "output varies")


def rows(finding: Finding) -> Iterator[Evidence]:
    comparison, compare = finding.context.comparison or Comparison(), finding.context.scenario.compare or Compare()
    if isinstance(finding, NoAnswer):
        yield from without_a_difference(comparison, compare) if finding.reason in _NO_DIFFERENCE else ()
    elif isinstance(finding, Narrowed) and (failure := as_at_the_boundary(finding)) and failure.kind == "output":
        names = [f"{finding.subject} {finding.axis.shown(at)}" for at in finding.ends.sides(finding.flip)]
        yield Evidence("output", side_by_side(names, failure))
        yield from about_the_hunted(comparison, compare)


def as_at_the_boundary(finding: Finding) -> Failure | None:
    """With the last good point's own text, which need not be the good end's to the letter."""
    failure, sides = finding.failure, [trial and trial.reading.shown for trial in (finding.good, finding.bad)]
    if not failure or not failure.difference or not sides[0] or not sides[1]:
        return failure
    hunted = difference_in(failure.difference)
    seen = (hunted.towards(sides[1], "bad") or hunted).towards(sides[0], "good")
    return replace(failure_of(hunted, seen), detail=failure.detail) if seen else failure


def side_by_side(names: Sequence[str], failure: Failure) -> str:
    """Values that are too wide for that stand one above the other."""
    left, right = (
        [name, *(text or "(nothing)").expandtabs().split("\n")]
        for name, text in zip(names, (failure.expected, failure.actual), strict=True)
    )
    if max(map(len, (*left, *right))) > _WIDEST_COLUMN:
        return "\n".join(line for name, *own in (left, right) for line in (f"{name}:", *(f"  {each}" for each in own)))
    width = max(map(len, left))
    return "\n".join(f"{old:<{width}} | {new}".rstrip() for old, new in zip_longest(left, right, fillvalue=""))


def about_the_hunted(comparison: Comparison, compare: Compare) -> Iterator[Evidence]:
    if comparison.hunted and comparison.hunted.weight == "repr":
        yield Evidence("note", "the values are equal: only their text differs")
    if comparison.hunted and (compare.expected or compare.actual) and not comparison.is_hinted:
        yield Evidence("note", "no difference is the one that `expected` or `actual` describes, so this is another")
    yield from _others(comparison, "The ends also differ here")
    yield from _left_out(comparison)


def without_a_difference(comparison: Comparison, compare: Compare) -> Iterator[Evidence]:
    yield from _others(comparison, "They differ here")
    yield from _left_out(comparison)
    if comparison.is_empty:
        yield Evidence("note", "nothing was shown. Print the value, or name a file with --set compare.files=FILE")
    if comparison.slight:
        slight = comparison.slight.difference
        told = f"floats differ within the tolerance of {compare.tolerance:g}, as in {_place(slight.good)}"
        yield Evidence("note", f"{told}: {brief(slight)}\nTo hunt that, add --set compare.tolerance=0")
    for item in comparison.erratic[:1]:
        yield Evidence("note", f"{_place(item)} varied only at the bad end. If that is the regression, add --flaky")


def _others(comparison: Comparison, lead: str) -> Iterator[Evidence]:
    hunted, places = comparison.hunted and comparison.hunted.difference, dict[object, Separating]()
    for each in comparison.others:
        # The lines of one array or table are one difference to a reader.
        item = each.difference.good
        is_statement = item.source in ("script", "library")
        if not (hunted and item.key == hunted.good.key and is_statement):
            places.setdefault((item.key, not is_statement and each.difference.edit), each)
    if not (others := list(places.values())):
        return
    lines = [
        f"{_place(each.difference.good)}: {brief(each.difference)}" + " (only the text)" * (each.weight == "repr")
        for each in others[:_MOST_LISTED]
    ]
    lines += [f"and {len(others) - _MOST_LISTED} more"] * (len(others) > _MOST_LISTED)
    line = others[0].difference.good.line
    how = f"--set compare.line={line}" if line else "--set compare.actual=TEXT, with a part of what the bad end shows"
    yield Evidence("others", "\n".join([f"{lead}:", *lines, f"To hunt one, add {how}"]))


def _left_out(comparison: Comparison) -> Iterator[Evidence]:
    if places := list(dict.fromkeys(map(_place, (*comparison.noise, *comparison.unsteady)))):
        more = f" and {len(places) - _MOST_LISTED} more" * (len(places) > _MOST_LISTED)
        yield Evidence(
            "noise", f"what varies from run to run was left out, in {', '.join(places[:_MOST_LISTED])}{more}"
        )
    if comparison.unwritten:
        yield Evidence("note", f"neither side wrote {', '.join(comparison.unwritten)}")
    if comparison.is_cut:
        yield Evidence("note", "the output is too long, and only its beginning was compared")


def _place(item: Item) -> str:
    place = f"{item.name}:{item.line}" if item.line else item.name if item.source == "file" else "the output"
    return f"the warnings of {place}" * (item.source == "warnings") or place + f" on rank {item.rank}" * bool(item.rank)
