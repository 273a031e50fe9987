"""The user's Python files as syntax trees, in which each statement remembers where it first stood."""

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from repro.chains.shrink.code.names import Names

N = TypeVar("N", bound=ast.AST)
Swap = Callable[[Any], Any]
"""Gets a copy of a node. Gives what takes its place: a node, a list of them, or None."""
Swaps = Mapping[ast.AST, Swap]
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
WIDTH = 120


class Origin(NamedTuple):
    file: str
    line: int


Stack = frozenset[Origin]
"""The statements through which the failure is reached."""


class Invalid(Exception):
    """The text, or the edited tree, is not Python."""


@dataclass(frozen=True)
class Source:
    text: str
    tree: ast.Module = field(compare=False)

    @classmethod
    def read(cls, file: str, text: str) -> "Source":
        tree = _parsed(text)
        for statement in statements(tree):
            from_origin(statement, Origin(file, statement.lineno))
        return cls(text, tree)

    @classmethod
    def of(cls, tree: ast.Module, text: str | None = None) -> "Source":
        """`text` is another spelling of the same statements."""
        try:
            text = f"{spelt(tree)}\n".lstrip("\n") if text is None else text
            fresh = _parsed(text)
            for old, new in zip(statements(tree), statements(fresh), strict=True):
                from_origin(new, origin_of(old))
        except (ValueError, RecursionError) as error:
            raise Invalid(str(error)) from None
        return cls(text, fresh)

    @cached_property
    def names(self) -> Names:
        return Names(self.tree)

    @property
    def imported(self) -> set[str]:
        """The top-level modules that it names."""
        plain = [alias.name for each in statements(self.tree) if isinstance(each, ast.Import) for alias in each.names]
        others = [each.module or "" for each in statements(self.tree) if isinstance(each, ast.ImportFrom)]
        return {name.partition(".")[0] for name in (*plain, *others)}

    @cached_property
    def origins(self) -> dict[int, Origin | None]:
        """By line, that of the innermost statement."""
        return {
            line: origin_of(each)
            for each in statements(self.tree)
            for line in range(_first_line(each), (each.end_lineno or each.lineno) + 1)
        }


@dataclass(frozen=True)
class Edit:
    file: str
    label: str
    """Tells it from the other edits of its kind, and stays the same for as long as it would do the same."""
    swaps: Swaps = field(default_factory=dict)
    then: Callable[[ast.Module], ast.Module] | None = None
    """For an edit that has to look at what the others have left."""


@dataclass(frozen=True)
class Program:
    sources: Mapping[str, Source]
    """By their paths from the project's root."""
    main: str | None = None

    @property
    def lines(self) -> int:
        return sum(len(source.text.splitlines()) for source in self.sources.values())

    def edited(self, edits: Iterable[Edit]) -> "Program":
        """Where two edits swap one node, the first counts. Raises Invalid."""
        by_file: dict[str, list[Edit]] = {}
        for edit in edits:
            by_file.setdefault(edit.file, []).append(edit)
        sources = dict(self.sources)
        for file, own in by_file.items():
            tree = rebuilt(sources[file].tree, {node: swap for edit in own[::-1] for node, swap in edit.swaps.items()})
            for edit in own:
                tree = edit.then(tree) if edit.then else tree
            sources[file] = Source.of(tree)
        return replace(self, sources=sources)

    @cached_property
    def unbound(self) -> set[str]:
        return {name for source in self.sources.values() for name in source.names.unbound}


def origin_of(statement: ast.AST) -> Origin | None:
    """None for a statement that the user did not write."""
    return getattr(statement, "origin", None)


def from_origin(statement: N, origin: Origin | None) -> N:
    vars(statement)["origin"] = origin
    return statement


def spelt(node: ast.AST) -> str:
    return ast.unparse(ast.fix_missing_locations(node))


def header(statement: ast.AST) -> str:
    return spelt(statement).partition("\n")[0]


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Each before those that it holds."""
    for block in blocks(node):
        for statement in block:
            yield statement
            yield from statements(statement)


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        if (members := getattr(node, name, None)) and isinstance(members, list):
            yield from [members] if isinstance(members[0], ast.stmt) else (each.body for each in members)


def parts(node: ast.AST) -> Iterator[ast.AST]:
    """All that is in a statement, outermost first, without the statements that it holds."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield child
            yield from parts(child)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assigned(target: str | ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(target, ast.Store()) if isinstance(target, str) else target], value)


def gone(_: ast.AST) -> None:
    """The swap that removes a node."""


def to(replacement: object) -> Swap:
    return lambda _: replacement


def changed(node: N, **fields: object) -> N:
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def rebuilt(node: N, swaps: Swaps) -> N:
    """A copy, with these of the nodes inside it swapped."""
    fields: dict[str, Any] = {}
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            fields[name] = [new for old in value for new in _members(old, swaps)]
        elif isinstance(value, ast.AST):
            fields[name] = _swapped(value, swaps)
    if isinstance(node, ast.Dict):
        fields["keys"] = _beside(fields["keys"], node.values, swaps)
    elif isinstance(node, ast.arguments):
        optional = [*node.posonlyargs, *node.args][-len(node.defaults) :] if node.defaults else []
        fields["defaults"] = _beside(fields["defaults"], optional, swaps)
        fields["kw_defaults"] = _beside(fields["kw_defaults"], node.kwonlyargs, swaps)
    elif isinstance(node, ast.Try) and not fields["handlers"] and not fields["finalbody"]:
        fields["finalbody"] = [ast.Pass()]
    if fields.get("body") == [] and not isinstance(node, ast.Module):
        fields["body"] = [ast.Pass()]
    return changed(node, **fields)


def _swapped(node: ast.AST, swaps: Swaps) -> Any:
    copy = rebuilt(node, swaps)
    return swaps[node](copy) if node in swaps else copy


def _members(member: object, swaps: Swaps) -> list[Any]:
    if not isinstance(member, ast.AST):
        return [member]
    new = _swapped(member, swaps)
    is_empty = new is None or (isinstance(new, ast.Import | ast.ImportFrom) and not new.names)
    return [] if is_empty else new if isinstance(new, list) else [new]


def _beside(members: list[Any], partners: Iterable[ast.AST], swaps: Swaps) -> list[Any]:
    """A key goes with its value, and a default with its parameter."""
    return [member for member, partner in zip(members, partners, strict=True) if swaps.get(partner) is not gone]


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))


def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            compile(tree, "<shrunk>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Invalid(str(error)) from None
    return tree
