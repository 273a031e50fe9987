"""How well what a report quotes describes a difference. Reports abridge and misremember, so it is a measure."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from repro.payload.showing.difference import Difference, reading_of
from repro.payload.showing.edits import line_around, number, tokens
from repro.payload.showing.items import Shown, masked
from repro.scenario.comparing import Compare

# Of the shorter of two texts, the share that the other must hold.
_ALIKE = 0.5
_QUOTED = 0.9
_WEIGHT_OF_A_WORD = 3


class Fit(NamedTuple):
    """Each is 0 where the hint is missing, or is no closer to its own side than to the other."""

    expected: float = 0
    actual: float = 0
    swapped: float = 0
    """With the two hints taken the other way round."""

    @property
    def total(self) -> float:
        return self.expected + self.actual or self.swapped / 10


def fit(difference: Difference, compare: Compare) -> Fit:
    if not (compare.expected or compare.actual):
        return Fit()
    whole, near = (difference.good.text, difference.bad.text), _lines_of(difference)

    def closeness(hint: str | None, side: int) -> float:
        own = [_closeness(hint or "", texts[side], texts[1 - side]) for texts in (whole, near)]
        # A long output holds many differences, and a hint speaks only of those whose own lines it fits.
        return sum(own) if own[1] or difference.aspect != "text" else 0

    crossed = closeness(compare.expected, 1) + closeness(compare.actual, 0)
    return Fit(closeness(compare.expected, 0), closeness(compare.actual, 1), crossed)


def is_quoted(hint: str | None, text: str) -> bool:
    wanted = _words(hint or "")
    return bool(wanted) and (wanted & _words(text)).total() >= _QUOTED * wanted.total()


def shows(shown: Shown, hint: str | None) -> bool:
    return is_quoted(hint, "\n".join(item.text for item in shown.items.values()))


def _lines_of(difference: Difference) -> tuple[str, str]:
    if difference.aspect == "words":
        return difference.words
    texts = (reading_of(item, difference.aspect) for item in (difference.good, difference.bad))
    old, new = map(tokens, texts)
    (start, end), (new_start, new_end) = line_around(old, *difference.edit[:2]), line_around(new, *difference.edit[2:])
    return "".join(old[start:end]), "".join(new[new_start:new_end])


def _closeness(hint: str, own: str, other: str) -> float:
    wanted, has = _words(hint), _words(own)
    if not wanted or not has or (share := (wanted & has).total() / min(wanted.total(), has.total())) < _ALIKE:
        return 0
    margin = _likeness(hint, own) - _likeness(hint, other)
    return share + margin if margin > 0 else 0


def _likeness(one: str, other: str) -> float:
    """The order and every digit count here, though less than the words do."""
    mine, theirs = (_words(text) + Counter(map(str, pairwise(["", *_plain(text), ""]))) for text in (one, other))
    return 2 * (mine & theirs).total() / (mine.total() + theirs.total())


def _plain(text: str) -> list[str]:
    return [word.partition("±")[0] for word in tokens(masked(text)) if word.strip() and word not in "'\""]


def _words(text: str) -> Counter[str]:
    counts = Counter[str]()
    for word in _plain(text):
        value = number(word)
        counts[f"{value[0]:.3g}" if value else word] += _WEIGHT_OF_A_WORD if value or word[-1].isalnum() else 1
    return counts
