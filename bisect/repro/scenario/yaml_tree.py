"""Reads YAML as plain data in which every scalar is the text that was typed, with the line of every key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from repro.errors import BadInput

MOST_VALUES = 20_000
DEEPEST = 30
Place = tuple[str | int, ...]
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}


class Unquoted(str):
    """A scalar typed without quotes, which may stand for a number or a boolean where any type is allowed."""


@dataclass
class Tree:
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """The line of the key at `place`, or of the nearest one around it."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)


def parse_tree(text: str, name: str) -> Tree:
    builder = _Builder(name)
    try:
        # Browsers and word processors put no-break spaces in place of indentation.
        return builder.document(iter(YAML(typ="base", pure=True).parse(text.replace("\xa0", " "))))
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        tabs = "'\\t'" in str(error.problem)
        raise BadInput(
            f"{name}:{mark.line + 1 if mark else 1}: this is not valid YAML: {error.problem or error.context}.",
            "Indent with spaces, not tabs."
            if tabs
            else "Check the indentation, and quote values that hold `: ` or `#`.",
        ) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        raise BadInput(f"{name}: this is not valid YAML: {reason}.", "Remove the character or directive.") from None


class _Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tree = Tree()
        self.count = 0
        self.anchors: dict[str, tuple[Any, int]] = {}

    def document(self, stream: Iterator[Any]) -> Tree:
        for event in stream:
            if isinstance(event, events.NodeEvent):
                value = self.value(event, stream, ())
                if value is not None and self.tree.data is not None:
                    raise self.refuse(event, "a second YAML document starts here", "Keep one scenario in a file.")
                self.tree.data = self.tree.data if value is None else value
        return self.tree

    def value(self, event: Any, stream: Iterator[Any], place: Place) -> Any:
        before = self.count
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(
                    event, f"*{event.anchor} is not a finished anchor", "Quote a value that starts with *."
                )
            value, size = self.anchors[event.anchor]
            self.spend(event, size, place)
            return value
        self.spend(event, 1 + len(getattr(event, "value", "")) // 100, place)
        if event.tag and str(event.tag) not in _CORE_TAGS:
            raise self.refuse(
                event, f"the tag {event.tag} is not allowed", "A scenario is plain data: quote the value."
            )
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = self.sequence(stream, place)
        else:
            value = self.mapping(stream, place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def sequence(self, stream: Iterator[Any], place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(stream), events.SequenceEndEvent):
            self.tree.lines[*place, len(items)] = event.start_mark.line + 1
            items.append(self.value(event, stream, (*place, len(items))))
        return items

    def mapping(self, stream: Iterator[Any], place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self.refuse(event, "a key must be a plain word", "Quote a value that starts with { or [.")
            key = str(event.value)
            if key in own:
                first = self.tree.lines[*place, key]
                raise self.refuse(event, f"`{key}` was already given on line {first}", "Keep one of the two.")
            self.tree.lines[*place, key] = event.start_mark.line + 1
            value = self.value(next(stream), stream, (*place, key))
            sources = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    merged = source | merged
            else:
                own[key] = value
        return merged | own

    def spend(self, event: Any, size: int, place: Place) -> None:
        self.count += size
        if self.count > MOST_VALUES:
            cause = f"the file expands to more than {MOST_VALUES:,} values"
            raise self.refuse(event, cause, "Remove the aliases that multiply, or move the data to a file of its own.")
        if len(place) > DEEPEST:
            raise self.refuse(event, f"values are nested more than {DEEPEST} deep", "Flatten them.")

    def refuse(self, event: Any, cause: str, next_step: str) -> BadInput:
        return BadInput(f"{self.name}:{event.start_mark.line + 1}: {cause}.", next_step)


def _scalar(event: Any) -> str | None:
    text: str = event.value
    if event.style or str(event.tag).endswith(":str"):
        return text
    if curly := re.fullmatch("[\u201c\u2018](.*)[\u201d\u2019]", text):
        return curly[1]
    return None if text.lower() in ("", "~", "null") else Unquoted(text)


def typed(value: Any) -> Any:
    """`value` with its unquoted scalars read as booleans and numbers where they spell one."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"[-+]?\d{1,30}(_\d{3}){0,9}", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?", value):
        return float(value)
    return str(value)
