"""The differences that separate every run of one side from every run of the other. The rest is noise."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from repro.payload.showing.difference import Difference, reading_of
from repro.payload.showing.edits import Edit, edits, line_around, tokens, touched, versions_between
from repro.payload.showing.items import Item, Shown

Weight = Literal["value", "aside", "repr"]
"""`aside` is what a statement shows in passing: a library's new message, or the object that a call gives back."""
WEIGHTS: tuple[Weight, ...] = ("value", "aside", "repr")
_MOST_PER_ITEM = 50
# Of floats that moved together, the first that moved at least this share of the most is hunted.
_SHARE_OF_THE_LARGEST = 0.1


class Separating(NamedTuple):
    difference: Difference
    weight: Weight


class Sides(NamedTuple):
    """The first run of each is the one that is quoted."""

    good: Sequence[Shown]
    bad: Sequence[Shown]
    reseeded: Sequence[Shown] = ()
    """Runs of the good side with other seeds. They count where the two sides have not drawn the same numbers."""


def separating(sides: Sides, tolerance: float) -> list[Separating]:
    """In the order in which they were shown."""
    found: list[Separating] = []
    for good, bad in _pairs(sides):
        found += list(_in_item(sides, good, bad, tolerance))[:_MOST_PER_ITEM]
    return found


def varying(sides: Sides, tolerance: float) -> list[Item]:
    """The items that a side does not show alike in all its runs."""
    return [
        good
        for good, bad in _pairs(sides)
        for runs in [_good_runs(sides, good, bad)]
        if _noise(good, runs, "text", tolerance) or _noise(bad, sides.bad, "text", tolerance)
    ]


def is_reordering(difference: Difference) -> bool:
    """Whether a word that was there is still there, and only elsewhere. Other parts of the text may be noise."""
    texts = [reading_of(item, difference.aspect) for item in (difference.good, difference.bad)]
    moved = [word for part in difference.words for word in tokens(part) if word[-1].isalnum()]
    return bool(moved) and all(tokens(texts[0]).count(word) == tokens(texts[1]).count(word) for word in moved[:50])


def _pairs(sides: Sides) -> Iterator[tuple[Item, Item]]:
    good, bad = sides.good[0], sides.bad[0]
    order = list(good.items)
    for nth, key in enumerate(bad.items):
        if key not in good.items:
            order.insert(order.index(list(bad.items)[nth - 1]) + 1 if nth else 0, key)
    for key in order:
        either = good.items.get(key) or bad.items[key]
        yield _in(good, either), _in(bad, either)


def _in(run: Shown, item: Item) -> Item:
    return run.items.get(item.key) or item._replace(text="", value="", state="")


def _good_runs(sides: Sides, good: Item, bad: Item) -> list[Shown]:
    return [*sides.good, *(sides.reseeded if good.draws != bad.draws else ())]


def _in_item(sides: Sides, good: Item, bad: Item, tolerance: float) -> Iterator[Separating]:
    runs = [(good, _good_runs(sides, good, bad)), (bad, sides.bad)]
    is_shuffled = any(_is_shuffled(item, own) for item, own in runs)
    has_values = bool(good.value and bad.value)
    if has_values and not any(_noise(item, own, "value", tolerance) for item, own in runs if is_shuffled):
        if by_value := _stable(sides, good, bad, "value", tolerance):
            is_repr = bool(good.state) and not edits(good.state, bad.state, tolerance)
            weight: Weight = "repr" if is_repr else "aside" if good.is_echo else "value"
            yield from (Separating(each, weight) for each in by_value)
            return
        # Where the values vary, so may any part of their text.
        if is_shuffled or any(_noise(item, own, "value", tolerance) for item, own in runs):
            return
    by_text = _stable(sides, good, bad, "text", tolerance)
    for each in by_text or (_stable(sides, good, bad, "words", tolerance) if is_shuffled else ()):
        old, new = each.words
        if has_values and not is_shuffled:
            is_rounding = each.size is not None and len(old) == len(new)
            yield from [] if is_rounding else [Separating(each, "repr")]
        elif good.source != "warnings" or new.strip():
            is_message = good.source in ("script", "stdout") and not (good.value or bad.value) and not (old and new)
            yield Separating(each, "aside" if is_message and "\n" in old + new else "value")


def _is_shuffled(item: Item, runs: Sequence[Shown]) -> bool:
    """Whether the same words come in several orders, as a set's do."""
    return any(_is_reordered(item.text, _in(run, item).text) for run in runs[1:])


def _is_reordered(one: str, other: str) -> bool:
    return one != other and sorted(tokens(one)) == sorted(tokens(other))


def _noise(item: Item, runs: Sequence[Shown], aspect: str, tolerance: float) -> set[int]:
    """A float's own spread counts tenfold. Where more than single words vary, their whole lines do."""
    text, marks = reading_of(item, aspect), set[int]()
    for run in runs[1:]:
        changes = edits(text, other := reading_of(_in(run, item), aspect), tolerance / 10)
        if changes and _is_reordered(text, other):
            changes = (Edit(changes[0].start, changes[-1].end, 0, 0),)
        for edit in changes:
            is_new_line = edit.start == edit.end and tokens(other)[: edit.new_end][-1:] == ("\n",)
            start, end = line_around(tokens(text), *edit[:2])
            marks.update(edit.marks if edit.is_swap or is_new_line else range(2 * start, 2 * end + 1))
    return marks


def _stable(sides: Sides, good: Item, bad: Item, aspect: str, tolerance: float) -> list[Difference]:
    """One for each line."""
    old, new = reading_of(good, aspect), reading_of(bad, aspect)
    versions = sides.good[0].versions, sides.bad[0].versions
    changes = edits(old, new, tolerance, moved := versions_between(*versions))
    if not changes:
        return []
    noise = _noise(good, _good_runs(sides, good, bad), aspect, tolerance), _noise(bad, sides.bad, aspect, tolerance)
    lines: dict[int, list[Difference]] = {}
    words, at, line = tokens(old), 0, 0
    for edit in changes:
        line, at = line + words[at : edit.start].count("\n"), edit.start
        if noise[0].isdisjoint(touched([edit])) and noise[1].isdisjoint(touched([edit.reversed])):
            each = Difference(good, bad, aspect, edit, tolerance, versions, sides.good[0].script)
            if not _is_part_of_a_version(each, moved):
                lines.setdefault(line, []).append(each)
    largest = max((each.size or 0 for own in lines.values() for each in own), default=0)
    chosen = [_clearest(own) for own in lines.values()]
    return sorted(chosen, key=lambda each: each.size is not None and each.size < largest * _SHARE_OF_THE_LARGEST)


def _is_part_of_a_version(difference: Difference, moved: Sequence[tuple[str, str]]) -> bool:
    """As in `print(lib.version_info.minor)`."""
    parts = (zip(*(version.split(".") for version in pair), strict=False) for pair in moved)
    return "version" in difference.good.code.lower() and any(difference.words in each for each in parts)


def _clearest(changes: list[Difference]) -> Difference:
    """A changed word says more than one that was added, which may be the doing of a `repr`."""
    largest = max(each.size or 0 for each in changes)

    def rank(each: Difference) -> tuple[bool, bool]:
        is_slight = each.size is not None and each.size < largest * _SHARE_OF_THE_LARGEST
        return is_slight, not (_is_word(each.edit, each.words) and _keeps_its_length(changes))

    return min(changes, key=rank)


def _is_word(edit: Edit, words: tuple[str, str]) -> bool:
    return edit.is_swap and all(re.search(r"\w", word) for word in words)


def _keeps_its_length(changes: list[Difference]) -> bool:
    """Numbers seem to change where one was only put in before them."""
    return not any("," in "".join(each.words) for each in changes if not each.edit.is_swap)
