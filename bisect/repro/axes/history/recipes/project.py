"""A project inside a commit: its pyproject.toml, its standard metadata, and where it may keep its version."""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from packaging.version import Version

from repro.axes.history.recipes.recipe import Metadata, NeedsBuild, clean, known_keys
from repro.axes.history.tree import Tree
from repro.scenario.text import parse_toml

Table = Mapping[str, Any]

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in")
_ONLY_DESCRIBE = ("readme", "classifiers", "description", "authors", "license", "keywords", "urls", "maintainers")


@dataclass
class Project:
    tree: Tree
    """Its paths start at the project's folder."""
    describe: Callable[[], str | None]
    """The output of `git describe --long` for the commit."""
    consulted: set[str] = field(default_factory=lambda: set(PACKAGING_FILES))
    """The files that the recipe was read from."""

    def text(self, path: str) -> str | None:
        self.consulted.add(clean(path))
        return self.tree.text(clean(path))

    def required_text(self, path: str) -> str:
        if (text := self.text(path)) is None:
            raise NeedsBuild(f"{path} is not in the commit")
        return text

    @cached_property
    def pyproject(self) -> Table:
        return parse_toml(self.text("pyproject.toml") or "")

    def table(self, *keys: str) -> Table:
        found = self.pyproject
        for key in keys:
            found = found.get(key, {})
        return found

    def standard_metadata(self, dynamic: Table) -> Metadata:
        """The [project] table, with the values that the backend gives its dynamic fields."""
        table = {**dynamic, **self.table("project")}
        if unknown := [key for key in table.get("dynamic", ()) if key not in table and key not in _ONLY_DESCRIBE]:
            raise NeedsBuild(f"its backend computes {unknown[0]}")
        groups = {"console_scripts": table.get("scripts", {}), "gui_scripts": table.get("gui-scripts", {})}
        return Metadata(
            table["name"],
            table["version"],
            table.get("description", ""),
            table.get("requires-python", ""),
            lines_of(table.get("dependencies", ())),
            {extra: lines_of(listed) for extra, listed in table.get("optional-dependencies", {}).items()},
            table.get("urls", {}),
            entry_lines(groups | table.get("entry-points", {})),
        )

    def is_dynamic(self, key: str) -> bool:
        return key in self.table("project").get("dynamic", ())

    def assigned(self, path: str, name: str = "__version__", hops: int = 3) -> str:
        """The string that a module assigns to a name, or imports from a sibling."""
        source = self.required_text(path)
        # Parsing a module of thousands of lines would take longer than laying out the whole commit.
        lines = re.findall(rf"^[^\n#]{{0,200}}?\b{re.escape(name)}\b[ \t]{{0,9}}[:+=].*", source, re.M)
        if len(lines) == 1 and (plain := re.fullmatch(rf"""{re.escape(name)} = ["']([\w.+!-]+)["']""", lines[0])):
            return str(plain[1])
        found: list[ast.expr | ast.ImportFrom | None] = []
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
        for node in module.body:
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                found += [node.value for target in targets if isinstance(target, ast.Name) and target.id == name]
            elif isinstance(node, ast.ImportFrom):
                found += [node for alias in node.names if alias.name == name and alias.asname in (None, name)]
        match found:
            case [ast.Constant(value=str(value))]:
                return value
            case [ast.ImportFrom(level=1, module=str(sibling))] if hops:
                return self.assigned(f"{path.rpartition('/')[0]}/{sibling.replace('.', '/')}.py", name, hops - 1)
        raise NeedsBuild(f"{path} computes {name}")

    def version_from_tags(self, options: Table) -> str:
        """setuptools-scm's default scheme. Other options, such as a file to generate, need the real thing."""
        known_keys(options, ("fallback_version",), "its version's configuration")
        described = re.fullmatch(r"(?:[\w-]{1,80}-)?v?(\d[\w.]*)-(\d+)-(g[0-9a-f]+)", self.describe() or "")
        if not described:
            raise NeedsBuild("no tag precedes it")
        tag = Version(described[1])
        if described[2] == "0":
            return str(tag)
        if tag.is_devrelease:
            raise NeedsBuild("it follows a development tag")
        following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), str(tag))
        return f"{following}.dev{described[2]}+{described[3]}"


def lines_of(value: str | Iterable[str] | None) -> tuple[str, ...]:
    """Requirements or entry points, given as a list or as one text, without comments."""
    entries = [value] if isinstance(value, str) else value or ()
    if isinstance(entries, Mapping):
        raise NeedsBuild("a list is given as something else")
    lines = (line.partition(" #")[0].strip() for entry in entries for line in _flat(entry))
    return tuple(line for line in lines if line and not line.startswith("#"))


def entry_lines(groups: Mapping[str, Mapping[str, str]]) -> dict[str, tuple[str, ...]]:
    return {group: tuple(f"{name} = {at.strip()}" for name, at in named.items()) for group, named in groups.items()}


def _flat(entry: str | list[str]) -> Iterable[str]:
    return entry.splitlines() if isinstance(entry, str) else lines_of(entry)
