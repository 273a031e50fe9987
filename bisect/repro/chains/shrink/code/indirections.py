"""Spells out the calls that a decorator, a base class or `map` hides, so that they can be inlined."""

import ast
from collections.abc import Iterator
from functools import partial

from repro.chains.shrink.code.blocks import first_of
from repro.chains.shrink.code.names import Names
from repro.chains.shrink.code.program import (
    Definition,
    Edit,
    Program,
    Stack,
    blocks,
    changed,
    from_origin,
    gone,
    header,
    load,
    origin_of,
    parts,
    spelt,
    statements,
    to,
)

_MAPS = ("map", "imap", "imap_unordered")


def spellings(program: Program, stack: Stack) -> Iterator[Edit]:
    for file, source in program.sources.items():
        for each in statements(source.tree):
            if isinstance(each, Definition) and each.decorator_list and _is_own(each.decorator_list[0], source.names):
                yield Edit(file, spelt(each), {each: _registered})
            elif isinstance(each, ast.ClassDef) and (base := _only_base(each, source.names)):
                yield Edit(file, spelt(base) + spelt(each), {base: gone, each: partial(_merged, base)})
            elif origin_of(each) in stack and not any(blocks(each)) and (call := _first_call(each)):
                yield Edit(file, header(each), {each: to(from_origin(ast.Expr(call), origin_of(each)))})


def _definition(node: ast.expr, names: Names) -> ast.stmt | None:
    bindings = names.having(names.variables[node], "binds") if isinstance(node, ast.Name) else []
    return bindings[0].statement if len(bindings) == 1 else None


def _is_own(decorator: ast.expr, names: Names) -> bool:
    return isinstance(_definition(decorator, names), ast.FunctionDef)


def _registered(definition: Definition) -> list[ast.stmt]:
    """For a decorator that only notes what it is given."""
    first, *others = definition.decorator_list
    return [changed(definition, decorator_list=others), ast.Expr(ast.Call(first, [load(definition.name)], []))]


def _only_base(child: ast.ClassDef, names: Names) -> ast.ClassDef | None:
    """One of the user's own, that nothing else uses."""
    base = _definition(child.bases[0], names) if child.bases else None
    is_only = base and len(names.having(names.variables[child.bases[0]], "loads")) == 1
    return base if is_only and isinstance(base, ast.ClassDef) and base is not child else None


def _merged(base: ast.ClassDef, child: ast.ClassDef) -> ast.ClassDef:
    own = {each.name for each in child.body if isinstance(each, Definition)}
    inherited = [each for each in base.body if getattr(each, "name", None) not in own]
    return changed(child, bases=[*base.bases, *child.bases[1:]], body=[*inherited, *child.body])


def _first_call(statement: ast.stmt) -> ast.Call | None:
    for part in parts(statement):
        match part:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [function, *columns]) if name in _MAPS and columns:
                return ast.Call(function, list(map(first_of, columns)), [])
    return None
