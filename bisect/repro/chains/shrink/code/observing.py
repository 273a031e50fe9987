"""Has a program tell which of its blocks run and which values it computes, and makes edits of what it told."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from repro.chains.shrink.code.expressions import is_risky, uses_variables
from repro.chains.shrink.code.names import Names, bound_by
from repro.chains.shrink.code.program import (
    Definition,
    Edit,
    Program,
    Stack,
    Swap,
    blocks,
    changed,
    gone,
    header,
    load,
    origin_of,
    spelt,
    statements,
    to,
)
from repro.secrets import HIDDEN

_PROBE = "_repro_values"
_COMPUTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.IfExp, ast.JoinedStr)
_GATHERED = (ast.ListComp, ast.DictComp, ast.SetComp)
_UNWATCHED = ("annotation", "returns", "pattern", "decorator_list", "bases", "format_spec", "type_params")
_LONGEST = 200
Notes = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Observed:
    """What one side's trial told. Blocks and expressions are known by their numbers."""

    ran: frozenset[int]
    values: Mapping[int, list[list[str]]]
    """Each value that an expression had, in order, as the ways to spell it or something like it."""

    @classmethod
    def of(cls, notes: Notes) -> "Observed":
        ran, values = set(), dict[int, list[list[str]]]()
        for note in notes:
            if note["kind"] == "block":
                ran.add(note["number"])
            elif note["kind"] == "value":
                values.setdefault(note["number"], []).append(note["spellings"])
        return cls(frozenset(ran), values)


class Watched:
    def __init__(self, program: Program, stack: Stack) -> None:
        self.program = program
        self._failing: set[ast.expr] = set()
        self._blocks: list[tuple[str, list[ast.stmt]]] = []
        self._numbers: dict[ast.expr, int] = {}
        for file, source in program.sources.items():
            for statement in statements(source.tree):
                self._blocks += [(file, block) for block in blocks(statement)]
                for node in _computed(statement, is_whole=True):
                    self._numbers[node] = len(self._numbers)
                    self._failing.update([node] * (origin_of(statement) in stack))

    def telling(self) -> Program:
        """The same program, with calls of the probe."""
        swaps: dict[ast.AST, Swap] = {
            node: partial(_told, number, node in self._failing) for node, number in self._numbers.items()
        }
        swaps |= {block[0]: partial(_announced, number) for number, (_, block) in enumerate(self._blocks)}
        return self.program.edited(Edit(file, "", swaps, partial(_importing, _PROBE)) for file in self.program.sources)

    def has_variables(self, only: Stack | None) -> bool:
        """Whether a value could spare these statements another, or a call."""
        for source in self.program.sources.values():
            chosen = (each for each in statements(source.tree) if only is None or origin_of(each) in only)
            nodes = [node for each in chosen for node in _computed(each, is_whole=True)]
            if any(
                uses_variables(node, source.names) or (only is None and isinstance(node, ast.Call)) for node in nodes
            ):
                return True
        return False

    def unrun(self, *sides: Observed) -> Iterator[Edit]:
        """Each empties a block that none of these sides entered."""
        ran = {number for side in sides for number in side.ran}
        for number, (file, block) in enumerate(self._blocks):
            if ran and number not in ran and not isinstance(block[0], ast.Pass):
                yield Edit(file, f"{origin_of(block[0])} {header(block[0])}", dict.fromkeys(block, gone))

    def constants(self, good: Observed, bad: Observed, only: Stack | None) -> Iterator[Edit]:
        """Each puts an expression's last value in its place. What differs between the sides has to stay computed."""
        for file, source in self.program.sources.items():
            for statement in statements(source.tree):
                if (only is None or origin_of(statement) in only) and not is_risky(statement):
                    known = partial(self._constant, good=good, bad=bad, names=source.names)
                    for node, value in _outermost(statement, known):
                        yield _replacing(file, statement, node, value, source.names)

    def _constant(self, node: ast.AST, good: Observed, bad: Observed, names: Names) -> ast.expr | None:
        number = self._numbers.get(node, -1) if isinstance(node, ast.expr) else -1
        also = {text for spellings in good.values.get(number, ()) for text in spellings}
        # The bad side may have failed before it came to an operand.
        for text in (bad.values.get(number) or [next(filter(None, good.values.get(number, ())), [])])[-1]:
            is_simpler = uses_variables(node, names) or len(text) < len(spelt(node))
            if text in also and is_simpler and len(text) <= _LONGEST and HIDDEN not in text:
                try:
                    return ast.parse(text, mode="eval").body
                except (SyntaxError, ValueError):
                    continue
        return None


def _computed(node: ast.AST, is_whole: bool = False) -> Iterator[ast.expr]:
    """The expressions in a statement whose values are worth knowing."""
    for name, value in ast.iter_fields(node):
        for child in () if name in _UNWATCHED else value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and not isinstance(child, ast.stmt):
                is_read = isinstance(getattr(child, "ctx", ast.Load()), ast.Load)
                is_unused = name == "func" or (is_whole and isinstance(node, ast.Expr | Definition))
                if isinstance(child, _COMPUTED + _GATHERED) and is_read and not is_unused:
                    yield child
                yield from _computed(child)


def _outermost(node: ast.AST, known: Any) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Outer expressions come first, so they count where both are swapped."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            value = known(child)
            is_written_to = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            yield from [(child, value)] if value and not is_written_to else _outermost(child, known)


def _replacing(file: str, statement: ast.stmt, node: ast.AST, value: ast.expr, names: Names) -> Edit:
    """An array is spelt with its library, under the name that the file has for that."""
    imports = [each for each in names.tree.body if isinstance(each, ast.Import)]
    known = {alias.name: bound_by(alias) for each in imports for alias in each.names}
    libraries = [each for each in ast.walk(value) if isinstance(each, ast.Name) and each.id not in ("float", "set")]
    missing = next((each.id for each in libraries if each.id not in known), None)
    for each in libraries:
        each.id = known.get(each.id, each.id)
    label = f"{header(statement)} {spelt(node)} {spelt(value)}"
    return Edit(file, label, {node: to(value)}, partial(_importing, missing) if missing else None)


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(load(_PROBE), function, ast.Load()), list(arguments), [])


def _told(number: int, may_fail: bool, node: ast.expr) -> ast.Call:
    return _call("value", _call("begin", ast.Constant(number)) if may_fail else ast.Constant(number), node)


def _announced(number: int, statement: ast.stmt) -> list[ast.stmt]:
    return [ast.Expr(_call("block", ast.Constant(number))), statement]


def _importing(module: str, tree: ast.Module) -> ast.Module:
    futures = [nth for nth, each in enumerate(tree.body, 1) if getattr(each, "module", "") == "__future__"]
    at, line = max(futures, default=0), ast.Import([ast.alias(module)])
    is_there = any(isinstance(each, ast.Import) and spelt(each) == spelt(line) for each in tree.body)
    return tree if is_there else changed(tree, body=[*tree.body[:at], line, *tree.body[at:]])
