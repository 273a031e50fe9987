"""Which statements need which others, and which are dead."""

import ast
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import takewhile

from repro.chains.shrink.code.names import Names, Variable
from repro.chains.shrink.code.program import (
    Definition,
    Edit,
    Function,
    Program,
    Stack,
    blocks,
    gone,
    header,
    origin_of,
    parts,
    spelt,
    statements,
    to,
)
from repro.search.subsets import Changes, with_needs

# What a library or the interpreter calls, though the user's code never names it.
_CALLED_UNNAMED = ("forward", "setUp", "setUpClass", "setup_method")
_MOST_SWEEPS = 50


class Statements:
    """A program's statements as the minimiser's changes."""

    def __init__(self, program: Program, stack: Stack) -> None:
        self.program = program
        found = [(file, each) for file, source in program.sources.items() for each in statements(source.tree)]
        self._nodes = {str(number): entry for number, entry in enumerate(found)}
        self._keys = {statement: key for key, (_, statement) in self._nodes.items()}
        self.all = list(self._nodes)
        self.needs = {key: set(self._keys_of(self._certain(*entry))) for key, entry in self._nodes.items()}
        """What a statement cannot run without: the one that holds it, and the only one that binds a name."""
        for key, (_, statement) in self._nodes.items():
            for inner in self._keys_of(each for block in blocks(statement) for each in block):
                self.needs[inner].add(key)
        self.failing = with_needs(
            (key for key, (_, each) in self._nodes.items() if origin_of(each) in stack), self.needs
        )

    @property
    def likely(self) -> Changes:
        """The failing statements, with all that may give them a value."""
        wider = {key: {*self.needs[key], *self._keys_of(self._possible(*each))} for key, each in self._nodes.items()}
        return with_needs(self.failing, wider)

    def only(self, kept: Collection[str]) -> Program:
        return self.program.edited(
            Edit(file, key, {each: gone}) for key, (file, each) in self._nodes.items() if key not in kept
        )

    def label(self, key: str) -> str:
        return header(self._nodes[key][1])

    def _keys_of(self, nodes: Iterable[ast.stmt]) -> Iterator[str]:
        return (self._keys[node] for node in nodes)

    def _certain(self, file: str, statement: ast.stmt) -> Iterator[ast.stmt]:
        names = self.program.sources[file].names
        for variable in _read_by(statement, names):
            if len(bindings := names.having(variable, "binds")) == 1:
                yield bindings[0].statement

    def _possible(self, file: str, statement: ast.stmt) -> Iterator[ast.stmt]:
        names = self.program.sources[file].names
        for variable in _read_by(statement, names):
            yield from (mention.statement for mention in names.having(variable, "binds", "updates"))
            if not names.is_imported(variable):
                yield from (
                    each.statement for each in names.having(variable, "loads") if _fills(each.statement, each.node)
                )
        for part in parts(statement):
            name = part.attr if isinstance(part, ast.Attribute) else part.name if isinstance(part, ast.alias) else ""
            yield from self._offering.get(name, ())
        if isinstance(statement, Function):
            yield from filter(_gives_or_starts, statements(statement))
        if isinstance(statement, ast.ClassDef):
            yield from (each for each in statement.body if _is_implied(each))

    @cached_property
    def _offering(self) -> dict[str, list[ast.stmt]]:
        """By name, the statements that make it an attribute of an object, a class or another module."""
        found: dict[str, list[ast.stmt]] = {}
        for file, source in self.program.sources.items():
            for variable in source.names.mentions:
                if isinstance(variable.scope, ast.ClassDef) or (
                    variable.scope is source.tree and file != self.program.main
                ):
                    found.setdefault(variable.name, []).extend(
                        m.statement for m in source.names.having(variable, "binds")
                    )
            for statement in statements(source.tree):
                for part in parts(statement):
                    if isinstance(part, ast.Attribute) and (isinstance(part.ctx, ast.Store) or _fills(statement, part)):
                        found.setdefault(part.attr, []).append(statement)
        return found


def dead(program: Program, stack: Stack) -> list[Edit]:
    """Removes what nothing uses and what does nothing by itself: imports, definitions, plain values and docstrings."""
    attributes = {
        node.attr if isinstance(node, ast.Attribute) else node.name
        for source in program.sources.values()
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Attribute | ast.alias)
    }
    edits = []
    for file, source in program.sources.items():
        outside = attributes if len(program.sources) > 1 else set()
        for holder in (source.tree, *statements(source.tree)):
            elsewhere = attributes if isinstance(holder, ast.ClassDef) else outside if holder is source.tree else set()
            for block in blocks(holder):
                for statement in block:
                    is_filling = (
                        isinstance(statement, ast.Pass) and block is getattr(holder, "body", 0) and len(block) == 1
                    )
                    if not is_filling and not any(
                        origin_of(each) in stack for each in (statement, *statements(statement))
                    ):
                        nodes = _dead_in(statement, holder, source.names, elsewhere)
                        edits += [Edit(file, f"{file} {origin_of(statement)} {header(n)}", {n: gone}) for n in nodes]
    return edits


def swept(program: Program, stack: Stack, spared: Collection[str] = ()) -> Program:
    """Without what is dead, but for the edits with these labels."""
    for _ in range(_MOST_SWEEPS):
        edits = [edit for edit in dead(program, stack) if edit.label not in spared]
        if (smaller := program.edited(edits)) == program:
            break
        program = smaller
    return program


def making_folders(program: Program, folders: Iterable[str]) -> Program:
    """The main file makes them after its first imports. Raises Invalid."""
    assert program.main
    body = program.sources[program.main].tree.body
    imports = list(takewhile(lambda each: isinstance(each, ast.Import | ast.ImportFrom), body))
    lines = ["import os"] * ("import os" not in map(spelt, imports))
    lines += [f"os.makedirs({folder!r}, exist_ok=True)" for folder in folders]
    whole = [*imports, *ast.parse("\n".join(lines)).body, *body[len(imports) :]]
    return program.edited([Edit(program.main, "", then=to(ast.Module(whole, [])))])


def _dead_in(statement: ast.stmt, holder: ast.AST, names: Names, elsewhere: Collection[str]) -> list[ast.AST]:
    def is_unused(node: ast.AST) -> bool:
        variable = names.variables.get(node)
        if variable is None or variable.name in elsewhere:
            return False
        return all(each.scope is node for each in names.having(variable, "loads", "updates"))

    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [] if getattr(statement, "module", "") == "__future__" else list(filter(is_unused, statement.names))
    if isinstance(holder, ast.ClassDef) and _is_implied(statement):
        return []
    if isinstance(statement, Definition):
        return [statement] if is_unused(statement) else []
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [statement] if all(map(is_unused, targets)) and _is_plain(statement) else []
    is_idle = isinstance(statement, ast.Expr | ast.Pass | ast.If) and _is_plain(statement)
    return [statement] if is_idle and all(isinstance(each, ast.Pass) for each in statements(statement)) else []


def _is_plain(statement: ast.stmt) -> bool:
    return not any(isinstance(part, ast.Call | ast.Await | ast.Yield | ast.YieldFrom) for part in parts(statement))


def _read_by(statement: ast.stmt, names: Names) -> Iterator[Variable]:
    is_update = isinstance(statement, ast.AugAssign)
    read = (part for part in parts(statement) if isinstance(part, ast.Name))
    return (names.variables[part] for part in read if is_update or not isinstance(part.ctx, ast.Store))


def _fills(statement: ast.stmt, holder: ast.AST) -> bool:
    """As `holder.append(x)` and `holder[key] = x` do."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(value, "append" | "extend" | "update" | "add" | "insert" | "setdefault"))):
            return value is holder
        case ast.Assign([ast.Subscript(value)]) | ast.AugAssign(ast.Subscript(value)):
            return value is holder
    return False


def _gives_or_starts(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Yield | ast.YieldFrom) or spelt(statement).startswith("super(")
    return isinstance(statement, ast.Return)


def _is_implied(member: ast.stmt) -> bool:
    """Whether a class's member is used without being named, as a dataclass's fields are."""
    if isinstance(member, Function):
        return member.name.startswith("__") or member.name in _CALLED_UNNAMED
    return isinstance(member, ast.AnnAssign)
