"""Cuts a statement of many lines, such as a signature or a table, into pieces that can each be taken alone."""

import ast
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from repro.explain.advice.definitions import parsed

Span = tuple[int, int, int, int]
"""Where a piece starts and ends in the good side's lines, and then in the bad side's."""
_MOST_LINES_PARSED = 200_000
_ENTRY = re.compile(r"""\s*(\)|\*{0,2}\w+(?=\s*[:=,])|(["'])[^"']*\2(?=\s*:))""")


def fragment(lines: Sequence[str], ending: str) -> ast.Module | None:
    """`ending` completes a header with a block."""
    text = "".join(lines).rstrip("\r\n") + f"\n{ending}"
    return parsed(f"if 1:\n{text}" if text[:1] in " \t" else text)


def pieces_of(good: Sequence[str], bad: Sequence[str], ending: str) -> list[tuple[Span, ast.Module]]:
    """Each with the good side's statement once it has taken that piece. Empty if it cannot be cut."""
    spans = list(_spans(good, bad)) if len(good) > 1 and len(bad) > 1 else []
    found: list[tuple[Span, ast.Module]] = []
    begun: Span | None = None

    def taken(span: Span) -> ast.Module | None:
        return fragment([*good[: span[0]], *bad[span[2] : span[3]], *good[span[1] :]], ending)

    # A piece that cannot stand alone joins the next, and the last joins those before it.
    for span in spans if len(spans) * len(good) < _MOST_LINES_PARSED else ():
        begun = _joined(begun or span, span)
        if mix := taken(begun):
            found.append((begun, mix))
            begun = None
    while begun and found:
        begun = _joined(found.pop()[0], begun)
        if mix := taken(begun):
            return [*found, (begun, mix)]
    return found


def _joined(first: Span, last: Span) -> Span:
    return first[0], last[1], first[2], last[3]


def _spans(good: Sequence[str], bad: Sequence[str]) -> Iterator[Span]:
    """Lines are matched by the parameter or the key that they start with, so each entry that changed is apart."""
    keys = [[entry[1] if (entry := _ENTRY.match(line)) else line.strip() for line in side] for side in (good, bad)]
    for tag, a, b, c, d in SequenceMatcher(None, keys[0], keys[1], False).get_opcodes():
        if tag != "equal":
            yield a, b, c, d
            continue
        pairs = zip(range(a, b), range(c, d), strict=True)
        yield from ((x, x + 1, y, y + 1) for x, y in pairs if good[x].strip() != bad[y].strip())
