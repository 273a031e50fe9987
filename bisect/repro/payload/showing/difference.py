"""One difference between what two runs show, and the side of it on which a third run stands."""

import json
import re
from typing import Dict, NamedTuple, Optional, Tuple

from .edits import EXACT, Edit, distance, edits, line_around, number, tokens, touched, versions_between
from .items import Item, Shown
from .values import without_wrappers

# A float belongs to a side if it is within this share of the way to the other.
_NEAR = 0.25
_MOST_LINES = 12
_MOST_CHARACTERS = 600
_WORDS_AROUND = 16


def reading_of(item: Item, aspect: str) -> str:
    """`aspect` is text, value, or words, which leaves the order out."""
    if aspect == "words":
        return "".join(sorted(word + "\n" for word in tokens(item.text) if word[-1].isalnum()))
    return item.text if aspect == "text" else item.value or without_wrappers(item.text)


class Difference(NamedTuple):
    good: Item
    bad: Item
    aspect: str
    edit: Edit
    tolerance: float
    versions: Tuple[Dict[str, str], Dict[str, str]]
    script: str = ""
    stops: bool = False
    """Whether the good side itself goes on to fail."""
    is_open: bool = False
    """Whether every value but the bad one is good."""

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Difference":
        good, bad, aspect, edit, tolerance, versions, *rest = json.loads(text)
        return cls(Item(*good), Item(*bad), aspect, Edit(*edit), tolerance, tuple(versions), *rest)

    @property
    def words(self) -> Tuple[str, str]:
        """What was there, and what took its place."""
        old, new = (tokens(reading_of(item, self.aspect)) for item in (self.good, self.bad))
        return "".join(old[self.edit.start : self.edit.end]), "".join(new[self.edit.new_start : self.edit.new_end])

    def item_in(self, shown: Shown) -> Item:
        """In an edited script, the statement is known by its code."""
        item: Optional[Item] = shown.items.get(self.good.key)
        if self.good.line and shown.script and shown.script != self.script:
            alike = [each for each in shown.items.values() if _statement(each) == _statement(self.good)]
            item = next((each for each in alike if each.text in (self.good.text, self.bad.text)), [*alike, None][0])
        return item or self.good._replace(text="", value="", state="")

    def side(self, shown: Shown) -> Optional[str]:
        """good, bad, or None for something else."""
        own, seen = reading_of(self.item_in(shown), self.aspect), {}
        for name, item, edit, versions in zip(
            ("good", "bad"), self[:2], (self.edit, self.edit.reversed), self.versions
        ):
            text = reading_of(item, self.aspect)
            changes = edits(text, own, self.tolerance, versions_between(versions, shown.versions))
            swap = next((each for each in changes if each.is_swap and each[:2] == edit[:2]), None)
            is_near = swap is not None and self._is_near(tokens(text)[edit.start], tokens(own)[swap.new_start])
            if bool(own) == bool(text) and (is_near or touched(changes).isdisjoint(edit.marks)):
                seen[name] = len(changes)
        # Where words repeat, a text can be aligned with both sides. Then it is on the nearer one.
        if seen and seen.get("good") != seen.get("bad"):
            return min(seen, key=seen.__getitem__)
        if not own and self.good.text and self.bad.text:
            return None
        return "good" if self.is_open and not seen else None

    def _is_near(self, end: str, own: str) -> bool:
        old, new, mine, theirs = map(number, (*self.words, end, own))
        if self.tolerance == EXACT:
            return False
        return bool(old and new and mine and theirs and abs(mine[0] - theirs[0]) <= _NEAR * abs(old[0] - new[0]))

    def towards(self, shown: Shown, side: str) -> Optional["Difference"]:
        """The same difference, with this run in the place of that side. None if it does not show there."""
        item, is_bad = self.item_in(shown), side == "bad"
        kept, edit, versions = (
            (self.good, self.edit, self.versions[0]) if is_bad else (self.bad, self.edit.reversed, self.versions[1])
        )
        texts = (reading_of(each, self.aspect) for each in (kept, item))
        changes = edits(*texts, self.tolerance, versions_between(versions, shown.versions))
        found = next(
            (each for each in changes if not touched([each]).isdisjoint(edit.marks)), next(iter(changes), None)
        )
        if found is None:
            return None
        if is_bad:
            return self._replace(bad=item, edit=found, versions=(versions, shown.versions))
        return self._replace(good=item, edit=found.reversed, versions=(shown.versions, versions))

    @property
    def size(self) -> Optional[float]:
        """The relative error, if one float became another."""
        return distance(*self.words)

    def texts(self) -> Tuple[str, str]:
        """What each side shows: all of it if that is short, and else the part around the difference."""
        aspect, edit = self.aspect, self.edit
        if aspect != "text":
            changes = edits(self.good.text, self.bad.text, self.tolerance, versions_between(*self.versions))
            new, words = tokens(self.bad.text), set(tokens(self.words[1]))
            alike = (each for each in changes if words.intersection(new[each.new_start : each.new_end]))
            aspect, edit = ("text", next(alike, changes[0])) if changes else (aspect, edit)
        old, now = (re.sub("±[0-9]e[-+][0-9]+", "", reading_of(item, aspect)) for item in (self.good, self.bad))
        most_lines = _MOST_LINES if self.good.source in ("script", "library") else 3
        if all(len(text) <= _MOST_CHARACTERS and text.count("\n") <= most_lines for text in (old, now)):
            return old.strip("\n"), now.strip("\n")
        return _around(old, edit), _around(now, edit.reversed)


def _statement(item: Item) -> Tuple[str, int, str]:
    return item.source, item.rank, re.sub(r"[\s'\"]", "", item.code.partition("  #")[0])


def _around(text: str, edit: Edit) -> str:
    words = tokens(text)
    first, last = line_around(words, min(edit.start, len(words)), min(edit.end, len(words)))
    start, end = first, last
    if len("".join(words[first:last])) > _MOST_CHARACTERS // 3:
        start, end = max(first, edit.start - _WORDS_AROUND), min(last, edit.end + _WORDS_AROUND)
    part = "".join(words[start:end]).strip("\n")
    part = "\n".join(part.split("\n")[:_MOST_LINES])[:_MOST_CHARACTERS]
    return "..." * (start > first) + part + "..." * (end < last)
