"""Runs the failing statement, or the function around it, at the top of its file, without the calls that led there."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from repro.chains.shrink.code.program import (
    Definition,
    Function,
    Invalid,
    Origin,
    Program,
    Source,
    Stack,
    from_origin,
    origin_of,
    rebuilt,
    statements,
)
from repro.chains.shrink.code.statements import Statements


def around(program: Program, failing: Origin) -> Stack:
    """The statements of the innermost function that holds the failing one. Just that one at the top level."""
    way = _way_to(program, failing)
    function = next((each for each in reversed(way[:-1]) if isinstance(each, Function)), None)
    return frozenset([failing, *filter(None, map(origin_of, statements(function) if function else ()))])


def liftings(program: Program, failing: Origin) -> Iterator[Program]:
    """The statement alone, and then with more and more of what stands before it in its function."""
    way = _way_to(program, failing)
    if not program.main or len(way) < 2:
        return
    tree, block = program.sources[program.main].tree, [_unreturned(way[-1])]
    before = tree.body[: tree.body.index(way[0])]
    known = [*before, *(each for each in tree.body[len(before) :] if isinstance(each, Definition))]
    for holder, inner in [(None, None), *zip(way[-2::-1], way[::-1], strict=False)]:
        if holder and inner in (body := getattr(holder, "body", ())):
            block = [*body[: body.index(inner)], *block]
        with suppress(Invalid):
            # The function itself holds a copy of the failing statement, which must not count as it.
            anonymous = rebuilt(ast.Module(known, []), {way[-1]: lambda copy: from_origin(copy, None)})
            top = Source.of(ast.Module([*anonymous.body, *block], []))
            whole = Statements(Program({**program.sources, program.main: top}, program.main), frozenset([failing]))
            yield whole.only(whole.likely)
        if isinstance(holder, Function):
            return


def _way_to(program: Program, failing: Origin) -> list[ast.stmt]:
    """The main file's statements that hold the failing one, outermost first, and then itself."""
    found = list(statements(program.sources[program.main].tree)) if program.main else []
    own = next((each for each in found if origin_of(each) == failing), None)
    return [each for each in found if each is own or own in statements(each)] if own else []


def _unreturned(statement: ast.stmt) -> ast.stmt:
    match statement:
        case ast.Return(value) | ast.Expr(ast.Yield(value) | ast.YieldFrom(value)) if value:
            return from_origin(ast.Expr(value), origin_of(statement))
    return statement
