"""A name that the failure misses and the good side has: was it removed, moved or renamed?"""

import ast
import re
from dataclasses import dataclass
from difflib import get_close_matches

from repro.explain.advice.definitions import (
    Definition,
    Function,
    classes_named,
    defined_anywhere,
    defined_in,
    imports_in,
    member,
    resolved,
)
from repro.explain.advice.notices import notice_of
from repro.explain.code.trees import Tree, installed_path, module_of
from repro.verdict.failure import Failure

_OF_A_MODULE = re.compile(
    r"cannot import name '(?P<a>\w+)' from (?:partially initialized module )?'(?P<m>[\w.]+)'"
    r"|[Mm]odule ['`]?(?P<n>[\w.]+)['`]? has no attribute ['`]?(?P<b>\w+)"
    r"|No ([\w.]+) attribute (\w+)$"
)
_OF_A_CLASS = re.compile(r"'?(?:[\w.]+\.)?(\w+)'? (?:object )?has no attribute '?(\w+)")
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_IN_CODE = re.compile(r"^from ([\w.]+) import")


@dataclass(frozen=True)
class Gone:
    name: str
    """With its class or its module."""
    moved_to: str = ""
    """The module that has it now."""
    successor: str = ""
    """What has its code now, or what it stood for."""
    alike: str = ""
    """A new name beside it that is spelt much like it."""
    notice: str = ""
    """What the good side's code says of its deprecation."""


def gone(good: Tree, bad: Tree, failure: Failure) -> Gone | None:
    text = "\n".join(failure.texts)[:4000]
    if missing := _NO_MODULE.search(text):
        return _module(good, bad, missing[1])
    if missing := _OF_A_MODULE.search(text):
        module = missing["m"] or missing["n"] or missing[5]
        return _of_a_module(good, bad, module, missing["a"] or missing["b"] or missing[6])
    if missing := _OF_A_CLASS.search(text):
        return _of_a_class(good, bad, missing[1], missing[2], [installed_path(each.file) for each in failure.frames])
    last = failure.frames[-1].code if failure.frames else ""
    # Python 3.6 does not name the module.
    if (missing := re.search(r"cannot import name '(\w+)'", text)) and (source := _IN_CODE.match(last)):
        return _of_a_module(good, bad, source[1], missing[1])
    return None


def _module(good: Tree, bad: Tree, module: str) -> Gone | None:
    if not (path := good.file_of(module)) or bad.file_of(module):
        return None
    last, names = module.rpartition(".")[2].strip("_"), _public(good, path)
    new = [each for each in bad.modules() if each not in good.files]
    heirs = [each for each in new if module_of(each).rpartition(".")[2].strip("_") == last]
    heirs = heirs or [each for each in new if names and 2 * len(names & _public(bad, each)) > len(names)]
    best = max(heirs, key=lambda each: (len(names & _public(bad, each)), -len(each)), default=None)
    return Gone(module, module_of(best) if best and (not names or names & _public(bad, best)) else "")


def _public(tree: Tree, path: str) -> set[str]:
    return set(re.findall(r"^(?:class|def) ([A-Za-z]\w*)", tree.text(path), re.M))


def _of_a_module(good: Tree, bad: Tree, module: str, name: str) -> Gone | None:
    if not (path := good.file_of(module)):
        return None
    if good.file_of(f"{module}.{name}"):
        return _module(good, bad, f"{module}.{name}")
    was, label = resolved(good, module, name), f"{module}.{name}"
    is_mentioned = re.search(rf"\b{name}\b", good.text(path))
    if not (was or is_mentioned) or resolved(bad, module, name):
        return None
    for source, theirs in imports_in(good, path, name):
        if not was and source.partition(".")[0] not in good.tops:
            return Gone(label, source) if theirs == name else Gone(label, successor=f"{source}.{theirs}")
    homes = [each.path for each in defined_anywhere(bad, name) if not each.owner and _is_the_same(good, was, each)]
    if homes:
        return Gone(label, _shortest_way(bad, min(homes, key=len), name))
    return Gone(label, "", *_heirs(was, bad), notice_of(was)) if was else Gone(label)


def _is_the_same(good: Tree, was: Definition | None, now: Definition) -> bool:
    """A namesake that was there all along is something else."""
    if was is None:
        return isinstance(now.header, Function | ast.ClassDef)
    if was.name != now.name or (was.path != now.path and defined_in(good, now.path, now.name)):
        return False
    return type(was.header) is type(now.header)


def _shortest_way(tree: Tree, path: str, name: str) -> str:
    parts = module_of(path).split(".")
    above = (".".join(parts[:count]) for count in range(1, len(parts)))
    return next((module for module in above if resolved(tree, module, name)), module_of(path))


def _of_a_class(good: Tree, bad: Tree, owner: str, name: str, likely: list[str]) -> Gone | None:
    for kind in classes_named(good, owner, list(filter(None, likely))):
        now = resolved(bad, module_of(kind.path), owner) or next(iter(classes_named(bad, owner)), None)
        if not now or member(now, name):
            continue
        if was := member(kind, name):
            successor, alike = _heirs(was, bad)
            successor = successor and f"{owner}.{successor.rpartition('.')[2]}"
            return Gone(f"{owner}.{name}", "", successor, alike, notice_of(was))
        if _is_assigned(kind, name) and not _is_assigned(now, name):
            return Gone(f"{owner}.{name}")
    return None


def _is_assigned(kind: Definition, name: str) -> bool:
    return re.search(rf"\bself\.{name}\b[^=\n]* = ", kind.tree.text(kind.path)) is not None


def _heirs(was: Definition, bad: Tree) -> tuple[str, str]:
    """Its successor, and failing that a new name like it."""
    old, now = (
        {each.name: each for each in defined_in(tree, was.path) if each.owner == was.owner} for tree in (was.tree, bad)
    )
    if (target := _stood_for(was.node)) in now:
        return now[target].label, ""
    new = {name: each for name, each in now.items() if name not in old and not name.startswith("_")}
    if (body := _body(was.node)) and (same := [each for each in new.values() if _body(each.node) == body]):
        return same[0].label, ""
    return "", next(iter(get_close_matches(was.name, new, 1, 0.8)), "")


def _stood_for(node: ast.stmt | None) -> str:
    """The name of which it was an alias, or to which it passed the call on after a warning."""
    value: ast.AST | None = node.value if isinstance(node, ast.Assign) else None
    if isinstance(node, Function):
        steps = [step for step in _steps(node) if not re.search("warn|deprecat", ast.unparse(step)[:40], re.I)]
        value = steps[0].value if len(steps) == 1 and isinstance(steps[0], ast.Return | ast.Expr) else None
        value = value.value if isinstance(value, ast.YieldFrom | ast.Await) else value
        value = value.func if isinstance(value, ast.Call) else value
    found = re.fullmatch(r"(?:self\.|cls\.)?([A-Za-z]\w*)", ast.unparse(value)) if value else None
    return found[1] if found else ""


def _steps(node: Function | ast.ClassDef) -> list[ast.stmt]:
    return node.body[ast.get_docstring(node, clean=False) is not None :]


def _body(node: ast.stmt | None) -> list[str]:
    steps = _steps(node) if isinstance(node, Function | ast.ClassDef) else []
    return [ast.dump(step) for step in steps if not isinstance(step, ast.Pass)]
