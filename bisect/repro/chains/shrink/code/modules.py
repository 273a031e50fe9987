"""Inlines the project's own modules into the main file, in the order in which Python would run them."""

import ast
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from repro.chains.shrink.code.names import Variable, bound_by, free_name, rename
from repro.chains.shrink.code.program import (
    Program,
    Source,
    Swap,
    changed,
    gone,
    load,
    rebuilt,
    spelt,
    statements,
    to,
)

_PACKAGE = "__init__.py"


@dataclass(frozen=True)
class _Module:
    path: PurePosixPath
    """Without `.py`. A package's is its folder."""


def with_modules_inlined(program: Program, workdir: str) -> Program:
    """Raises Invalid. A module that is passed around as an object is left as a name that nothing binds."""
    assert program.main
    inliner = _Inliner(program, workdir)
    body = inliner.flattened(program.main)
    futures = {spelt(each): each for each in body if getattr(each, "module", "") == "__future__"}
    tree = ast.Module([*futures.values(), *(each for each in body if getattr(each, "module", "") != "__future__")], [])
    others = {file: source for file, source in program.sources.items() if file not in inliner.done}
    return Program({**others, program.main: Source.of(tree)}, program.main)


class _Inliner:
    def __init__(self, program: Program, workdir: str) -> None:
        self.program, self.workdir = program, workdir
        self.done: set[str] = set()
        paths = {file: PurePosixPath(file) for file in program.sources}
        self._files = {
            path.parent if path.name == _PACKAGE else path.with_suffix(""): file for file, path in paths.items()
        }
        self._folders = {folder for path in paths.values() for folder in path.parents}
        self._names: dict[tuple[str, str], str] = {}
        self._imported: dict[str, str] = {}
        self._taken = {name for source in program.sources.values() for name in source.names.unbound}
        self._spelt = {name for source in program.sources.values() for name in source.names.spelt}
        for file in sorted(program.sources, key=lambda file: file != program.main):
            self._choose_names(file)

    def flattened(self, file: str) -> list[ast.stmt]:
        """A module stands before the top-level statement that first imports it."""
        self.done.add(file)
        body: list[ast.stmt] = []
        swaps = self._swaps(file)
        for statement in self.program.sources[file].tree.body:
            if file != self.program.main and isinstance(statement, ast.If) and "__name__ ==" in spelt(statement.test):
                continue
            for each in (statement, *statements(statement)):
                for other in self._run_by(each, file):
                    body += [] if other in self.done else self.flattened(other)
            body += rebuilt(ast.Module([statement], []), swaps).body
        return body

    def _choose_names(self, file: str) -> None:
        """A global keeps its name unless another module has that for something else."""
        names = self.program.sources[file].names
        for variable in names.mentions:
            bindings = names.having(variable, "binds")
            if variable.scope is names.tree and bindings and not self._import_of(file, variable):
                node, statement, name = bindings[0].node, bindings[0].statement, variable.name
                meaning = ""
                if isinstance(node, ast.alias):
                    module = getattr(statement, "module", None)
                    meaning = f"{module}.{node.name}" if module else node.name if node.asname else name
                if name in self._taken and not (meaning and self._imported.get(name) == meaning):
                    name = free_name(name, self._taken | self._spelt)
                self._taken.add(name)
                self._imported.setdefault(name, meaning)
                self._names[file, variable.name] = name

    def _swaps(self, file: str) -> dict[ast.AST, Swap]:
        source, swaps = self.program.sources[file], dict[ast.AST, Swap]()
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                swaps |= {alias: gone for alias in node.names if self._module_of(node, alias, file)}
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(meant := self._meant(node, file), str):
                swaps[node] = to(changed(load(meant), ctx=node.ctx))
            elif isinstance(node, ast.Name) and file != self.program.main and node.id in ("__name__", "__file__"):
                own = PurePosixPath(file).stem if node.id == "__name__" else os.path.relpath(file, self.workdir)
                swaps[node] = to(ast.Constant(own))
        for (scope, name), mentions in source.names.mentions.items():
            if scope is source.tree and (new := self._names.get((file, name), name)) != name:
                swaps |= {each.node: partial(rename, old=name, new=new) for each in mentions}
        return swaps

    def _meant(self, node: ast.expr, file: str) -> _Module | str | None:
        """The project's module that an expression stands for, or the new name of another module's global."""
        if isinstance(node, ast.Attribute):
            return (
                self._member(owner, node.attr) if isinstance(owner := self._meant(node.value, file), _Module) else None
            )
        names = self.program.sources[file].names
        if not isinstance(node, ast.Name):
            return None
        variable = names.variables[node]
        if names.having(variable, "binds"):
            return self._followed(file, variable, ())
        return self._starred(file, node.id, ())

    def _import_of(self, file: str, variable: Variable) -> tuple[_Module, ast.stmt, ast.alias] | None:
        for node, _, statement, _ in self.program.sources[file].names.having(variable, "binds"):
            if isinstance(node, ast.alias) and (module := self._module_of(statement, node, file)):
                return module, statement, node
        return None

    def _followed(self, file: str, variable: Variable, way: tuple[object, ...]) -> _Module | str | None:
        if not (found := self._import_of(file, variable)):
            return None
        module, statement, alias = found
        if isinstance(statement, ast.ImportFrom):
            return self._member(module, alias.name, way)
        return module if alias.asname else self._absolute(bound_by(alias), file)

    def _member(self, module: _Module, name: str, way: tuple[object, ...] = ()) -> _Module | str | None:
        file = self._files.get(module.path)
        if file and (file, name) not in way:
            way, variable = (*way, (file, name)), Variable(self.program.sources[file].tree, name)
            if (
                found := self._names.get((file, name))
                or self._followed(file, variable, way)
                or self._starred(file, name, way)
            ):
                return found
        return self._at(module.path / name)

    def _starred(self, file: str, name: str, way: tuple[object, ...]) -> _Module | str | None:
        for statement in self.program.sources[file].tree.body:
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
                module = self._module_of(statement, statement.names[0], file)
                if found := module and self._member(module, name, way):
                    return found
        return None

    def _run_by(self, statement: ast.stmt, file: str) -> Iterator[str]:
        """The project's files that an import runs, packages first."""
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if module := self._module_of(statement, alias, file):
                depth = (getattr(statement, "module", None) or alias.name).count(".")
                paths = [*list(module.path.parents)[:depth][::-1], module.path]
                paths += [module.path / alias.name] * isinstance(statement, ast.ImportFrom)
                yield from (self._files[path] for path in paths if path in self._files)

    def _module_of(self, statement: ast.AST, alias: ast.alias, file: str) -> _Module | None:
        if not isinstance(statement, ast.ImportFrom):
            return self._absolute(alias.name, file)
        if not statement.level:
            return self._absolute(statement.module or "", file)
        around = PurePosixPath(file).parents
        inside = (statement.module or "").split(".")
        return self._at(around[statement.level - 1].joinpath(*inside)) if statement.level <= len(around) else None

    def _absolute(self, name: str, importer: str) -> _Module | None:
        """The files are those that a trial read, so any folder that is no package may have been on the path."""
        usual = [PurePosixPath(self.program.main or "").parent, PurePosixPath(self.workdir)]
        others = [] if name.partition(".")[0] in sys.stdlib_module_names else sorted(self._folders - self._files.keys())
        found = (self._at(root.joinpath(*name.split("."))) for root in (*usual, *others))
        return next((each for each in found if each and self._files.get(each.path) != importer), None) or next(
            (each for root in usual if (each := self._at(root / name)) and importer.endswith(_PACKAGE)), None
        )

    def _at(self, path: PurePosixPath) -> _Module | None:
        return _Module(path) if path in self._files or path in self._folders else None
