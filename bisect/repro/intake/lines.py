"""Splits a report into numbered lines without their markup, and ties facts to them."""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from repro.errors import BadInput
from repro.verdict.tracebacks import plain_text

T = TypeVar("T")
_LONGEST_LINE = 4000
_MOST_LINES = 100_000
_REPEATS_READ = 100
_NUMBER = re.compile(r"\d+")
_ODD_CHARACTERS = {0xA0: " ", 0x202F: " ", 0x2009: " ", 0x3000: " ", 0x200B: None, 0x200E: None, 0xFF1A: ":"}
_QUOTE = re.compile(r"(?: {0,3}>(?!>>|=) ?){1,8}")
_FENCE = re.compile(r"\s{0,12}(?:(?:[-*]|\d{1,2}\.) )?(`{3,20}|~{3,20}) ?([\w+-]{0,20})[^`]{0,80}$")
_BULLET = re.compile(r"(?:(?:[-*+]|#{1,6}) |[•◦▪·] ?|\d{1,2}[.)](?: |(?=[A-Za-z`])))\s*")
_TAG = re.compile(r"</?(?:b|i|p|br|code|pre|em|strong|li|ul|details|summary)(?: open)? ?/?>")
_UNTICKED = re.compile(r"\[ ?\] ")


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    raw: str
    """As typed, less quote marks and colour codes. Empty for a fence."""
    text: str
    """Without bullets, emphasis, backticks or padding."""
    block: int = 0
    """The number of the line that opens its code fence, or 0 outside one."""
    language: str = ""


@dataclass(frozen=True)
class Fact(Generic[T]):
    value: T
    line: Line
    words: str = ""
    """The part of the line that states it, where that is not the whole."""


def split_lines(report: str) -> tuple[Line, ...]:
    if report.count("\n") > _MOST_LINES:
        raise BadInput(f"The report has over {_MOST_LINES:,} lines.", "Cut its logs down to the part that fails.")
    lines = []
    fence, block, language, quoted_block = "", 0, "", False
    for number, typed in enumerate(_without_comments(plain_text(report)).translate(_ODD_CHARACTERS).split("\n"), 1):
        quote = _QUOTE.match(typed) if quoted_block or not fence else None
        raw = typed[quote.end() :] if quote else typed
        opening = _FENCE.match(raw)
        if fence and raw.rstrip().endswith(fence):
            raw = raw.rstrip().rstrip(fence[0])
            lines.append(Line(number, raw, _plain(raw), block, language))
            fence, block, language = "", 0, ""
        elif opening and not fence:
            fence, block, language, quoted_block = opening[1], number, opening[2].lower(), quote is not None
            lines.append(Line(number, "", ""))
        else:
            lines.append(Line(number, raw, _plain(raw), block, language))
    return tuple(lines)


def without_repeats(lines: Sequence[Line]) -> list[Line]:
    """Of a log's lines that differ only in their numbers, the first and the last few say all that there is to read."""
    alike = defaultdict(list)
    for line in lines:
        alike[_NUMBER.sub("", line.text)].append(line.number)
    repeats = {number for numbers in alike.values() for number in numbers[_REPEATS_READ:-_REPEATS_READ]}
    return [line for line in lines if line.number not in repeats or not line.text]


def _plain(raw: str) -> str:
    text = raw[:_LONGEST_LINE].strip()
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    if _UNTICKED.match(text) and not re.search(r"\d\.\d", text):
        return ""
    text = html.unescape(_TAG.sub(" ", text)).replace("`", "").replace("**", "").replace("\\_", "_")
    return " ".join(text.replace("\u2019", "'").split())


def _without_comments(report: str) -> str:
    """An issue template's hidden advice holds examples, which are not the reporter's."""
    first, *pieces = report.split("<!--")
    kept = [first]
    for piece in pieces:
        comment, closed, rest = piece.partition("-->")
        kept.append("\n" * comment.count("\n") + rest if closed else f"<!--{piece}")
    return "".join(kept)
