"""Compares two versions of a file by syntax, and cuts what differs into hunks."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby
from typing import Literal

from repro.explain.advice.definitions import parsed
from repro.explain.code.hunks import BAD, GOOD, Compared, Hunk, Kind, Part
from repro.explain.code.pairing import Step, paired
from repro.explain.code.pieces import fragment, pieces_of
from repro.explain.code.syntax import (
    Clause,
    Function,
    Named,
    Names,
    Statement,
    bound_in_module,
    clauses_of,
    lines_of,
    meaning,
    names_in,
    statements_of,
    variables_of,
)

_SIDES = (GOOD, BAD)


@dataclass(frozen=True)
class _Scope:
    name: str = ""
    inside: Literal["module", "class", "function"] = "module"
    indent: str = ""
    whole: tuple[range, ...] = ()
    variables: Callable[[int], dict[str, int]] = lambda _: {}
    """A side's, with the line that first binds each. They are looked for only if the function has a hunk."""


def compared(path: str, good: str | None, bad: str | None) -> Compared:
    """None stands for a file that the side lacks. One that this Python cannot parse is compared by its lines."""
    texts = good or "", bad or ""
    lines, modules = [lines_of(text) for text in texts], [parsed(text) for text in texts]
    first, second = (frozenset(bound_in_module(each.body, path) if each else ()) for each in modules)
    comparison = _Comparison(path, lines)
    if good is None or bad is None:
        parts = [comparison.part(at, 0, len(lines[at]), each.body if each else ()) for at, each in enumerate(modules)]
        return Compared((Hunk(path, "<module>", "file", (parts[GOOD], parts[BAD])),), (first, second))
    if not all(modules):
        return Compared(tuple(comparison.by_lines()))
    blocks = [statements_of(each.body, lines[at]) for at, each in enumerate(modules) if each]
    starts = [block[0].start if block else len(lines[at]) for at, block in enumerate(blocks)]
    return Compared(tuple(comparison.block(blocks, starts, _Scope())), (first, second))


@dataclass(frozen=True)
class _Comparison:
    path: str
    lines: Sequence[list[str]]

    def part(self, side: int, start: int, end: int, nodes: Sequence[ast.AST] = ()) -> Part:
        probe, text = range(start + 1, end + 1), "".join(self.lines[side][start:end])
        return Part(start, end, text, names_in(nodes, self.path), probe, probe, start)

    def hunk(self, scope: _Scope, kind: Kind, parts: Sequence[Part], is_typing: bool = False) -> Hunk:
        name = scope.name
        if scope.inside == "function":
            known = [frozenset(n for n, line in scope.variables(at).items() if line <= parts[at].end) for at in _SIDES]
            parts = [replace(part, whole=scope.whole[at], scope=known[at]) for at, part in enumerate(parts)]
        elif kind != "header" or not name:
            name = ".".join(filter(None, (name, _label(parts) or ("" if name else "<module>"))))
        return Hunk(self.path, name, kind, (parts[GOOD], parts[BAD]), scope.inside, scope.indent, is_typing)

    def block(self, blocks: Sequence[Sequence[Statement]], starts: Sequence[int], scope: _Scope) -> Iterator[Hunk]:
        """In a function, a stretch of statements that another stretch has replaced is one hunk."""
        at = list(starts)
        steps = paired(blocks, self.lines, keeps_order=scope.inside == "function")
        for is_lone, run in groupby(steps, key=lambda step: step.is_lone):
            stretch = list(run)
            is_replaced = is_lone and scope.inside == "function" and len({not step.good for step in stretch}) > 1
            for some in [stretch] if is_replaced else [[step] for step in stretch]:
                if is_lone:
                    yield self._lone(some, at, scope)
                elif (good := some[0].good) and (bad := some[0].bad) and not some[0].is_same:
                    yield from self._pair((good, bad), scope)
                for side, statement in (each for step in some for each in step.passed):
                    at[side] = statement.end

    def _lone(self, steps: Sequence[Step], at: Sequence[int], scope: _Scope) -> Hunk:
        parts, nodes = [], list[ast.stmt]()
        for side in _SIDES:
            own = [statement for step in steps for which, statement in step.passed if which == side]
            nodes += (found := [node for statement in own for node in statement.nodes])
            part = self.part(side, self._above(side, own[0], at[side]), own[-1].end, found) if own else None
            if part and scope.inside != "function" and isinstance(found[0], Function):
                part = replace(part, probe=range(found[0].body[0].lineno, part.end + 1))
            parts.append(part or Part(at[side], at[side], statement=at[side]))
        return self.hunk(scope, _kind(nodes, scope), parts)

    def _above(self, side: int, statement: Statement, limit: int) -> int:
        """With the comments and the blank lines before it."""
        start = statement.start
        while start > limit and self.lines[side][start - 1].lstrip()[:1] in ("", "#"):
            start -= 1
        return start

    def _pair(self, pair: Sequence[Statement], scope: _Scope) -> Iterator[Hunk]:
        clauses = [clauses_of(each, self.lines[side]) for side, each in enumerate(pair)]
        node = pair[GOOD].node
        if isinstance(node, Named) and scope.inside != "function":
            scope = replace(scope, name=".".join(filter(None, (scope.name, node.name))), inside="class")
            scope = self._of_a_function(pair, scope) if isinstance(node, Function) else scope
        if all(clauses) and clauses[GOOD][0].indent == clauses[BAD][0].indent:
            yield from self._clauses(clauses, scope)
        elif meaning(pair[GOOD].nodes) != meaning(pair[BAD].nodes):
            parts = [self.part(side, each.start, each.end, each.nodes) for side, each in enumerate(pair)]
            is_typing = meaning(pair[GOOD].nodes, False) == meaning(pair[BAD].nodes, False)
            kind = "header" if isinstance(node, Named) else _kind(pair[GOOD].nodes, scope)
            yield from self._finer(self.hunk(scope, kind, parts, is_typing), "")

    def _of_a_function(self, pair: Sequence[Statement], scope: _Scope) -> _Scope:
        variables = cache(lambda side: variables_of(pair[side].node, self.path))
        whole = tuple(range(each.start + 1, each.end + 1) for each in pair)
        return replace(scope, inside="function", whole=whole, variables=variables)

    def _clauses(self, clauses: Sequence[list[Clause]], scope: _Scope) -> Iterator[Hunk]:
        yield from self._clause([each[0] for each in clauses], scope)
        good, bad = (each[1:] for each in clauses)
        keys = [[(each.keyword, meaning(each.header)) for each in side] for side in (good, bad)]
        for _, a, b, c, d in SequenceMatcher(None, keys[GOOD], keys[BAD], autojunk=False).get_opcodes():
            shapes = [[(each.keyword, each.indent) for each in some] for some in (good[a:b], bad[c:d])]
            if shapes[GOOD] == shapes[BAD]:
                for pair in zip(good[a:b], bad[c:d], strict=True):
                    yield from self._clause(pair, scope)
            else:
                parts = [self._of_clauses(GOOD, clauses[GOOD], a, b), self._of_clauses(BAD, clauses[BAD], c, d)]
                yield self.hunk(scope, "statement", parts)

    def _of_clauses(self, side: int, clauses: list[Clause], after: int, last: int) -> Part:
        chosen = clauses[after + 1 : last + 1]
        nodes = [node for each in chosen for node in (*each.header, *(n for s in each.block for n in s.nodes))]
        return self.part(side, clauses[after].end, clauses[last].end, nodes)

    def _clause(self, pair: Sequence[Clause], scope: _Scope) -> Iterator[Hunk]:
        good, bad = pair
        if (good.keyword, meaning(good.header)) != (bad.keyword, meaning(bad.header)):
            parts = [self.part(side, each.start, each.body_start, each.header) for side, each in enumerate(pair)]
            is_function = good.keyword.endswith("FunctionDef")
            if is_function:
                parts = [replace(p, probe=range(p.end + 1, each.end + 1)) for p, each in zip(parts, pair, strict=True)]
            is_typing = is_function and self._untyped(GOOD, good) == self._untyped(BAD, bad)
            kind: Kind = "header" if is_function or good.keyword == "ClassDef" else "statement"
            yield from self._finer(self.hunk(scope, kind, parts, is_typing), f"{good.indent}pass\n")
        starts = [each.code_start for each in pair]
        yield from self.block([each.block for each in pair], starts, replace(scope, indent=good.indent))

    def _untyped(self, side: int, clause: Clause) -> object:
        return meaning(fragment(self.lines[side][clause.start : clause.body_start], f"{clause.indent}pass\n"), False)

    def _finer(self, hunk: Hunk, ending: str) -> Iterator[Hunk]:
        """A long list or call that changed in several places is several hunks, if each can stand alone."""
        good, bad = (lines_of(part.text) for part in hunk.parts)
        if not (pieces := pieces_of(good, bad, ending)):
            yield hunk
            return
        plain, untyped = (meaning(fragment(good, ending), typed) for typed in (True, False))
        for (a, b, c, d), mix in pieces:
            if meaning(mix) != plain:
                parts = _piece(hunk.parts[GOOD], good, a, b), _piece(hunk.parts[BAD], bad, c, d)
                name = _label(parts) if (hunk.kind, hunk.inside) == ("import", "module") else hunk.name
                yield replace(hunk, name=name or hunk.name, parts=parts, is_typing=meaning(mix, False) == untyped)

    def by_lines(self) -> Iterator[Hunk]:
        bare = [["".join(line.split()) for line in side] for side in self.lines]
        for tag, a, b, c, d in SequenceMatcher(None, bare[GOOD], bare[BAD]).get_opcodes():
            code = [[line for line in side if line[:1] not in ("", "#")] for side in (bare[GOOD][a:b], bare[BAD][c:d])]
            if tag != "equal" and code[GOOD] != code[BAD]:
                above = re.findall(r"^\s*(?:async )?(?:def|class) (\w+)", "".join(self.lines[BAD][: c + 1]), re.M)
                parts = [self.part(GOOD, a, b), self.part(BAD, c, d)]
                good, bad = (replace(part, names=Names(frozenset(re.findall(r"\w+", part.text)))) for part in parts)
                yield Hunk(self.path, above[-1] if above else "<module>", "statement", (good, bad), "function")


def _piece(part: Part, lines: Sequence[str], start: int, end: int) -> Part:
    text = "".join(lines[start:end])
    names = part.names.among(set(re.findall(r"\w+", text)))
    return replace(part, start=part.start + start, end=part.start + end, text=text, names=names)


def _kind(nodes: Sequence[ast.stmt], scope: _Scope) -> Kind:
    if all(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes):
        return "import"
    return "definition" if isinstance(nodes[0], Named) and scope.inside != "function" else "statement"


def _label(parts: Sequence[Part]) -> str:
    """What the statement binds. Of an import, the names that only one side has come first."""
    counts = Counter(name for part in parts for name in sorted(part.names.bound) if not name.startswith("."))
    names = [name for name, count in counts.items() if count == min(counts.values())]
    return ", ".join(names[:3])
