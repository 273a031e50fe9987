"""Reads YAML as plain data in which every scalar is the text that was typed, with the line of every key."""

import re
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from repro.errors import BadInput

MOST_VALUES = 20_000
DEEPEST = 30
Place = tuple[str | int, ...]
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_TOO_DEEP = f"values are nested more than {DEEPEST} deep", "Flatten them."
_TOO_MANY = (
    f"the file expands to more than {MOST_VALUES:,} values",
    "Remove the aliases that multiply, or move the data to a file of its own.",
)


class Unquoted(str):
    """A scalar typed without quotes, which may stand for a number or a boolean where any type is allowed."""


@dataclass
class Tree:
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """The line of the key at `place`, or of the nearest one around it."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)


class _Refused(Exception):
    def __init__(self, node: Node, cause: str, next_step: str) -> None:
        self.line, self.cause, self.next_step = node.start_mark.line + 1, cause, next_step


class _CountingComposer(Composer):
    """Composing a megabyte of short values would take half a minute, so it stops at the limit."""

    count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        node = super().compose_node(parent, index)
        self.count += 1
        if self.count > 2 * MOST_VALUES:  # Keys are nodes too.
            raise _Refused(node, *_TOO_MANY)
        return node


def parse_tree(text: str, name: str) -> Tree:
    try:
        # Browsers and word processors put no-break spaces in place of indentation.
        return _tree_of(text.replace("\xa0", " "))
    except _Refused as refused:
        raise BadInput(f"{name}:{refused.line}: {refused.cause}.", refused.next_step) from None
    except MarkedYAMLError as error:
        mark, (cause, next_step) = error.problem_mark or error.context_mark, _explained(error)
        raise BadInput(f"{name}:{mark.line + 1 if mark else 1}: {cause}.", next_step) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        raise BadInput(f"{name}: this is not valid YAML: {reason}.", "Remove the character or directive.") from None


def _tree_of(text: str) -> Tree:
    yaml, tree = YAML(typ="base", pure=True), Tree()
    yaml.Composer, yaml.max_depth = _CountingComposer, DEEPEST + 1
    yaml.composer.warn_double_anchors = False
    documents = [node for node in yaml.compose_all(text) if not isinstance(node, ScalarNode) or _scalar(node)]
    if len(documents) > 1:
        raise _Refused(documents[1], "a second YAML document starts here", "Keep one scenario in a file.")
    tree.data = _Values(tree.lines).of(documents[0], ()) if documents else None
    return tree


def _explained(error: MarkedYAMLError) -> tuple[str, str]:
    cause = f"this is not valid YAML: {error.problem or error.context}"
    if isinstance(error, MaxDepthExceededError):
        return _TOO_DEEP
    if isinstance(error, ComposerError):
        return cause, "Quote a value that starts with *."
    if "'`'" in cause:
        return cause, "Remove the ``` lines around a pasted scenario, or quote the value."
    if "'\\t'" in cause:
        return cause, "Indent with spaces, not tabs."
    return cause, "Check the indentation, and quote values that hold `: ` or `#`."


@dataclass
class _Values:
    """An alias is its anchor's node once more, so what aliases multiply is counted here."""

    lines: dict[Place, int]
    count: int = 0

    def of(self, node: Node, place: Place) -> Any:
        self.count += 1 + (len(node.value) // 100 if isinstance(node, ScalarNode) else 0)
        if self.count > MOST_VALUES or len(place) > DEEPEST:
            raise _Refused(node, *(_TOO_MANY if self.count > MOST_VALUES else _TOO_DEEP))
        if node.tag not in _CORE_TAGS:
            raise _Refused(node, f"the tag {node.tag} is not allowed", "A scenario is plain data: quote the value.")
        if isinstance(node, ScalarNode):
            return _scalar(node)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        self.lines.update({(*place, nth): item.start_mark.line + 1 for nth, item in enumerate(node.value)})
        return [self.of(item, (*place, nth)) for nth, item in enumerate(node.value)]

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise _Refused(key, "a key must be a plain word", "Quote a value that starts with { or [.")
            if key.value in own:
                first = self.lines[*place, key.value]
                raise _Refused(key, f"`{key.value}` was already given on line {first}", "Keep one of the two.")
            self.lines[*place, key.value] = key.start_mark.line + 1
            value = self.of(item, (*place, key.value))
            sources = value if isinstance(value, list) else [value]
            if key.value == "<<" and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    merged = source | merged
            else:
                own[key.value] = value
        return merged | own


def _scalar(node: ScalarNode) -> str | None:
    text: str = node.value
    if node.style or (node.ctag.handle and node.tag == "tag:yaml.org,2002:str"):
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
