"""Finds where a dependency file requires a package. A keyword, a comment or an extra of that name is no requirement."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repro.chains.bump.writing.restoring import requirement_lines, split_lines
from repro.envs.lock import Target
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.readers.poetry_versions import allows, alternatives
from repro.envs.metadata import marker_values
from repro.errors import BadInput

_CLAUSE = r"(?:===|==|~=|!=|<=|>=|<|>)[ \t]*v?\d[\w.*!+-]*"
# The paths of TOML's lists of standard requirements, then of its tables from names to versions. * is a part's name.
_LISTS = (
    "project/dependencies", "project/optional-dependencies/*", "dependency-groups/*", "tool/pdm/dev-dependencies/*",
    "tool/uv/dev-dependencies", "tool/uv/constraint-dependencies", "tool/flit/metadata/requires",
    "tool/flit/metadata/requires-extra/*",
)  # fmt: skip
_TABLES = (
    "tool/poetry/dependencies", "tool/poetry/dev-dependencies", "tool/poetry/group/*/dependencies", "packages",
    "dev-packages",
)  # fmt: skip
_MAIN = ("dependencies", "requires", "packages", "install_requires")
_OF_SETUP = ("install_requires", "extras_require", "tests_require")
_GROWING = ("append", "extend", "insert", "update", "add")

Keys = tuple[str | int, ...]


class _Found(NamedTuple):
    start: int
    end: int
    part: str = ""
    marker: str = ""
    python: str = "*"


@dataclass(frozen=True)
class Stated:
    """One requirement, as a file has it."""

    document: Document
    name: str
    nth: int
    """Among the file's requirements on this package. An edit of the versions keeps it."""
    start: int
    end: int
    """The versions stand between these two, and may be empty."""
    part: str
    """The extra or the group. Empty for what the project always requires."""
    marker: str
    python: str

    @property
    def versions(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def meaning(self) -> SpecifierSet | None:
        """None where no one specifier says it, as with Poetry's `||`."""
        with suppress(BadInput):
            first, *others = alternatives(self.versions, self.document.line(1))
            return None if others else first
        return None

    def applies(self, target: Target) -> bool:
        with suppress(ValueError, KeyError, BadInput):
            holds = not self.marker or Marker(self.marker).evaluate({**marker_values(target), "extra": self.part})
            return holds and allows(self.python, target.python, self.document.line(1))
        return True


def stated_in(document: Document, name: str) -> list[Stated]:
    """What only builds the project is left out."""
    readers = {"pyproject.toml": _in_toml, "Pipfile": _in_toml, "setup.py": _in_setup_py, "setup.cfg": _in_setup_cfg}
    by_start: dict[int, _Found] = {}
    with suppress(BadInput):  # A file that cannot be read has given the tests nothing.
        for each in readers.get(document.path.name, _in_list)(document, name):
            by_start.setdefault(each.start, each)
    return [Stated(document, name, nth, *found) for nth, found in enumerate(sorted(by_start.values()))]


def _requirement(name: str) -> re.Pattern[str]:
    spelled = "[-_.]+".join(map(re.escape, name.split("-")))
    versions = rf"(?:(?:[ \t(]|\\\n)*(?P<versions>{_CLAUSE}(?:[ \t]*,[ \t]*{_CLAUSE})*))?"
    rest = r"(?=(?:[ \t),]|\\\n)*(?:$|[;#'\"]|(?<=\s)--))"
    return re.compile(rf"[ \t]*{spelled}(?:[ \t]*\[[^\]]*\])?{versions}{rest}", re.I | re.M)


def _found(match: re.Match[str], text: str, part: str, offset: int = 0) -> _Found:
    """`text` is the requirement without the file's escapes."""
    start, end = match.span("versions") if match["versions"] else (match.end(), match.end())
    marker = re.split(r"\s#|\s--", text.replace("\\\n", " "))[0].partition(";")[2]
    return _Found(offset + start, offset + end, part, marker.strip())


def _in_list(document: Document, name: str) -> Iterator[_Found]:
    lines = split_lines(document.text)
    starts = [0, *accumulate(map(len, lines))]
    for line in (each for each in requirement_lines(document) if each.name == name):
        if match := _requirement(name).match(text := "".join(lines[line.start : line.end])):
            yield _found(match, text, "", starts[line.start])


def _in_toml(document: Document, name: str) -> Iterator[_Found]:
    for keys, part, entries in (found for path in _LISTS for found in _under(document.toml, path.split("/"))):
        for at, text in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(text, str) and (match := _requirement(name).match(text)):
                yield from (_found(match, text, part, start) for start in _start_of(document, (*keys, at), match[0]))
    for keys, part, table in (found for path in _TABLES for found in _under(document.toml, path.split("/"))):
        for key in (key for key in (table if isinstance(table, dict) else ()) if canonicalize_name(key) == name):
            yield from _in_entry(document, (*keys, key), table[key], part)


def _in_entry(document: Document, keys: Keys, entry: object, part: str) -> Iterator[_Found]:
    """Poetry's or a Pipfile's: the versions, a table that has them, or a list of such tables."""
    if isinstance(entry, str):
        yield from (_Found(start, start + len(entry), part) for start in _start_of(document, keys, entry))
    elif isinstance(entry, list):
        yield from (found for at, each in enumerate(entry) for found in _in_entry(document, (*keys, at), each, part))
    elif isinstance(entry, dict):
        markers = entry.get("markers"), entry.get("platform") and f"sys_platform == '{entry['platform']}'"
        marker = " and ".join(f"({each})" for each in markers if each)
        for found in _in_entry(document, (*keys, "version"), entry.get("version"), part):
            yield found._replace(marker=marker, python=str(entry.get("python", "*")))


def _under(data: Any, path: list[str], keys: Keys = (), part: str = "") -> Iterator[tuple[Keys, str, Any]]:
    if not path:
        yield keys, part or ("" if keys[-1] in _MAIN else str(keys[-1])), data
    elif isinstance(data, Mapping):
        for key in (each for each in data if path[0] in ("*", each)):
            yield from _under(data[key], path[1:], (*keys, key), canonicalize_name(key) if path[0] == "*" else part)


def _start_of(document: Document, keys: Keys, opening: str) -> Iterator[int]:
    """The parser tells no positions. So each string that opens like this one is changed, until this one changes."""

    def value_in(text: str) -> Any:
        data: Any = Document(document.tree, document.path, document.name, text).toml
        for key in keys:
            data = data[key]
        return data

    text = document.text
    for start in (each.start() for each in re.finditer(rf"""(?<=["'])(?={re.escape(opening)})""", text)):
        with suppress(BadInput, LookupError):
            if value_in(f"{text[:start]}_{text[start:]}").startswith(f"_{opening}"):
                yield start
                return


def _in_setup_cfg(document: Document, name: str) -> Iterator[_Found]:
    section = key = ""
    for line in re.finditer(r"^(?![ \t]*[#;]).*\S.*", document.text, re.M):
        start = line.start()
        if header := re.match(r"\[(.+)\]", line[0]):
            section, key = header[1].strip(), ""
        elif option := re.match(r"([\w.-]+)[ \t]*[=:]", line[0]):
            key, start = option[1], start + option.end()
        option_name = key.replace("-", "_").lower()
        is_listed = section == "options.extras_require" or (section == "options" and option_name in _OF_SETUP)
        if key and is_listed and (match := _requirement(name).match(document.text, start, line.end())):
            part = "" if section == "options" and option_name in _MAIN else canonicalize_name(key)
            yield _found(match, document.text[start : line.end()], part)


def _in_setup_py(document: Document, name: str) -> Iterator[_Found]:
    try:
        module = ast.parse(document.text)
    except (SyntaxError, ValueError, RecursionError):
        return
    lines, pattern = split_lines(document.text), _requirement(name)
    starts = [0, *accumulate(map(len, lines))]

    def offset(line: int, column: int) -> int:
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode(errors="ignore"))

    for keyword in _OF_SETUP:
        for node, part in _strings_for(keyword, module):
            start, end = offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0)
            source = document.text[start:end]
            matches = (pattern.match(source, each.end()) for each in re.finditer(r"""^\w?["']+|\n""", source))
            texts = filter(pattern.match, str(node.value).splitlines())
            for match, text in zip(filter(None, matches), texts, strict=False):
                yield _found(match, text, part, start)


def _strings_for(keyword: str, module: ast.Module) -> Iterator[tuple[ast.Constant, str]]:
    """Those that flow into this argument of `setup`, through any variables, each with its extra."""
    given: dict[str, list[tuple[ast.AST, str]]] = {}
    for node in ast.walk(module):
        for target, value in _givings(node):
            whole, key = (target.value, _named(target.slice)) if isinstance(target, ast.Subscript) else (target, "")
            name, part = (key, "") if key in _OF_SETUP else (_named(whole), key)
            given.setdefault(name, []).append((value, part))
    waiting, seen = [*given.get(keyword, ())], {keyword}
    while waiting:
        node, part = waiting.pop()
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node, "" if keyword in _MAIN else canonicalize_name(part or keyword)
        elif isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            waiting += [(value, own or part) for value, own in given.get(node.id, ())]
        elif isinstance(node, ast.Dict):
            waiting += [(value, _named(key) or part) for key, value in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.Subscript):
            waiting.append((node.value, part))
        elif isinstance(node, ast.Call):  # A string that a function is given is a name to look up, or a file.
            arguments = (each for each in node.args if not isinstance(each, ast.Constant))
            waiting += [(each, part) for each in (node.func, *arguments, *node.keywords)]
        elif not isinstance(node, ast.Compare | ast.JoinedStr):
            waiting += [(each, part) for each in ast.iter_child_nodes(node)]


def _givings(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Whatever this piece of code gives a value to, with that value."""
    match node:
        case ast.Assign():
            yield from ((target, node.value) for target in node.targets)
        case ast.AugAssign(target=target, value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            yield target, value
        case ast.keyword(arg=str(name)) if name in _OF_SETUP:
            yield ast.Name(name), node.value
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            yield from ((key, value) for key, value in pairs if key and _named(key) in _OF_SETUP)
        case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in _GROWING:
            yield from ((target, each) for each in node.args)
        case ast.FunctionDef():
            yield from ((ast.Name(node.name), each) for each in ast.walk(node) if isinstance(each, ast.Return))


def _named(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else str(node.value) if isinstance(node, ast.Constant) else ""
