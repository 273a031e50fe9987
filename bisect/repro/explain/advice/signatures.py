"""Arguments and defaults that changed, in the functions that the failure passes through or the user's code calls."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from repro.explain.advice.definitions import Definition, Function, defined_in, member, parsed, resolved
from repro.explain.code.trees import Tree, installed_path, module_of
from repro.verdict.failure import Failure

_MOST_CALLS = 40
_CALLEE = re.compile(r"(?:(\w+)\.)?(\w+)\(\) (?:got|missing|takes)")


@dataclass(frozen=True)
class Altered:
    function: str
    argument: str
    how: Literal["removed", "renamed", "required", "keyword only", "positional only", "default"]
    before: str = ""
    after: str = ""
    """The new name, or the new default."""


@dataclass(frozen=True)
class _Parameter:
    position: int | None
    has_name: bool
    default: str | None


@dataclass(frozen=True)
class _Use:
    was: Definition
    now: Definition
    call: ast.Call | None
    """The user's, if they call it themselves."""
    is_near: bool
    """Whether it is on the failure's stack or its line."""


def altered(good: Tree, bad: Tree, failure: Failure, sources: Mapping[str, str]) -> list[Altered]:
    """`sources` has the text of each of the user's files that the failure passes through."""
    text, found = "\n".join(failure.texts), list[Altered]()
    words, is_raised_inside = set(re.findall(r"\w+", text)), _is_raised_in(bad, failure)
    callee = _CALLEE.search(text)
    for use in (*_called(good, bad, failure, sources), *_on_stack(good, bad, failure), *_named(good, bad, failure)):
        for each in _compared(use):
            is_blamed = callee is not None and callee[2] == use.was.name and (use.is_near or each.argument in words)
            if each.how != "default":
                is_told = is_blamed or (use.is_near and each.argument in words)
                found += [each] * (is_told and (each.argument in words or "positional" in words))
            elif not callee and not _is_given(each.argument, use):
                is_theirs = use.call is not None and (use.is_near or not is_raised_inside)
                found += [each] * (is_theirs or each.argument in words)
    return sorted(dict.fromkeys(found), key=lambda each: each.argument not in words)


def altered_in(good: Tree, bad: Tree, path: str, name: str) -> list[Altered]:
    """Of one function, which is named with its class."""
    owner, _, own = name.rpartition(".")
    sides = ([each for each in defined_in(tree, path, own) if each.owner == owner] for tree in (good, bad))
    return [each for was, now in zip(*sides, strict=False) for each in _compared(_Use(was, now, None, True))]


def _is_raised_in(tree: Tree, failure: Failure) -> bool:
    return any(installed_path(frame.file) in tree.files for frame in failure.frames)


def _on_stack(good: Tree, bad: Tree, failure: Failure) -> Iterator[_Use]:
    for frame in dict.fromkeys(failure.frames):
        path = installed_path(frame.file)
        if path in bad.files and frame.function.isidentifier() and good.differs(bad, path):
            text = bad.text(path)
            above = [e for e in defined_in(bad, path, frame.function) if text.count("\n", 0, e.start) < frame.line]
            now = max(above, key=lambda each: each.start, default=None)
            was = [each for each in defined_in(good, path, frame.function) if now and each.owner == now.owner]
            yield from [_Use(was[0], now, None, True)] if was and now else ()


def _named(good: Tree, bad: Tree, failure: Failure) -> Iterator[_Use]:
    """A call that does not fit leaves no frame, and may come from another library."""
    if not (callee := _CALLEE.search("\n".join(failure.texts))):
        return
    wanted, uses = f"class {callee[1]}" if callee[1] else f"def {callee[2]}(", list[_Use]()
    for path in (path for path in bad.modules() if good.differs(bad, path) and wanted.encode() in bad.data(path)):
        was = {each.owner: each for each in defined_in(good, path, callee[2])}
        now = (each for each in defined_in(bad, path, callee[2]) if each.owner in was)
        uses += [_Use(was[each.owner], each, None, True) for each in now if callee[1] in (None, each.owner)]
    # Before Python 3.10 the message does not name the class, so the line has to.
    line = set(re.findall(r"\w+", failure.frames[-1].code if failure.frames else ""))
    named = [use for use in uses if use.was.owner in line or not use.was.owner]
    yield from named or (uses if len(uses) == 1 else ())


def _called(good: Tree, bad: Tree, failure: Failure, sources: Mapping[str, str]) -> Iterator[_Use]:
    """What the user's code calls by an imported name, and the methods of the classes that it calls so."""
    for file, text in sources.items():
        module, frames = parsed(text), (*(failure.place or ()), *failure.frames)
        lines = {frame.line for frame in frames if frame.file == file}
        imported = _imported(module, good) if module else {}
        calls = _calls(module, lines) if module and imported else []
        targets = {name: _target(good, bad, name, imported) for name in {ast.unparse(call.func) for call in calls}}
        kinds = [pair for pair in targets.values() if pair and isinstance(pair[0].header, ast.ClassDef)]
        for call in calls:
            pair, is_near = targets[ast.unparse(call.func)], any(map(_lines_of(call).__contains__, lines))
            if pair and pair not in kinds:
                yield _Use(*pair, call, is_near)
            method = "__init__" if pair else call.func.attr if isinstance(call.func, ast.Attribute) else ""
            for kind in [pair] if pair in kinds and pair else kinds if method and not pair else ():
                if (was := member(kind[0], method)) and (now := member(kind[1], method)):
                    yield _Use(was, now, call, is_near)


def _lines_of(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _calls(module: ast.Module, lines: set[int]) -> list[ast.Call]:
    """Those that come before a line of the failure, outside the functions that it does not pass through."""
    found, waiting = [], list[ast.AST](module.body)
    while waiting:
        node = waiting.pop()
        if not isinstance(node, Function) or any(line in _lines_of(node) for line in lines):
            found += [node] if isinstance(node, ast.Call) and node.lineno <= max(lines, default=0) else []
            waiting += ast.iter_child_nodes(node)
    return sorted(found, key=lambda call: -call.lineno)[:_MOST_CALLS]


def _imported(module: ast.Module, tree: Tree) -> dict[str, str]:
    found: dict[str, str] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            found |= {
                a.asname or a.name.split(".")[0]: a.name if a.asname else a.name.split(".")[0] for a in node.names
            }
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return {name: dotted for name, dotted in found.items() if dotted.partition(".")[0] in tree.tops}


def _target(good: Tree, bad: Tree, called: str, imported: Mapping[str, str]) -> tuple[Definition, Definition] | None:
    first, dot, rest = called.partition(".")
    if first not in imported or not re.fullmatch(r"[\w.]+", called):
        return None
    module, _, name = f"{imported[first]}{dot}{rest}".rpartition(".")

    def found(tree: Tree) -> Definition | None:
        kind = None if tree.file_of(module) else resolved(tree, *module.rpartition(".")[::2])
        return member(kind, name) if kind else resolved(tree, module, name)

    was = found(good)
    now = found(bad) if was else None
    return (was, now) if was and now else None


def _parameters(definition: Definition) -> dict[str, _Parameter] | None:
    if not isinstance(definition.header, Function):
        return None
    spec = definition.header.args
    ordered = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(ordered) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    own = bool(definition.owner and ordered and ordered[0].arg in ("self", "cls"))
    return {
        each.arg: _Parameter(
            at - own if each in ordered else None, each not in spec.posonlyargs, ast.unparse(value) if value else None
        )
        for at, (each, value) in enumerate(zip([*ordered, *spec.kwonlyargs], defaults, strict=True))
        if at >= own
    }


def _compared(use: _Use) -> Iterator[Altered]:
    before, after = _parameters(use.was), _parameters(use.now)
    if before is None or after is None:
        return
    label = use.was.owner if use.was.name == "__init__" else use.was.label
    label = label if use.was.owner else f"{_public(module_of(use.was.path))}.{use.was.name}"
    new = [name for name in after if name not in before]
    for name, was in before.items():
        if (now := after.get(name)) is None:
            heirs = [each for each in new if was.position is not None and after[each] == was]
            heirs = get_close_matches(name, heirs, 1, 0.6) or [each for each in heirs if _is_used_as(use, name, each)]
            heir = next(iter(heirs or get_close_matches(name, after.keys(), 1, 0.75)), "")
            yield Altered(label, name, "renamed" if heir in new else "removed", after=heir)
        elif was.position is not None and now.position is None:
            yield Altered(label, name, "keyword only")
        elif was.has_name and not now.has_name:
            yield Altered(label, name, "positional only")
        if now and was.default is not None and now.default != was.default:
            yield Altered(label, name, "default" if now.default else "required", was.default, now.default or "")
    yield from (Altered(label, name, "required") for name in new if after[name].default is None)


def _is_used_as(use: _Use, old: str, new: str) -> bool:
    """Whether a line that used the old argument is still there with the new. Its place alone says too little."""
    if not use.was.node or not use.now.node:
        return False
    before, after = ([line.strip() for line in ast.unparse(e).splitlines()[1:]] for e in (use.was.node, use.now.node))
    renamed = (re.subn(rf"(?<![\w.]){old}\b(?!=)", new, line) for line in before)
    return any(count and line in after for line, count in renamed)


def _public(module: str) -> str:
    return module.partition("._")[0]


def _is_given(argument: str, use: _Use) -> bool:
    position = (_parameters(use.was) or {})[argument].position
    if use.call is None:
        return False
    is_named = any(keyword.arg == argument for keyword in use.call.keywords)
    return is_named or (position is not None and position < len(use.call.args))
