"""The differences that separate every run of one side from every run of the other. The rest is noise."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from repro.payload.showing.difference import Difference, reading_of
from repro.payload.showing.edits import (
    EXACT,
    Edit,
    Versions,
    edits,
    line_around,
    number,
    tokens,
    touched,
    versions_between,
)
from repro.payload.showing.items import Item, Shown

Weight = Literal["value", "aside", "repr"]
"""`aside` is what a statement shows in passing: a library's new message, or the object that a call gives back."""
WEIGHTS: tuple[Weight, ...] = ("value", "aside", "repr")
_MOST_PER_ITEM = 50
_NO_NUMBERS = frozenset(("nan", "NaN", "inf", "None"))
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
        # Past the limit of all output, one side may have begun a statement more.
        if (good.text or not sides.good[0].is_cut) and (bad.text or not sides.bad[0].is_cut):
            found += (list(_in_item(sides, good, bad, tolerance)) or _respelt(sides, good, bad))[:_MOST_PER_ITEM]
    return found


def varying(sides: Sides, tolerance: float) -> list[Item]:
    """The items that a side does not show alike in all its runs."""
    return [
        good
        for good, bad in _pairs(sides)
        for runs in [_good_runs(sides, good, bad)]
        if _noise(good, runs, "text", tolerance) or _noise(bad, sides.bad, "text", tolerance)
    ]


def erratic(sides: Sides, tolerance: float) -> list[Item]:
    """The items that vary at the bad side alone, which may be the very regression."""
    return [
        good
        for good, bad in _pairs(sides)
        if good.text and len(sides.good) > 1 and not _noise(good, sides.good, "text", tolerance)
        if _noise(bad, sides.bad, "text", tolerance)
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
    has_values = _have_values(good, bad)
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
            if (good.is_cut or bad.is_cut) and each.size is not None and not _is_rounding(old, new):
                yield Separating(each, "value")
            elif reading_of(good, "value") == reading_of(bad, "value") or not _is_layout(each):
                yield Separating(each, "repr")
        elif good.source != "warnings" or new.strip():
            is_message = (
                good.source in ("script", "library", "stdout") and not (good.value or bad.value) and not (old and new)
            )
            yield Separating(each, "aside" if is_message and "\n" in old + new else "value")


def _have_values(good: Item, bad: Item) -> bool:
    """Mere text has them too, where one side wraps its numbers and the other does not."""
    if good.value or bad.value or good.source == "warnings" or not (good.text and bad.text):
        return bool(good.value and bad.value)
    return (reading_of(good, "value") == good.text) != (reading_of(bad, "value") == bad.text)


def _is_rounding(old: str, new: str) -> bool:
    """Whether two floats are as near as their last digits let them be."""
    exact = [Decimal(word) for word in (old, new)]
    return abs(exact[0] - exact[1]) <= max(Decimal(1).scaleb(int(each.as_tuple().exponent)) for each in exact)


def _is_layout(difference: Difference) -> bool:
    """Floats that moved within the tolerance have other digits, and with them other columns and line breaks."""
    pairs = difference.words, (difference.good.text, difference.bad.text)
    return any(_frame_of(old) == _frame_of(new) for old, new in pairs)


@lru_cache(maxsize=4)
def _frame_of(text: str) -> list[str]:
    return [word for word in tokens(text) if word.strip() and not number(word)]


def _respelt(sides: Sides, good: Item, bad: Item) -> list[Separating]:
    """As 1.10 becomes 1.1. Where any float has moved at all, the others' spelling may follow from that."""
    aspect = "value" if _have_values(good, bad) else "text"
    moved = versions_between(sides.good[0].versions, sides.bad[0].versions)
    if good.text == bad.text or edits(reading_of(good, aspect), reading_of(bad, aspect), 0, moved):
        return []
    found = _stable(sides, good, bad, "text", EXACT)
    # Columns follow the width of a version too.
    return [Separating(each, "repr") for each in found if each.size is not None]


def _is_shuffled(item: Item, runs: Sequence[Shown]) -> bool:
    """Whether the same words come in several orders, as a set's do."""
    return any(_is_reordered(item.text, _in(run, item).text) for run in runs[1:])


def _is_reordered(one: str, other: str) -> bool:
    return one != other and sorted(tokens(one)) == sorted(tokens(other))


def _noise(item: Item, runs: Sequence[Shown], aspect: str, tolerance: float) -> set[int]:
    """A float's own spread counts tenfold. Where more than single words vary, their whole lines do."""
    text, marks = reading_of(item, aspect), set[int]()
    for run in runs[1:]:
        changes = edits(text, other := reading_of(_in(run, item), aspect), min(tolerance / 10, tolerance))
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
        each = Difference(good, bad, aspect, edit, tolerance, versions, sides.good[0].script)
        if (
            not noise[1].isdisjoint(touched([edit.reversed]))
            or _is_at_the_cut(each)
            or _is_part_of_a_version(each, moved)
        ):
            continue
        if noise[0].isdisjoint(touched([edit])):
            lines.setdefault(line, []).append(each)
        elif _stops_being_a_number(each, _good_runs(sides, good, bad)):
            lines.setdefault(line, []).append(each._replace(is_open=True))
    largest = max((each.size or 0 for own in lines.values() for each in own), default=0)
    chosen = [_clearest(own) for own in lines.values()]
    return sorted(chosen, key=lambda each: each.size is not None and each.size < largest * _SHARE_OF_THE_LARGEST)


def _is_at_the_cut(difference: Difference) -> bool:
    """The limit counts characters, so a side with shorter numbers gets further."""
    items, ends = (difference.good, difference.bad), (difference.edit.end, difference.edit.new_end)
    sizes = (len(tokens(reading_of(item, difference.aspect))) for item in items)
    return any(item.is_cut for item in items) and any(end >= size - 1 for end, size in zip(ends, sizes, strict=True))


def _stops_being_a_number(difference: Difference, runs: Sequence[Shown]) -> bool:
    """However a number varies, it differs from a nan that no good run has."""
    old, new = difference.words
    words = _NO_NUMBERS.intersection(tokens(new)) if number(old) else frozenset()
    seen = (tokens(reading_of(_in(run, difference.good), difference.aspect)) for run in runs)
    return bool(words) and all(map(words.isdisjoint, seen))


def _is_part_of_a_version(difference: Difference, moved: Versions) -> bool:
    """As in `print(lib.version_info.minor)`."""
    if "version" not in difference.good.code.lower():
        return False
    split = [[version.split(".") for version in pair] for _, *pair in moved]
    parts = ([*zip(old, new, strict=False), (".".join(old[:2]), ".".join(new[:2]))] for old, new in split)
    return any(difference.words in each for each in parts)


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
