"""Makes single statements smaller: fewer arguments and members, and a part in the place of the whole."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from repro.chains.shrink.code.names import Names
from repro.chains.shrink.code.program import (
    Definition,
    Edit,
    Function,
    Program,
    Stack,
    Swap,
    Swaps,
    blocks,
    from_origin,
    gone,
    header,
    origin_of,
    parts,
    spelt,
    statements,
    to,
)

# Half of a command line or of a path is another command or path, and no overlay may stand in its way.
_RISKY = re.compile(
    r"\b(?:subprocess\.\w+|system|popen|Popen|check_call|check_output|rmtree|unlink|os\.remove\w*|kill(?:pg)?)\("
    r"|\b(?:run|call)\((?:\[|f?')"
)


def is_risky(statement: ast.stmt) -> bool:
    return _RISKY.search(header(statement)) is not None


def cores(program: Program, stack: Stack) -> Iterator[Edit]:
    """A statement gives way to the call or the lookup in it. For a failing one, the smallest come first."""
    inner: list[ast.expr]
    for file, names, statement in _editable(program):
        if origin_of(statement) in stack and not isinstance(statement, Definition):
            inner = [each for each in parts(statement) if isinstance(each, ast.Call | ast.Subscript | ast.BinOp)]
            inner += [value] if isinstance(value := getattr(statement, "value", None), ast.expr) else []
        elif isinstance(statement, ast.Assign) and (variable := names.variables.get(statement.targets[0])):
            inner = [] if names.is_used(variable) or isinstance(variable.scope, ast.ClassDef) else [statement.value]
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
            inner = [statement.value]
        else:
            continue
        for each in sorted(inner, key=lambda each: len(spelt(each))):
            alone = from_origin(ast.Expr(each), origin_of(statement))
            yield Edit(file, f"{header(statement)}\n{spelt(each)}", {statement: to(alone)})


def omissions(program: Program, _: Stack) -> Iterator[Edit]:
    """Each drops an argument, a member, a parameter, a decorator, a base class or an annotation."""
    for file, names, statement in _editable(program):
        text = _heading(statement)
        for place, node in enumerate((statement, *parts(statement))):
            for nth, swaps in enumerate(_omissions(node, names)):
                yield Edit(file, f"{text} {place} {nth}", swaps)


def columns(program: Program, _: Stack) -> Iterator[Edit]:
    """Lists of one length often belong together, as labels and predictions do. Each edit drops a member of all."""
    for file, source in program.sources.items():
        lists = defaultdict(list)
        for node in ast.walk(source.tree):
            if isinstance(node, ast.List) and len(node.elts) > 1:
                lists[len(node.elts)].append(node)
        for length, alike in lists.items():
            text = " ".join(map(spelt, alike))
            for nth in reversed(range(length if len(alike) > 1 else 0)):
                yield Edit(file, f"{text} {nth}", {each.elts[nth]: gone for each in alike})


def simplifications(program: Program, _: Stack) -> Iterator[Edit]:
    """An expression gives way to one of its operands, or to a constant that needs no other statement."""
    for file, names, statement in _editable(program):
        text, called = _heading(statement), {each.func for each in parts(statement) if isinstance(each, ast.Call)}
        for place, node in enumerate(parts(statement)):
            is_whole = isinstance(statement, ast.Expr | ast.Assert) and node in ast.iter_child_nodes(statement)
            if isinstance(node, ast.expr) and node not in called and not is_whole:
                yield from (Edit(file, f"{text} {place} {n}", {node: swap}) for n, swap in enumerate(_operands(node)))
            for nth, argument in enumerate(_arguments(node)):
                if uses_variables(argument, names):
                    yield Edit(file, f"{text} {place} none {nth}", {argument: to(ast.Constant(None))})


def uses_variables(node: ast.AST, names: Names) -> bool:
    """Whether other statements than imports give it its value."""
    inside = set(ast.walk(node))
    variables = (names.variables[each] for each in inside if isinstance(each, ast.Name))
    return any(not names.is_imported(variable) and variable.scope not in inside for variable in variables)


def _editable(program: Program) -> Iterator[tuple[str, Names, ast.stmt]]:
    for file, source in program.sources.items():
        yield from ((file, source.names, each) for each in statements(source.tree) if not is_risky(each))


def _heading(statement: ast.stmt) -> str:
    return spelt(statement) if any(blocks(statement)) else header(statement)


def _arguments(node: ast.AST) -> list[ast.expr]:
    if not isinstance(node, ast.Call):
        return []
    return [
        *(each for each in node.args if not isinstance(each, ast.Starred)),
        *(k.value for k in node.keywords if k.arg),
    ]


def _operands(node: ast.expr) -> list[Swap]:
    match node:
        case ast.BinOp():
            return [attrgetter("left"), attrgetter("right")]
        case ast.IfExp():
            return [attrgetter("body"), attrgetter("orelse")]
        case ast.BoolOp(values=values):
            return [to(value) for value in values]
        case ast.Call(func, arguments):
            receiver = [func.value] if isinstance(func, ast.Attribute) else []
            return [to(each) for each in (*receiver, *arguments[:1]) if not isinstance(each, ast.Starred)]
        case ast.Subscript(value, ast.Slice(), ast.Load()):
            return [to(value)]
    return []


def _omissions(node: ast.AST, names: Names) -> Iterator[Swaps]:
    members: list[ast.AST | None] = []
    match node:
        case ast.Call(args=arguments, keywords=keywords):
            members = [*arguments, *keywords]
            for each in filter(_spread, keywords):
                yield {each: to(_spread(each))}
        case ast.List(members_) | ast.Tuple(members_) | ast.Set(members_) | ast.Dict(values=members_):
            members = [] if isinstance(getattr(node, "ctx", None), ast.Store) else list(members_)
        case ast.ClassDef():
            members = [*node.decorator_list, *node.bases, *node.keywords]
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            members = [*node.decorator_list, node.returns]
            yield from _unused_parameters(node, names)
        case ast.arg(annotation=annotation):
            members = [annotation]
        case ast.Import(aliases) | ast.ImportFrom(names=aliases) if len(aliases) > 1:
            members = list(aliases)
        case ast.comprehension(ifs=conditions):
            members = list(conditions)
    yield from ({member: gone} for member in reversed(members) if member)


def _spread(keyword: ast.keyword) -> list[ast.keyword]:
    """`**{"a": 1}` as `a=1`."""
    if keyword.arg or not isinstance(keyword.value, ast.Dict):
        return []
    keys = [str(getattr(key, "value", "")) for key in keyword.value.keys]
    return list(map(ast.keyword, keys, keyword.value.values)) if all(map(str.isidentifier, keys)) else []


def _unused_parameters(function: Function, names: Names) -> Iterator[Swaps]:
    """Each goes with the arguments that are given for it."""
    variable, spec = names.variables[function], function.args
    is_method = isinstance(variable.scope, ast.ClassDef)
    called = getattr(variable.scope, "name", "") if function.name == "__init__" else function.name
    calls = [each for each in ast.walk(names.tree) if isinstance(each, ast.Call)]
    calls = [call for call in calls if spelt(call.func).rpartition(".")[2] == called]
    plain = [*spec.posonlyargs, *spec.args][is_method:]
    for parameter in filter(None, (*plain, *spec.kwonlyargs, spec.vararg, spec.kwarg)):
        if not names.is_used(names.variables[parameter]):
            at = plain.index(parameter) if parameter in plain else None
            given: list[ast.AST] = [each for call in calls for each in call.keywords if each.arg == parameter.arg]
            given += [each for call in calls if at is not None for each in call.args[at : at + 1]]
            yield dict.fromkeys([parameter, *given], gone)
