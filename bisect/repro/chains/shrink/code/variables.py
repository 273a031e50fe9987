"""Gets rid of variables: those that are used once, other names for one value, and an object's attributes."""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import partial

from repro.chains.shrink.code.names import Names, Variable, free_name, rename
from repro.chains.shrink.code.program import (
    WIDTH,
    Edit,
    Program,
    Stack,
    Swap,
    assigned,
    changed,
    gone,
    header,
    origin_of,
    rebuilt,
    spelt,
    statements,
    to,
)

_SHORT = 20


def aliases(program: Program, stack: Stack) -> Iterator[Edit]:
    """The edits that leave each value with one plain name."""
    for file, source in program.sources.items():
        names = source.names
        for statement in statements(source.tree):
            match statement:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                    if origin_of(statement) not in stack:
                        yield Edit(file, header(statement), {statement: to(list(map(assigned, targets, values)))})
                case ast.AnnAssign(value=ast.expr()) if not _is_in_a_class(statement.target, names):
                    yield Edit(file, header(statement), {statement: _unannotated})
                case ast.Assign([ast.Name()], ast.Name()) if _substitution(statement, names, stack):
                    yield Edit(file, header(statement), then=partial(_substituted, header(statement), stack))
                case ast.Assign([ast.Attribute(ast.Name() as node) | ast.Subscript(ast.Name() as node) as place]):
                    if (name := _name_of(place)) and _is_own_object(variable := names.variables[node], names):
                        uses = sorted(header(mention.statement) for mention in names.mentions[variable])
                        label = f"{spelt(place)} {source.text.count(name)} {uses}"
                        yield Edit(file, label, then=partial(_detached, spelt(place), name))


def substitutions(program: Program, stack: Stack) -> Iterator[Edit]:
    for file, source in program.sources.items():
        for each in statements(source.tree):
            if isinstance(each, ast.Assign) and _substitution(each, source.names, stack):
                yield Edit(file, header(each), then=partial(_substituted, spelt(each.targets[0]) + " = ", stack))


def tidyings(program: Program, stack: Stack) -> Iterator[Edit]:
    """Imports move to the top and join, and names lose the numbers that kept them apart."""
    for file, source in program.sources.items():
        yield Edit(file, f"imports {source.text}", then=partial(_imports_first, stack))
        yield Edit(file, f"names {source.text}", then=_unnumbered)
        yield Edit(file, f"texts {source.text}", then=_folded)


def _unannotated(statement: ast.AnnAssign) -> ast.Assign:
    assert statement.value
    plain = assigned(statement.target, statement.value)
    return changed(plain, origin=origin_of(statement))


def _is_in_a_class(target: ast.expr, names: Names) -> bool:
    return target in names.variables and isinstance(names.variables[target].scope, ast.ClassDef)


def _substitution(statement: ast.Assign, names: Names, stack: Stack) -> dict[ast.AST, Swap] | None:
    target, value = statement.targets[0], statement.value
    if len(statement.targets) > 1 or not isinstance(target, ast.Name) or _is_in_a_class(target, names):
        return None
    variable = names.variables[target]
    uses = names.having(variable, "loads")
    if origin_of(statement) in stack or not uses or len(names.having(variable, "binds", "updates")) > 1:
        return None
    is_atom = isinstance(value, ast.Name) or (isinstance(value, ast.Constant) and len(spelt(value)) <= _SHORT)
    fits = len(header(uses[0].statement)) - len(target.id) + len(spelt(value)) <= WIDTH - _SHORT
    if is_atom or (len(uses) == 1 and fits):
        return {statement: gone, **{use.node: to(value) for use in uses}}
    return None


def _substituted(opening: str, stack: Stack, tree: ast.Module) -> ast.Module:
    names = Names(tree)
    for each in statements(tree):
        if isinstance(each, ast.Assign) and header(each).startswith(opening):  # noqa: SIM102
            if swaps := _substitution(each, names, stack):
                return rebuilt(tree, swaps)
    return tree


def _is_own_object(variable: Variable, names: Names) -> bool:
    match [mention.statement for mention in names.having(variable, "binds")]:
        case [ast.Assign(value=ast.Call(ast.Name() as kind))]:
            return not names.is_imported(names.variables[kind])
        case [ast.Assign(value=ast.Dict([]))]:
            return True
    return False


def _name_of(place: ast.expr) -> str | None:
    match place:
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))):
            return name if name.isidentifier() and not keyword.iskeyword(name) else None
    return None


def _detached(place: str, name: str, tree: ast.Module) -> ast.Module:
    """`owner.name` or `owner["name"]` becomes a variable."""
    new = free_name(name, Names(tree).spelt)
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Subscript))
    found = (node for node in nodes if _name_of(node) == name and spelt(node) == place)
    return rebuilt(tree, {node: to(ast.Name(new, node.ctx)) for node in found})


def _folded(tree: ast.Module) -> ast.Module:
    """A constant in an f-string becomes a part of its text."""
    swaps: dict[ast.AST, Swap] = {}
    for node in ast.walk(tree):
        match node:
            case ast.FormattedValue(ast.Constant(value), -1, None):
                swaps[node] = to(ast.Constant(str(value)))
            case ast.JoinedStr():
                swaps[node] = _plain
    return rebuilt(tree, swaps)


def _plain(text: ast.JoinedStr) -> ast.expr:
    pieces = [str(each.value) for each in text.values if isinstance(each, ast.Constant)]
    return ast.Constant("".join(pieces)) if len(pieces) == len(text.values) else text


def _imports_first(stack: Stack, tree: ast.Module) -> ast.Module:
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    joined: dict[object, ast.Import | ast.ImportFrom] = {}
    for each in imports:
        is_joined = isinstance(each, ast.ImportFrom) and origin_of(each) not in stack and each.names[0].name != "*"
        key = (each.module, each.level) if is_joined and isinstance(each, ast.ImportFrom) else spelt(each)
        names = {spelt(alias): alias for alias in (*joined.get(key, each).names, *each.names)}
        joined[key] = changed(joined.get(key, each), names=list(names.values()))
    return changed(tree, body=[*joined.values(), *(each for each in tree.body if each not in imports)])


def _unnumbered(tree: ast.Module) -> ast.Module:
    names, swaps = Names(tree), dict[ast.AST, Swap]()
    taken = names.spelt
    for variable, mentions in names.mentions.items():
        plain = re.sub(r"(?:_\d)+$", "", variable.name)
        if plain and plain not in taken and variable.scope is tree and names.having(variable, "binds"):
            taken.add(plain)
            swaps |= {each.node: partial(rename, old=variable.name, new=plain) for each in mentions}
    return rebuilt(tree, swaps)
