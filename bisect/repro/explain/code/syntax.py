"""A file as blocks of statements with their lines, and what each statement uses and binds."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from repro.explain.code.trees import absolute

Function = ast.FunctionDef | ast.AsyncFunctionDef
Named = Function | ast.ClassDef
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_NOT_MEANING = {"ctx", "kind", "type_comment"}
_ANNOTATIONS = {"annotation", "returns"}
_SCOPES = {ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension}
_BINDERS = {ast.Name, ast.Subscript, ast.arg, ast.ExceptHandler, ast.Import, ast.ImportFrom, *_SCOPES}


class Import(NamedTuple):
    module: str
    """Absolute."""
    name: str
    """Empty for `import module`."""
    bound: str
    code: str
    """A statement that imports this alone."""


@dataclass(frozen=True)
class Names:
    used: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    """Those that are read, and strings that could name one."""
    bound: frozenset[str] = frozenset()
    """In the scope of the code itself. An attribute that is assigned has a dot before it."""
    imports: tuple[Import, ...] = ()

    def among(self, words: set[str]) -> "Names":
        bound = frozenset(name for name in self.bound if name.lstrip(".") in words)
        imports = tuple(each for each in self.imports if each.bound in words)
        return Names(self.used & words, self.attributes & words, bound, imports)


@dataclass(frozen=True)
class Statement:
    """One, or several that share a line. Lines count from 0, and `end` is the one after."""

    nodes: tuple[ast.stmt, ...]
    start: int
    end: int

    @property
    def node(self) -> ast.stmt:
        return self.nodes[0]


@dataclass(frozen=True)
class Clause:
    """A header, such as `def f():` or `else:`, and its block."""

    keyword: str
    header: tuple[ast.AST, ...]
    start: int
    body_start: int
    """After the header."""
    code_start: int
    """After the docstring too."""
    end: int
    block: tuple[Statement, ...]
    indent: str


def lines_of(text: str) -> list[str]:
    """As Python counts them, each with its ending."""
    return _LINE.findall(text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def meaning(node: object, typed: bool = True) -> object:
    """Equal for code that differs only in comments, docstrings and formatting. Without `typed`, in annotations too."""
    if type(node) is ast.Name:
        return "Name", node.id
    if isinstance(node, (list, tuple)):
        return tuple([meaning(each, typed) for each in node if not _is_prose(each)])
    if not isinstance(node, ast.AST):
        return repr(node)
    # A statement is asked again by every block around it, so it keeps the answer.
    own, key = vars(node), "meaning" if typed else "untyped meaning"
    if (found := own.get(key)) is None:
        kind: type = type(node)
        found = kind.__name__, *[meaning(own.get(name), typed) for name in _fields_of(kind, typed)]
        if isinstance(node, ast.stmt):
            own[key] = found
    return found


@cache
def _fields_of(kind: type[ast.AST], typed: bool) -> tuple[str, ...]:
    return tuple(name for name in kind._fields if name not in _NOT_MEANING and (typed or name not in _ANNOTATIONS))


def _children(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, in half the time. A release of pandas has millions."""
    kind: type = type(node)
    found, own = list[ast.AST](), vars(node)
    for name in _fields_of(kind, True):
        if type(value := own.get(name)) is list:
            found += [each for each in value if isinstance(each, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def _is_prose(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def statements_of(body: Sequence[ast.stmt], lines: Sequence[str]) -> tuple[Statement, ...]:
    found: list[Statement] = []
    for node in body:
        start, end = _start_of(node, lines), node.end_lineno or node.lineno
        if found and start < found[-1].end:
            found[-1] = Statement((*found[-1].nodes, node), found[-1].start, end)
        else:
            found.append(Statement((node,), start, end))
    return tuple(each for each in found if not all(map(_is_prose, each.nodes)))


def _start_of(node: ast.stmt, lines: Sequence[str]) -> int:
    decorators = node.decorator_list if isinstance(node, Named) else []
    start = (decorators[0] if decorators else node).lineno - 1
    while decorators and start and not lines[start].lstrip().startswith("@"):
        start -= 1
    return start


def clauses_of(statement: Statement, lines: Sequence[str]) -> list[Clause]:
    """Empty for a simple statement, and for one with a block on its header's line."""
    found, start = [], statement.start
    for keyword, header, body in _parts(statement.node, lines) if len(statement.nodes) == 1 else ():
        first = _start_of(body[0], lines)
        if lines[body[0].lineno - 1].encode()[: body[0].col_offset].strip():
            return []
        while _is_blank(lines[start]):
            start += 1
        body_start = next(at + 1 for at in range(first - 1, -1, -1) if not _is_blank(lines[at]))
        code_start = (body[0].end_lineno or 0) if _is_prose(body[0]) else body_start
        end, block = body[-1].end_lineno or 0, statements_of(body, lines)
        found.append(Clause(keyword, tuple(header), start, body_start, code_start, end, block, indent_of(lines[first])))
        start = end
    return found


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _parts(node: ast.stmt, lines: Sequence[str]) -> Iterator[tuple[str, list[ast.AST], list[ast.stmt]]]:
    if not isinstance(body := getattr(node, "body", None), list):
        return
    blocks = ("body", "orelse", "handlers", "finalbody")
    values = (value for name, value in ast.iter_fields(node) if name not in blocks)
    header = [each for value in values for each in (value if isinstance(value, list) else [value])]
    yield type(node).__name__, [each for each in header if isinstance(each, ast.AST)], body
    for handler in getattr(node, "handlers", ()):
        yield "except", [ast.ExceptHandler(handler.type, handler.name, [])], handler.body
    rest: list[ast.stmt] = getattr(node, "orelse", [])
    if rest and isinstance(rest[0], ast.If) and lines[rest[0].lineno - 1].lstrip().startswith("elif"):
        yield from _parts(rest[0], lines)
    elif rest:
        yield "else", [], rest
    if final := getattr(node, "finalbody", None):
        yield "finally", [], final


def names_in(nodes: Iterable[ast.AST], path: str) -> Names:
    used, attributes, bound, imports = set[str](), set[str](), set[str](), list[Import]()
    waiting = [(node, True) for node in nodes]
    while waiting:
        node, is_own = waiting.pop()
        if isinstance(node, ast.Name | ast.Subscript) and not isinstance(node.ctx, ast.Store):
            used.update(_spelt(node))
        elif isinstance(node, ast.Attribute):
            is_read = isinstance(node.ctx, ast.Load)
            (attributes if is_read else bound).add(node.attr if is_read else f".{node.attr}")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            attributes.add(node.value)
        if type(node) in _BINDERS:
            imports += (found := _imports(node, path))
            bound.update([*(each.bound for each in found), *_bound_by(node)] if is_own else ())
        is_own = is_own and type(node) not in _SCOPES
        waiting += [(child, is_own) for child in _children(node)]
    return Names(frozenset(used), frozenset(attributes), frozenset(bound), tuple(imports))


def bound_in_module(body: Iterable[ast.AST], path: str) -> set[str]:
    """Without what only a type checker imports."""
    found = set[str]()
    for node in body:
        found.update(_bound_by(node), (each.bound for each in _imports(node, path)))
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            found |= bound_in_module(node.orelse, path)
        elif not isinstance(node, Named | ast.Call | ast.Dict | ast.Lambda | ast.comprehension):
            found |= bound_in_module(_children(node), path)
    return found


def variables_of(function: ast.AST, path: str) -> dict[str, int]:
    """Each with the first line that binds it, counted from 1."""
    found, waiting = dict[str, int](), _children(function)
    while waiting:
        if type(node := waiting.pop()) in _BINDERS:
            for name in _bound_by(node) or [each.bound for each in _imports(node, path)]:
                found[name] = min(line := getattr(node, "lineno", 0), found.get(name, line))
        waiting += _children(node)
    return found


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name | ast.Subscript):
        return _spelt(node) if isinstance(node.ctx, ast.Store) else []
    if isinstance(node, ast.arg):
        return [node.arg]
    return [node.name] if isinstance(node, Named | ast.ExceptHandler) and node.name else []


def _spelt(node: ast.Name | ast.Subscript) -> list[str]:
    """An entry of a table, such as `DOCS["name"]`, counts as a name."""
    if isinstance(node, ast.Name):
        return [node.id]
    is_entry = isinstance(node.value, ast.Name) and isinstance(node.slice, ast.Constant)
    return [ast.unparse(node)] if is_entry else []


def _imports(node: ast.AST, path: str) -> list[Import]:
    if isinstance(node, ast.Import):
        return [
            Import(each.name, "", each.asname or each.name.partition(".")[0], f"import {ast.unparse(each)}")
            for each in node.names
        ]
    if not isinstance(node, ast.ImportFrom):
        return []
    module, typed = absolute(node.module, node.level, path), "." * node.level + (node.module or "")
    return [
        Import(module, each.name, each.asname or each.name, f"from {typed} import {ast.unparse(each)}")
        for each in node.names
    ]
