"""Puts the body of a function or a method in the place of its only call."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from repro.chains.shrink.code.names import Names, Variable, free_name, rename
from repro.chains.shrink.code.program import (
    Definition,
    Edit,
    Function,
    Origin,
    Program,
    Stack,
    Swap,
    assigned,
    blocks,
    changed,
    from_origin,
    gone,
    load,
    origin_of,
    parts,
    rebuilt,
    spelt,
    statements,
    to,
)


@dataclass(frozen=True)
class _Site:
    """Where a function is called."""

    node: ast.expr
    arguments: list[ast.expr]
    """With the receiver."""
    keywords: list[ast.keyword]


def inlinings(program: Program, stack: Stack) -> Iterator[Edit]:
    for file, source in program.sources.items():
        for each in statements(source.tree):
            if isinstance(each, Function) and (site := _site_of(each, source.tree, source.names)):
                yield Edit(
                    file, spelt(each) + spelt(site.node), then=partial(_inlined, origin_of(each), each.name, stack)
                )


def _inlined(origin: Origin | None, name: str, stack: Stack, tree: ast.Module) -> ast.Module:
    """The tree itself, if the function can no longer be inlined."""
    names, found = Names(tree), (each for each in statements(tree) if isinstance(each, Function))
    function = next((each for each in found if (origin_of(each), each.name) == (origin, name)), None)
    site = function and _site_of(function, tree, names)
    given = _given(function, site) if function and site else None
    if not function or not site or given is None:
        return tree
    caller = next(each for each in statements(tree) if site.node in parts(each))
    prelude, swaps = _bindings(function, given, names)
    body: list[ast.stmt] = [
        each for each in rebuilt(function, swaps).body if not isinstance(each, ast.Global | ast.Pass)
    ]
    if isinstance(caller, ast.With) and _pause_in(function):
        around = partial(_around, changed(function, body=[*prelude, *body]))
        return rebuilt(tree, {function: gone, caller: around})
    last, value = body[-1] if body else None, None
    if function.name == "__init__":
        body, value = _constructed(body, site, rebuilt(function, swaps).args.args[0].arg)
    elif isinstance(last, ast.Return) or (isinstance(last, ast.Expr) and isinstance(last.value, ast.Yield)):
        body, value = body[:-1], last.value if isinstance(last, ast.Return) else getattr(last.value, "value", None)
    # What fails in the value that is returned fails in the statement that now holds it.
    source = origin_of(last if last and last not in body and origin_of(last) in stack else caller)

    def placed(copy: ast.stmt) -> list[ast.stmt]:
        is_idle = isinstance(caller, ast.Expr) and caller.value is site.node and value is None
        return [*prelude, *body, *([] if is_idle else [from_origin(copy, source)])]

    return rebuilt(tree, {function: gone, site.node: to(value or ast.Constant(None)), caller: placed})


def _pause_in(function: Function) -> ast.Expr | None:
    """The one `yield` of a context manager."""
    found = [each for each in _own_statements(function) if isinstance(each, ast.Expr) and _yields(each.value)]
    is_manager = any(spelt(each).endswith("contextmanager") for each in function.decorator_list)
    return found[0] if is_manager and len(found) == 1 else None


def _around(manager: Function, block: ast.With) -> list[ast.stmt]:
    pause, target = _pause_in(manager), block.items[0].optional_vars
    assert pause
    given = [assigned(target, getattr(pause.value, "value", None) or ast.Constant(None))] if target else []
    return rebuilt(manager, {pause: to([*given, *block.body])}).body


def _constructed(body: list[ast.stmt], site: _Site, own: str) -> tuple[list[ast.stmt], ast.expr]:
    """The class is called with what its parent's constructor was given."""
    assert isinstance(site.node, ast.Call)
    for nth, statement in enumerate(body):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("super")), "__init__")) as call):
                made = from_origin(assigned(own, changed(call, func=site.node.func)), origin_of(statement))
                return [*body[:nth], made, *body[nth + 1 :]], load(own)
    return [assigned(own, ast.Call(site.node.func, [], [])), *body], load(own)


def _bindings(
    function: Function, given: dict[str, ast.expr], names: Names
) -> tuple[list[ast.stmt], dict[ast.AST, Swap]]:
    """The assignments that stand for the parameters, and the swaps that keep the locals apart from other names."""
    inside = set(ast.walk(function))
    taken = {name for (_, name), mentions in names.mentions.items() if any(m.node not in inside for m in mentions)}
    prelude: list[ast.stmt] = []
    swaps: dict[ast.AST, Swap] = {}
    for variable in [each for each in names.mentions if each.scope is function]:
        value, is_steady = given.get(variable.name), len(names.having(variable, "binds", "updates")) == 1
        if is_steady and isinstance(value, ast.Name | ast.Constant):
            swaps |= {mention.node: to(value) for mention in names.having(variable, "loads")}
            continue
        if is_steady and names.is_imported(variable):
            continue
        wanted = _name_of_an_instance(function, names) if variable.name == "self" else variable.name
        new = free_name(wanted, taken if wanted == variable.name and wanted not in taken else taken | names.spelt)
        taken.add(new)
        swaps |= {each.node: partial(rename, old=variable.name, new=new) for each in names.mentions[variable]}
        prelude += [assigned(new, value)] if value else []
    return prelude, swaps


def _name_of_an_instance(method: Function, names: Names) -> str:
    name = getattr(names.variables[method].scope, "name", "instance")
    return f"{name[0].lower()}{name[1:]}".strip("_") or "instance"


def _given(function: Function, site: _Site) -> dict[str, ast.expr] | None:
    """Each parameter's value. None where only running the call would tell."""
    spec = function.args
    plain = [each.arg for each in (*spec.posonlyargs, *spec.args)][function.name == "__init__" :]
    if any(isinstance(each, ast.Starred) for each in site.arguments) or not all(each.arg for each in site.keywords):
        return None
    given: dict[str, ast.expr] = dict(zip(plain[::-1], spec.defaults[::-1], strict=False))
    given |= {each.arg: value for each, value in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if value}
    given |= dict(zip(plain, site.arguments, strict=False))
    known = {*plain, *(each.arg for each in spec.kwonlyargs)}
    given |= {each.arg: each.value for each in site.keywords if each.arg in known}
    if spec.vararg:
        given[spec.vararg.arg] = ast.Tuple(site.arguments[len(plain) :], ast.Load())
    if spec.kwarg:
        others = [each for each in site.keywords if each.arg not in known]
        given[spec.kwarg.arg] = ast.Dict([ast.Constant(each.arg) for each in others], [each.value for each in others])
    return given if known <= given.keys() else None


def _site_of(function: Function, tree: ast.Module, names: Names) -> _Site | None:
    own = list(_own_statements(function))
    leaves = [each for each in own if isinstance(each, ast.Return) or any(map(_yields, parts(each)))]
    is_manager = leaves == [_pause_in(function)]
    if (leaves not in ([], function.body[-1:]) and not is_manager) or (
        function.name == "__init__" and not function.args.args
    ):
        return None
    variable = names.variables[function]
    calls: dict[ast.AST, ast.Call] = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    if isinstance(variable.scope, ast.ClassDef):
        sites = list(_sites_of_a_method(function, variable.scope, calls, names))
    else:
        sites = [_plain_site(calls.get(mention.node)) for mention in names.having(variable, "loads")]
    if len(sites) != 1 or (site := sites[0]) is None or site.node in ast.walk(function):
        return None
    if is_manager:
        blocks_of_one = (each for each in statements(tree) if isinstance(each, ast.With) and len(each.items) == 1)
        return site if any(each.items[0].context_expr is site.node for each in blocks_of_one) else None
    if isinstance(function, ast.AsyncFunctionDef):
        return _awaited(site, tree)
    return _first_turn(site, tree) if leaves and not isinstance(leaves[0], ast.Return) else site


def _sites_of_a_method(
    method: Function, owner: ast.ClassDef, calls: dict[ast.AST, ast.Call], names: Names
) -> Iterator[_Site | None]:
    """None for each use that is no call."""
    uses = (mention.node for mention in names.having(names.variables[owner], "loads"))
    made = [calls[node] for node in uses if isinstance(node, ast.Name) and node in calls]
    decorators = {spelt(each) for each in method.decorator_list}
    if method.name == "__init__":
        yield from map(_plain_site, made)
        return
    if method.name in ("__call__", "forward"):
        assignments = (each for each in statements(names.tree) if isinstance(each, ast.Assign) and each.value in made)
        instances = {spelt(each.targets[0]) for each in assignments}
        called = (call for func, call in calls.items() if func in made or spelt(func) in instances)
        yield from (_Site(call, [call.func, *call.args], call.keywords) for call in called)
    inside = set(ast.walk(method))
    for node in ast.walk(names.tree):
        if isinstance(node, ast.Attribute) and node.attr == method.name and node not in inside:
            receiver = [] if "staticmethod" in decorators else [node.value]
            if any(name.endswith("property") for name in decorators):
                yield _Site(node, receiver, [])
            elif not _is_imported(node.value, names):
                yield _Site(call, [*receiver, *call.args], call.keywords) if (call := calls.get(node)) else None


def _is_imported(node: ast.expr, names: Names) -> bool:
    variable: Variable | None = names.variables.get(node)
    return variable is not None and names.is_imported(variable)


def _plain_site(call: ast.Call | None) -> _Site | None:
    return _Site(call, call.args, call.keywords) if call else None


def _awaited(site: _Site, tree: ast.Module) -> _Site | None:
    """A coroutine stands for its value where that is waited for."""
    for node in ast.walk(tree):
        match node:
            case ast.Await(asked) | ast.Call(ast.Attribute(attr="run" | "run_until_complete"), [asked]):
                if asked is site.node:
                    return _Site(node, site.arguments, site.keywords)
    return None


def _first_turn(site: _Site, tree: ast.Module) -> _Site | None:
    """A generator that yields once, at its end, stands for that value where its first is asked for."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("next"), [ast.Call(ast.Name("iter"), [asked]) | asked]) if asked is site.node:
                return _Site(node, site.arguments, site.keywords)
    return None


def _own_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for statement in (each for block in blocks(node) for each in block):
        yield statement
        yield from () if isinstance(statement, Definition) else _own_statements(statement)


def _yields(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom)
