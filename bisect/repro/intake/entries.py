"""A scenario's keys with their comments, and how they are written as YAML."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from repro.intake.lines import Fact
from repro.secrets import redact

_PLAIN = re.compile(r"[A-Za-z_][\w.=*/-]*")
_NOT_TEXT = re.compile(r"y|n|yes|no|on|off|true|false|null", re.I)
_LONGEST_QUOTE = 90
_WIDTH = 116


@dataclass(frozen=True)
class Entry:
    key: str
    """`-` for an item of a list, and empty for remarks that stand alone."""
    value: str | int | bool | tuple[str, ...] | None = None
    source: str = ""
    """The line of the report that the value came from."""
    remarks: tuple[str, ...] = ()
    children: tuple["Entry", ...] = ()
    active: bool = True
    """False for a key that is only offered, as a comment."""


def missing(text: str) -> str:
    return f"MISSING: {text}"


def ambiguous(text: str) -> str:
    return f"AMBIGUOUS: {text}"


def cite(fact: Fact[Any]) -> str:
    words = redact(fact.words or fact.line.text or fact.line.raw.strip())
    return f"line {fact.line.number}: {words if len(words) <= _LONGEST_QUOTE else words[:_LONGEST_QUOTE] + '...'}"


def stated(key: str, fact: Fact[Any], *remarks: str, active: bool = True) -> Entry:
    return Entry(key, fact.value, cite(fact), remarks, active=active)


def marks(entries: Iterable[Entry]) -> Iterator[str]:
    """The remarks that ask the reader to decide something."""
    for entry in entries:
        yield from (_printable(remark) for remark in entry.remarks if remark.startswith(("MISSING", "AMBIGUOUS")))
        yield from marks(entry.children)


def to_yaml(entries: Iterable[Entry], margin: str = "", active: bool = True) -> str:
    text = ""
    for entry in entries:
        for remark in entry.remarks:
            rows = textwrap.wrap(
                _printable(remark), _WIDTH - len(margin), break_on_hyphens=False, break_long_words=False
            )
            text += "".join(f"{margin}# {row}\n" for row in rows)
        if entry.key:
            value = "" if entry.value is None else f" {_scalar(entry.value)}"
            key = entry.key if entry.key == "-" else f"{_scalar(entry.key)}:"
            source = f"  # {_printable(entry.source)}" if entry.source else ""
            text += f"{margin}{'' if entry.active and active else '# '}{key}{value}{source}\n"
            text += to_yaml(entry.children, f"{margin}  ", entry.active and active)
    return text


def _scalar(value: str | int | bool | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_scalar, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    value = _printable(value)
    return (
        value if _PLAIN.fullmatch(value) and not _NOT_TEXT.fullmatch(value) else json.dumps(value, ensure_ascii=False)
    )


def _printable(text: str) -> str:
    """YAML ends a comment at several characters besides the newline, and a terminal obeys others."""
    return "".join(character if character.isprintable() else " " for character in redact(text))
