"""Where two texts differ, word by word. Floats within the tolerance and the packages' versions do not count."""

import re
import struct
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

_SUFFIX = r"(?:\.?(?:a|b|rc|dev|post)[0-9]+|\+[a-z][\w.]*)"
_VERSION = r"v?[0-9]+(?:\.[0-9]+){{2,}}{0}*|v?[0-9]+\.[0-9]+{0}+|v[0-9]+\.[0-9]+".format(_SUFFIX)
_FLOAT = r"(?:(?<!\w)-)?(?:[0-9]+\.(?!\.)[0-9]*(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+][0-9]+)(?:±[0-9]e[-+][0-9]+)?"
_TIME = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_MOMENT = r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?" + _TIME
_TOKEN = re.compile(r"{}|{}|{}|(?<!\w)-[0-9]\w*|\w+|[ \t]+|.".format(_MOMENT, _VERSION, _FLOAT), re.S)
_IS_WHOLE = re.compile(r"-?[0-9]{1,13}\.0*(?:±|$)")
_IS_FLOAT = re.compile(_FLOAT + "$")
_IS_NUMBER = re.compile(r"[-v]?[0-9]")
# Below this size, a float is compared as if it had it. With the usual tolerance that allows 1e-8, as NumPy does.
_LEAST_SCALE = 1e-3
_MOST_PAIRS = 4000000
EXACT = -1.0
"""The tolerance at which even a float's spelling counts."""
Tokens = Tuple[str, ...]
Versions = Tuple[Tuple[str, str, str], ...]
"""Of each package whose version differs: its name, that of the first text, and that of the second."""


class Edit(NamedTuple):
    """The first text's tokens from `start` to `end` became the second's from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def is_swap(self) -> bool:
        return self.end - self.start == self.new_end - self.new_start == 1

    @property
    def reversed(self) -> "Edit":
        return Edit(self.new_start, self.new_end, self.start, self.end)

    @property
    def marks(self) -> range:
        """Its place in the first text. A token has an odd mark, and the gap before it an even one."""
        return range(2 * self.start + 1, 2 * self.end) or range(2 * self.start, 2 * self.start + 1)


@lru_cache(maxsize=256)
def tokens(text: str) -> Tokens:
    return tuple(_TOKEN.findall(text))


def number(token: str) -> Optional[Tuple[float, float]]:
    """A float, and the size against which its error counts."""
    if not _IS_FLOAT.match(token):
        return None
    value, _, scale = token.partition("±")
    return float(value), max(abs(float(value)), float(scale or 0), _LEAST_SCALE)


def distance(one: str, other: str) -> Optional[float]:
    """The relative error between two floats. None unless both are."""
    mine, theirs = number(one), number(other)
    if not mine or not theirs:
        return None
    return abs(mine[0] - theirs[0]) / max(mine[1], theirs[1]) or 1e-300 * (one.startswith("-") != other.startswith("-"))


def _is_within(one: str, other: str, tolerance: float) -> bool:
    """Rounding does not turn one whole number into another, unless the dtype has no fractions at that size."""
    error = distance(one, other)
    if error is None or error > tolerance:
        return False
    sizes = [abs(float(word.partition("±")[0])) for word in (one, other) if _IS_WHOLE.match(word)]
    if len(sizes) < 2 or sizes[0] == sizes[1] or any(word.partition("±")[2].strip("0e+") for word in (one, other)):
        return True
    return all(size > 1 << 20 and struct.unpack("f", struct.pack("f", size))[0] == size for size in sizes)


def versions_between(one: Dict[str, str], other: Dict[str, str]) -> Versions:
    return tuple(sorted({(name, one[name], other[name]) for name in one if other.get(name, one[name]) != one[name]}))


def line_around(words: Tokens, start: int, end: int) -> Tuple[int, int]:
    """The whole lines that hold these tokens."""
    while start > 0 and words[start - 1] != "\n":
        start -= 1
    while end < len(words) and (end == start or words[end - 1] != "\n"):
        end += 1
    return start, end


def touched(changes: Sequence[Edit]) -> Set[int]:
    marks: Set[int] = set()
    for edit in changes:
        marks.update(edit.marks)
        if edit.new_end - edit.new_start > edit.end - edit.start:
            marks.update((2 * edit.start, 2 * edit.end))
    return marks


@lru_cache(maxsize=256)
def edits(one: str, other: str, tolerance: float, versions: Versions = ()) -> Tuple[Edit, ...]:
    old, new = tokens(one), tokens(other)
    found = []
    for edit in () if one == other else _aligned(old, new):
        is_slight = edit.is_swap and _is_within(old[edit.start], new[edit.new_start], tolerance)
        if not is_slight and (tolerance == EXACT or not _is_padding(old, new, edit)):
            found += [] if edit.is_swap and _is_version(old, new, edit, versions) else [edit]
    return tuple(found)


def _is_padding(old: Tokens, new: Tokens, edit: Edit) -> bool:
    """Columns are as wide as their numbers."""
    changed = old[edit.start : edit.end] + new[edit.new_start : edit.new_end]
    beside = old[max(edit.start - 1, 0) : edit.end + 1]
    return not "".join(changed).strip(" \t") and any(map(_IS_FLOAT.match, beside))


def _is_version(old: Tokens, new: Tokens, edit: Edit, versions: Versions) -> bool:
    words = [side[at].lstrip("v").partition("+")[0] for side, at in ((old, edit.start), (new, edit.new_start))]
    for name, *pair in versions if all(word[:1].isdigit() for word in words) else ():
        parts = [re.findall(r"[0-9]+", version.partition("+")[0]) for version in pair]
        # Cut down to two parts, a version looks like any float. Then a label or quotes have to say what it is.
        label = "".join(old[max(edit.start - 9, 0) : edit.start]).rpartition("\n")[2].lower()
        is_labelled = "version" in label or name.split()[-1].lower() in label or label.endswith(("'", '"'))
        is_labelled = is_labelled or old[edit.start].startswith("v")
        forms = [
            {version.partition("+")[0], ".".join(own[: 2 if is_labelled else 3]), ".".join(own[:3])}
            for version, own in zip(pair, parts)
        ]
        if words[0] in forms[0] and words[1] in forms[1]:
            return True
        # As in (2, 1, 0), where one part is the word and the others stand beside it.
        if tuple(words) in zip(*parts):
            near = ("".join(side[max(at - 9, 0) : at + 10]) for side, at in ((old, edit.start), (new, edit.new_start)))
            if all(re.search(r"(?<![0-9])" + r"\D{1,9}".join(own[:3]), text) for own, text in zip(parts, near)):
                return True
    return False


def _aligned(old: Tokens, new: Tokens) -> Iterator[Edit]:
    """First by lines, since comparing words takes time by the square."""
    (mine, my_starts), (theirs, their_starts) = _lines(old), _lines(new)
    for is_equal, (start, end, new_start, new_end) in _blocks(mine, theirs):
        if is_equal or end - start == new_end - new_start:
            pairs = [(start + nth, start + nth + 1, new_start + nth, new_start + nth + 1) for nth in range(end - start)]
        else:
            pairs = [(start, end, new_start, new_end)]
        for first, last, new_first, new_last in pairs:
            yield from _words(
                old, new, Edit(my_starts[first], my_starts[last], their_starts[new_first], their_starts[new_last])
            )


def _lines(words: Tokens) -> Tuple[List[str], List[int]]:
    starts = [0, *(at + 1 for at, word in enumerate(words[:-1]) if word == "\n"), len(words)] if words else [0]
    rounded = ["0." if word[-1] in "0123456789." and _IS_FLOAT.match(word) else word for word in words]
    return ["".join(rounded[start:end]) for start, end in zip(starts, starts[1:])], starts


def _shape(word: str) -> str:
    return "0" if _IS_NUMBER.match(word) else word


def _words(old: Tokens, new: Tokens, span: Edit) -> Iterator[Edit]:
    mine, theirs = old[span.start : span.end], new[span.new_start : span.new_end]
    blocks = _blocks(list(map(_shape, mine)), list(map(_shape, theirs))) if mine != theirs else ()
    for _, block in blocks:
        start, new_start = span.start + block.start, span.new_start + block.new_start
        if block.end - block.start != block.new_end - block.new_start:
            yield Edit(start, span.start + block.end, new_start, span.new_start + block.new_end)
            continue
        for nth in range(block.end - block.start):
            if old[start + nth] != new[new_start + nth]:
                yield Edit(start + nth, start + nth + 1, new_start + nth, new_start + nth + 1)


def _blocks(mine: List[str], theirs: List[str]) -> Iterator[Tuple[bool, Edit]]:
    """Stretches that are equal, and those that are not."""
    shortest = min(len(mine), len(theirs))
    head = next((at for at in range(shortest) if mine[at] != theirs[at]), shortest)
    tail = next((at for at in range(shortest - head) if mine[-1 - at] != theirs[-1 - at]), shortest - head)
    end, new_end = len(mine) - tail, len(theirs) - tail
    yield True, Edit(0, head, 0, head)
    is_large = (end - head) * (new_end - head) > _MOST_PAIRS // 100
    if (end - head) * (new_end - head) > _MOST_PAIRS * 25:
        yield False, Edit(head, end, head, new_end)
    else:
        for tag, *span in SequenceMatcher(None, mine[head:end], theirs[head:new_end], is_large).get_opcodes():
            yield tag == "equal", Edit(*(head + at for at in span))
    yield True, Edit(end, len(mine), new_end, len(theirs))
