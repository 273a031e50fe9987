"""Finds a definition by its name, and parses that alone. Parsing a large package whole would take many seconds."""

import ast
import re
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from repro.explain.code.trees import Tree, absolute, module_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
# A pattern that starts with a literal newline is many times faster than one that starts with ^.
_OUTLINE = re.compile(
    r"\n(?P<indent> {0,4}|\t)(?:(?P<keyword>async def|def|class) (?P<defined>\w+)|(?P<assigned>\w+)(?:: [^=\n]+)? = "
    r"|(?:if|try|else|elif|except|with|for)\b.*:\r?(?=\n))"
)
_IMPORT = re.compile(r"\n[ \t]*from (\.*)([\w.]*) import (\([^)]*\)|(?:.*\\\r?\n)*.*)")
_MOST_TRIES = 12
_MOST_HOPS = 6
_MOST_DECORATOR_LINES = 20
_filters = threading.Lock()


@dataclass(frozen=True)
class Definition:
    """A function, a class or an assignment, at the top of a module or of one of its classes."""

    tree: Tree
    path: str
    owner: str
    """Its class, if it has one."""
    name: str
    start: int
    """Where its line starts in the file's text."""

    @property
    def label(self) -> str:
        return f"{self.owner or module_of(self.path)}.{self.name}"

    @cached_property
    def node(self) -> ast.stmt | None:
        """Without its decorators. A line that is indented no deeper may be inside a string, so several are tried."""
        text = self.tree.text(self.path)[self.start :]
        ends = re.finditer(rf"\n(?=[ \t]{{0,{len(self._indent)}}}[^\s#)\]}}])|\Z", text)
        for _, end in zip(range(_MOST_TRIES), ends, strict=False):
            if node := self._parsed(text[: end.start()]):
                return node
        return None

    @cached_property
    def header(self) -> ast.stmt | None:
        """Of a function or a class, without its body."""
        text = self.tree.text(self.path)[self.start :]
        for _, end in zip(
            range(_MOST_TRIES), re.finditer(r":[ \t]*(?:#.*|\.\.\.|pass)?\r?$", text, re.M), strict=False
        ):
            if node := self._parsed(f"{text[: end.start()]}: pass"):
                return node
        return self.node

    @cached_property
    def decorators(self) -> list[ast.expr]:
        above = self.tree.text(self.path)[: self.start].splitlines()[-_MOST_DECORATOR_LINES:]
        for at in (at for at, line in enumerate(above) if line.lstrip().startswith("@")):
            module = parsed("\n".join([*(line.lstrip() for line in above[at:]), "def decorated(): pass"]))
            if module and len(module.body) == 1 and isinstance(module.body[0], ast.FunctionDef):
                return module.body[0].decorator_list
        return []

    @property
    def _indent(self) -> str:
        line = self.tree.text(self.path)[self.start : self.start + 80]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _parsed(self, text: str) -> ast.stmt | None:
        module = parsed(f"if 1:\n{text}" if self._indent else text)
        first = module.body[0] if module and module.body else None
        return first.body[0] if self._indent and isinstance(first, ast.If) else first


def parsed(text: str) -> ast.Module | None:
    """Without the warnings that old code gets from a new Python."""
    try:
        with _filters, warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def defined_in(tree: Tree, path: str, name: str | None = None) -> list[Definition]:
    """Those with this name, or all."""
    text = tree.text(path)
    outline = _outline(text) if name is None or name in text else {}
    return [Definition(tree, path, *key, start) for key, start in outline.items() if name in (None, key[1])]


@lru_cache(maxsize=32)
def _outline(text: str) -> dict[tuple[str, str], int]:
    """Where each starts, by its class and its name. Of overloads only the last counts, as it does when they run."""
    found: dict[tuple[str, str], int] = {}
    owner: str | None = ""  # None inside a function.
    for line in _OUTLINE.finditer(f"\n{text}"):
        indent, keyword, name = line["indent"], line["keyword"], line["defined"] or line["assigned"]
        if name and (not indent or owner is not None):
            found[(owner or "") if indent else "", name] = line.start()
        if not indent and not line["assigned"]:
            owner = name if keyword == "class" else None if keyword else ""
    return found


def defined_anywhere(tree: Tree, name: str, paths: Iterable[str] | None = None) -> Iterator[Definition]:
    wanted = name.encode()
    for path in tree.modules() if paths is None else paths:
        if wanted in tree.data(path):
            yield from defined_in(tree, path, name)


def imports_in(tree: Tree, path: str, name: str) -> Iterator[tuple[str, str]]:
    """Each module from which the file may get this name, and what it is called there."""
    for found in _IMPORT.finditer(f"\n{tree.text(path)}"):
        listed = re.sub(r"#.*", "", found[3]) if name in found[3] or "*" in found[3] else ""
        for theirs, ours in re.findall(r"(\w+|\*)(?:\s+as\s+(\w+))?", listed):
            if (ours or theirs) in (name, "*"):
                yield absolute(found[2], len(found[1]), path), name if theirs == "*" else theirs


def resolved(tree: Tree, module: str, name: str, seen: set[tuple[str, str]] | None = None) -> Definition | None:
    """What `from module import name` gives, through the imports that pass it on."""
    seen = set() if seen is None else seen
    if (module, name) in seen or len(seen) > _MOST_HOPS**2 or not (path := tree.file_of(module)):
        return None
    seen.add((module, name))
    own = next((each for each in defined_in(tree, path, name) if not each.owner), None)
    passed_on = (resolved(tree, *source, seen) for source in imports_in(tree, path, name))
    return own or next(filter(None, passed_on), None)


def member(kind: Definition, name: str, hops: int = _MOST_HOPS) -> Definition | None:
    """Of a class, or of the first of its bases that has it."""
    own = (each for each in defined_in(kind.tree, kind.path, name) if each.owner == kind.name)
    inherited = (member(base, name, hops - 1) for base in (_bases(kind) if hops else ()))
    return next(own, None) or next(filter(None, inherited), None)


def _bases(kind: Definition) -> Iterator[Definition]:
    for base in kind.header.bases if isinstance(kind.header, ast.ClassDef) else ():
        *through, name = ast.unparse(base.value if isinstance(base, ast.Subscript) else base).split(".")
        modules = [".".join(each) for each in imports_in(kind.tree, kind.path, through[0])] if through else []
        found = (resolved(kind.tree, module, name) for module in modules or [module_of(kind.path)])
        yield from (each for each in found if each and each != kind)


def classes_named(tree: Tree, name: str, likely: Collection[str] = ()) -> list[Definition]:
    """Looks through the whole tree only if its top modules and the `likely` files do not have it."""
    near = [resolved(tree, module, name) for module in (*sorted(tree.tops), *map(module_of, likely))]
    wanted = f"class {name}".encode()
    far = defined_anywhere(tree, name, (path for path in tree.modules() if wanted in tree.data(path)))
    found = list(dict.fromkeys(filter(None, near))) or far
    return [each for each in found if isinstance(each.header, ast.ClassDef)]
