"""Writes the script that calls one test with its fixtures, from what pytest noted of them."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from repro.chains.shrink.code.names import free_name
from repro.chains.shrink.code.program import (
    Edit,
    Function,
    Program,
    Source,
    Swap,
    assigned,
    changed,
    from_origin,
    gone,
    origin_of,
    spelt,
    statements,
)

_FOLDER = "pathlib.Path(tempfile.mkdtemp())"
# Any other fixture of pytest or of a plugin is None, which does where the failure does not need it.
_STAND_INS = {
    "tmp_path": _FOLDER,
    "tmp_path_factory": f"types.SimpleNamespace(mktemp=lambda *_, **__: {_FOLDER})",
    "tmpdir": "py.path.local(tempfile.mkdtemp())",
    "monkeypatch": "pytest.MonkeyPatch()",
    "mocker": "pytest_mock.MockerFixture(None)",
}
_OF_PYTEST = re.compile(r"(?:\w+\.)*(?:(?:yield_)?fixture|mark\.\w+|hookimpl)\b")
_SETUPS = ("setUpModule", "setup_module", "setUpClass", "setup_class", "setup_function", "setup_method", "setUp")


@dataclass(frozen=True)
class Plan:
    """How a test is put together. Files and `paths` are from the project's root."""

    file: str
    owner: str | None
    function: str
    arguments: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    """All its fixtures, in the order of their setup."""
    fixtures: Mapping[str, list[Mapping[str, Any]]] = field(default_factory=dict)
    """By name, each definition after the one that it overrides."""
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)

    @classmethod
    def noted(cls, note: Mapping[str, Any]) -> "Plan":
        return cls(**{key: note[key] for key in cls.__dataclass_fields__})

    @classmethod
    def of_unittest(cls, file: str, test: str) -> "Plan":
        *_, owner, function = re.split(r"::|\.", test.partition(" (")[0])
        return cls(file, owner, function, paths=[".", str(PurePosixPath(file).parent)])


def as_script(program: Program, plan: Plan, main: str, is_strict: bool) -> Program:
    """The test's files become plain modules, which `main` imports. `is_strict` turns warnings into errors."""
    script = _Script(program, plan)
    text = script.written(is_strict)
    plain = program.edited(
        Edit(file, "", _undecorated(source), script.extending(file)) for file, source in program.sources.items()
    )
    return replace(plain, sources={**plain.sources, main: Source.of(ast.parse(text))}, main=main)


class _Script:
    def __init__(self, program: Program, plan: Plan) -> None:
        self.program, self.plan = program, plan
        self._imports = [f"import {name}" for name in ("pathlib", "tempfile", "types", "warnings")]
        self._lines: list[str] = []
        self._values: dict[tuple[str, int], str] = {}
        self._added: dict[str, list[ast.stmt]] = {}
        self._taken = {"pathlib", "tempfile", "types", "warnings", "pytest", "py"}

    def written(self, is_strict: bool) -> str:
        plan = self.plan
        self._imports += [f"import {self._module(file)} as _" for file in plan.plugins]
        owner, _, inner = (plan.owner or "").partition(".")
        self._test = (
            self._variable("test", f"{self._imported(plan.file, owner)}{inner and '.'}{inner}()") if owner else ""
        )
        self._set_up()
        for name in plan.used:
            self._fixture(name)
        called = f"{self._test}.{plan.function}" if owner else self._imported(plan.file, plan.function)
        call = f"{called}({', '.join(f'{name}={self._fixture(name)}' for name in plan.arguments)})"
        return "\n".join([*self._imports, *self._lines, *["warnings.simplefilter('error')"] * is_strict, call])

    def extending(self, file: str) -> Any:
        return lambda tree: changed(tree, body=[*tree.body, *self._added.get(file, ())])

    def _set_up(self) -> None:
        tree = self.program.sources[self.plan.file].tree
        found = {each.name: each for each in statements(tree) if isinstance(each, Function)}
        for name in filter(found.__contains__, _SETUPS):
            is_method = found[name] not in tree.body
            if is_method == bool(self._test) or name.lower().endswith("module"):
                called = f"{self._test}.{name}" if is_method else self._imported(self.plan.file, name)
                self._lines.append(f"{called}({'None' * (len(found[name].args.args) > is_method)})")

    def _fixture(self, name: str, depth: int = 1) -> str:
        """The expression for its value. A fixture that asks for its own name gets the one that it overrides."""
        if (name, depth) not in self._values:
            chain = self.plan.fixtures.get(name, [])
            own = chain[-depth] if len(chain) >= depth else None
            if own and own["file"] in self.program.sources:
                value = self._variable(name, self._call(name, own, depth))
            elif name in self.plan.parameters:
                value = self._variable(name, self._parameter(name))
            elif stand_in := _STAND_INS.get(name):
                self._imports.append(f"import {stand_in.partition('.')[0]}")
                value = self._variable(name, stand_in)
            else:
                value = "None"
            self._values[name, depth] = value
        return self._values[name, depth]

    def _call(self, name: str, own: Mapping[str, Any], depth: int) -> str:
        def given(argument: str) -> str:
            if argument != "request":
                return self._fixture(argument, depth + 1 if argument == name else 1)
            parameter = f"param={self._parameter(name)}, " if name in self.plan.parameters else ""
            return f"types.SimpleNamespace({parameter}addfinalizer=id)"

        function = own["function"]
        called = (
            f"{self._test}.{function}" if own["is_method"] else self._imported(own["file"], function, f"make_{name}")
        )
        call = f"{called}({', '.join(f'{each}={given(each)}' for each in own['arguments'])})"
        definitions = (
            each for each in statements(self.program.sources[own["file"]].tree) if isinstance(each, Function)
        )
        if own["is_generator"] and not any(each.name == function and _yield_in(each) for each in definitions):
            return f"next({self._variable(f'{name}_steps', call)})"
        return call

    def _parameter(self, name: str) -> str:
        """One that is no literal is evaluated in the module that lists it."""
        noted = self.plan.parameters[name]
        if noted["text"] is not None or noted["position"] is None:
            return str(noted["text"])
        files = [self.plan.file, *(each["file"] for each in self.plan.fixtures.get(name, ()))]
        for file in filter(self.program.sources.__contains__, files):
            source = self.program.sources[file]
            if value := _listed(source, name, self.plan.function, noted["position"]):
                variable = free_name(f"{name}_value", source.names.spelt)
                self._added.setdefault(file, []).append(assigned(variable, value))
                return self._imported(file, variable)
        return "None"

    def _variable(self, wanted: str, value: str) -> str:
        self._taken.add(name := free_name(wanted, self._taken))
        self._lines.append(f"{name} = {value}")
        return name

    def _imported(self, file: str, name: str, wanted: str = "") -> str:
        self._taken.add(own := free_name(wanted or name, self._taken))
        self._imports.append(f"from {self._module(file)} import {name}" + f" as {own}" * (own != name))
        return own

    def _module(self, file: str) -> str:
        """Several folders may have a conftest.py, so those are named from the root."""
        path = PurePosixPath(file).with_suffix("")
        roots = [root for root in self.plan.paths if path.is_relative_to(root) and path.name != "conftest"]
        return ".".join(path.relative_to(max(roots, key=len, default=".")).parts)


def _undecorated(source: Source) -> dict[ast.AST, Swap]:
    swaps: dict[ast.AST, Swap] = {}
    for each in statements(source.tree):
        marks = [mark for mark in getattr(each, "decorator_list", ()) if _OF_PYTEST.match(spelt(mark))]
        swaps |= dict.fromkeys(marks, gone)
        if isinstance(each, Function) and any("fixture" in spelt(mark).partition("(")[0] for mark in marks):
            swaps[each] = _without_teardown
    return swaps


def _yield_in(function: Function) -> ast.Expr | None:
    found = (each for each in function.body if isinstance(each, ast.Expr) and isinstance(each.value, ast.Yield))
    return next(found, None)


def _without_teardown(function: Function) -> Function:
    if not (found := _yield_in(function)):
        return function
    giving = from_origin(ast.Return(getattr(found.value, "value", None)), origin_of(found))
    return changed(function, body=[*function.body[: function.body.index(found)], giving])


def _listed(source: Source, name: str, test: str, position: int) -> ast.expr | None:
    """The value that a `parametrize` mark, or a fixture's `params`, has at this position."""
    holders = [
        each
        for each in statements(source.tree)
        if getattr(each, "name", "") in (name, test) or isinstance(each, ast.ClassDef)
    ]
    for mark in (mark for each in holders for mark in getattr(each, "decorator_list", ())):
        match mark:
            case ast.Call(ast.Attribute(attr="parametrize"), [spelling, rows, *_]):
                if name in (names := re.findall(r"\w+", spelt(spelling))):
                    return _member(_member(rows, position), names.index(name) if len(names) > 1 else None)
            case ast.Call(keywords=keywords) if listed := [each.value for each in keywords if each.arg == "params"]:
                return _member(_member(listed[0], position), None)
    return None


def _member(row: ast.expr, position: int | None) -> ast.expr:
    """With no position, the row is the value itself, unless `pytest.param` wraps it."""
    if isinstance(row, ast.Call) and spelt(row.func).endswith("param") and row.args:
        return row.args[position or 0]
    if position is None:
        return row
    if isinstance(row, ast.List | ast.Tuple) and position < len(row.elts):
        return row.elts[position]
    return ast.Subscript(ast.Call(ast.Name("list", ast.Load()), [row], []), ast.Constant(position), ast.Load())
