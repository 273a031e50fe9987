"""A dependency file's text, where it came from, and the line to name when a part of it is refused."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from repro.errors import BadInput
from repro.scenario.text import parse_toml, read_text
from repro.secrets import redact

LIMIT_MB = 32
_LONGEST_CAUSE = 240


class Table(BaseModel):
    """A part of a TOML or JSON file. Keys that it does not name are left alone, since tools keep adding them."""

    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=lambda name: name.replace("_", "-"))


def dashed(value: Any) -> Any:
    """For a table whose keys have underscores."""
    return {str(key).replace("_", "-"): entry for key, entry in value.items()} if isinstance(value, dict) else value


Shape = TypeVar("Shape", bound=BaseModel)


class Tree(Protocol):
    """The files of one side of a bump. Paths are those that they have on disk."""

    def open(self, path: Path) -> "Document | None":
        """The file, or None if there is none."""

    def files_in(self, folder: Path) -> list[Path]:
        """The folder's entries, sorted. There are none if it is missing."""


class Disk:
    def open(self, path: Path) -> "Document | None":
        try:
            if not path.exists() or path.is_dir():
                return None
        except OSError:
            return None
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return Document(self, path, str(shown), read_text(path, LIMIT_MB))

    def files_in(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir())
        except OSError:
            return []


@dataclass(frozen=True)
class Document:
    tree: Tree
    path: Path
    name: str
    """What messages call it."""
    text: str

    def at(self, *keys: str | int) -> "Place":
        return Place(self, keys)

    def line(self, number: int) -> "Place":
        return Place(self, (), number)

    def beside(self, name: str) -> "Document | None":
        return self.tree.open(self.path.parent / name)

    @cached_property
    def toml(self) -> dict[str, Any]:
        try:
            return parse_toml(self.text)
        except (ValueError, RecursionError) as error:
            cause, _, where = str(error).partition(" (at ")
            number = re.match(r"line (\d+)", where)
            line = int(number[1]) if number else self.text.rstrip().count("\n") + 1
            raise self._unreadable(line, "TOML", cause) from None

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise self._unreadable(getattr(error, "lineno", 1), "JSON", getattr(error, "msg", str(error))) from None

    def parse(self, shape: type[Shape], data: Any, *keys: str | int) -> Shape:
        """`data`, which is the part of this file under `keys`, as a typed value."""
        try:
            return shape.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            path = (*keys, *_present(data, first["loc"]))
            if first["type"] == "missing":
                raise self.at(*path).malformed(f"`{first['loc'][-1]}` is missing") from None
            key = next((key for key in reversed(path) if isinstance(key, str)), "the file")
            raise self.at(*path).malformed(f"`{key}` has a value of the wrong kind") from None

    def _unreadable(self, line: int, language: str, cause: str) -> BadInput:
        if conflict := re.search(r"^<{7}(?: |$)", self.text, re.M):
            place = self.line(self.text.count("\n", 0, conflict.start()) + 1)
            return place.malformed("a merge conflict is unresolved", "Resolve it, or generate the file again.")
        return self.line(line).malformed(f"this is not {language}: {cause}")


@dataclass(frozen=True)
class Place:
    """A spot in a document, by its line or by the keys that lead to it."""

    document: Document
    keys: tuple[str | int, ...]
    number: int | None = None

    def malformed(self, cause: str, next_step: str = "Correct the line, or generate the file again.") -> BadInput:
        cause = redact(cause[: _LONGEST_CAUSE * 8])
        if len(cause) > _LONGEST_CAUSE:
            cause = f"{cause[: _LONGEST_CAUSE - 60]} ... {cause[-55:]}"
        return BadInput(f"{self}: {cause}.", next_step)

    def __str__(self) -> str:
        line = self.number or _line_of(self.document.text.split("\n"), self.keys)
        return f"{self.document.name}, line {line}"


def _present(data: Any, keys: Iterable[str | int]) -> list[str | int]:
    """Those of a validation error's keys that the data has. The others name the members of unions."""
    found = []
    for key in keys:
        in_list = isinstance(data, list) and isinstance(key, int)
        if in_list or (isinstance(data, Mapping) and key in data):
            found.append(key)
            data = data[key]
    return found


def _line_of(lines: list[str], keys: tuple[str | int, ...]) -> int:
    """Parsers keep no positions, so each key is looked for from the line of the one before."""
    at = 0
    for position, key in enumerate(keys):
        if isinstance(key, int):
            header = f"[[{keys[position - 1]}]]"
            found = [number for number, line in enumerate(lines) if line.strip() == header][key:]
        else:
            word = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])")
            found = [number for number in range(at, len(lines)) if word.search(lines[number].partition("#")[0])]
        at = found[0] if found else at
    return at + 1
