"""Takes statements out of the branches, loops and other blocks that hold them."""

import ast
from collections.abc import Iterator

from repro.chains.shrink.code.names import Names
from repro.chains.shrink.code.program import (
    Comprehension,
    Edit,
    Program,
    Stack,
    Swap,
    assigned,
    blocks,
    header,
    load,
    origin_of,
    parts,
    spelt,
    statements,
    to,
)


def unwrappings(program: Program, stack: Stack) -> Iterator[Edit]:
    for file, source in program.sources.items():
        for statement in statements(source.tree):
            if swap := _unwrapping(statement, source.names, stack):
                yield Edit(file, spelt(statement), {statement: swap})


def single_turns(program: Program, stack: Stack) -> Iterator[Edit]:
    """A comprehension of a failing statement becomes its first member, so that what it calls can be inlined."""
    for file, source in program.sources.items():
        for statement in statements(source.tree):
            found = next((part for part in parts(statement) if isinstance(part, Comprehension)), None)
            if found and origin_of(statement) in stack and not any(blocks(statement)):
                steps = [assigned(each.target, first_of(each.iter)) for each in found.generators]
                one = ast.Dict([found.key], [found.value]) if isinstance(found, ast.DictComp) else ast.List([found.elt])
                yield Edit(file, header(statement), {found: to(one), statement: _after(steps)})


def _after(steps: list[ast.Assign]) -> Swap:
    return lambda statement: [*steps, statement]


def _unwrapping(statement: ast.stmt, names: Names, stack: Stack) -> Swap | None:
    def is_used(target: ast.expr | None) -> bool:
        inside = [] if target is None else [target, *parts(target)]
        return any(names.is_used(names.variables[each]) for each in inside if isinstance(each, ast.Name))

    def fails_in(block: list[ast.stmt]) -> bool:
        return any(origin_of(each) in stack for top in block for each in (top, *statements(top)))

    if origin_of(statement) in stack and not any(map(fails_in, blocks(statement))):
        return None
    match statement:
        case ast.If(body=body, orelse=orelse):
            is_else = orelse and (fails_in(orelse) or all(isinstance(each, ast.Pass) for each in body))
            return lambda copy: copy.orelse if is_else else copy.body
        case ast.For(target) if is_used(target):
            return lambda copy: [assigned(copy.target, first_of(copy.iter)), *copy.body]
        case ast.For() | ast.While():
            return lambda copy: copy.body
        case ast.With(items):
            named = [assigned(var, item.context_expr) for item in items if (var := item.optional_vars) and is_used(var)]
            return lambda copy: [*named, *copy.body]
        case ast.Try():
            return lambda copy: [*copy.body, *copy.orelse, *copy.finalbody]
    return None


def first_of(values: ast.expr) -> ast.expr:
    match values:
        case ast.List([first, *_]) | ast.Tuple([first, *_]) if not isinstance(first, ast.Starred):
            return first
        case ast.Call(ast.Name("range"), [*bounds]) if bounds:
            return bounds[0] if len(bounds) > 1 else ast.Constant(0)
        case ast.Call(ast.Name("enumerate"), [counted], []):
            return ast.Tuple([ast.Constant(0), first_of(counted)], ast.Load())
    return ast.Call(load("next"), [ast.Call(load("iter"), [values], [])], [])
