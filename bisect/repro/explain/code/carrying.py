"""What has to go with a hunk from one side to the other: the names that it uses, and the hunks that it rests on."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from repro.explain.code.delta import Delta
from repro.explain.code.hunks import Hunk, Part
from repro.explain.code.syntax import Import, Names

_MOST_CARRIED = 400
_MOST_NAMESAKES = 2


def needs_among(delta: Delta, hunks: Sequence[Hunk], base: int) -> dict[str, set[str]]:
    """A hunk needs those of its scope that bind its new variables, and those that drop a use of its old ones."""
    scopes, needs = defaultdict[tuple[str, str], list[Hunk]](list), defaultdict[str, set[str]](set)
    for hunk in hunks:
        is_run_there = hunk.inside == "function" or hunk.kind in ("statement", "import")
        scopes[hunk.path, hunk.name if hunk.inside == "function" else ""] += [hunk] * is_run_there
    for (path, function), own in scopes.items():
        for hunk in own:
            old, new = hunk.parts[base], hunk.parts[1 - base]
            lacking, lost = (new.names.used & new.scope) - old.scope, (old.names.bound & old.scope) - new.scope
            if not function and (hunk.kind != "import" or not new.text):
                lost = old.names.bound - delta.file(path).bound[1 - base]
            others = own if lacking or lost else ()
            needs[hunk.key] |= {
                each.key
                for each in others
                if lacking & each.parts[1 - base].names.bound or lost & each.parts[base].names.used
            }
    return {key: others for key, others in needs.items() if others}


@dataclass(frozen=True)
class Carrier:
    delta: Delta
    base: int
    """The side that takes the hunks."""
    loaded: Collection[str]
    """The files that either side ran."""
    hunted: Collection[str]
    """The words of the failure. An import of one of them may be what has to go."""

    def carried(self, chosen: Sequence[Hunk]) -> list[Hunk]:
        """They only add names. An import comes as a line of its own, so that it takes none away."""
        found: dict[object, Hunk] = {}
        waiting, taken = list(chosen), {hunk.key for hunk in chosen}
        while waiting and len(found) < _MOST_CARRIED:
            hunk = waiting.pop()
            for other in self._needed(hunk, taken):
                mark = other.key, other.name
                if other.key not in taken and mark not in found:
                    found[mark] = other
                    waiting.append(other)
        return [*found.values(), *(kept for hunk in chosen for kept in self._kept(hunk, chosen))]

    def _needed(self, hunk: Hunk, taken: set[str]) -> Iterator[Hunk]:
        part = hunk.parts[1 - self.base]
        for name in sorted(part.names.used - part.scope):
            yield from self._binding(hunk.path, name, taken)
            yield from (each for each in self._members[name] if each.path == hunk.path and hunk.inside == "class")
            yield from self._members[name] if "[" in name and name not in self._bound else ()
        for imported in part.names.imports:
            yield from self._imported(imported, taken)
        for name in sorted(part.names.attributes):
            here = [each for each in self._members[name] if each.path == hunk.path]
            far = [each for each in self._members[name] if each.kind == "definition"]
            yield from here or (far if len(far) <= _MOST_NAMESAKES else ())

    def _binding(self, path: str, name: str, taken: set[str]) -> Iterator[Hunk]:
        file = self.delta.file(path)
        for hunk in file.hunks if name not in file.bound[self.base] else ():
            names = hunk.parts[1 - self.base].names
            if hunk.inside == "function" or name not in names.bound or hunk.key in taken:
                continue
            if hunk.kind == "import" and hunk.inside == "module":
                yield from (self._line(hunk, each) for each in names.imports if each.bound == name)
            elif hunk.inside == "module":
                yield hunk

    def _imported(self, imported: Import, taken: set[str]) -> Iterator[Hunk]:
        base, source = self.delta.trees[self.base], self.delta.trees[1 - self.base]
        steps = [*imported.module.split("."), imported.name]
        for module in (".".join(steps[:count]) for count in range(1, len(steps) + bool(imported.name))):
            if (path := source.file_of(module)) and not base.file_of(module):
                yield from self.delta.file(path).hunks
        if (path := source.file_of(imported.module)) and path in base.files and imported.name:
            yield from self._binding(path, imported.name, taken)

    def _kept(self, hunk: Hunk, chosen: Sequence[Hunk]) -> Iterator[Hunk]:
        """The names that an import would lose when it is replaced, and that the rest of the file may use."""
        if hunk.kind == "import" and hunk.inside == "module" and hunk.parts[1 - self.base].text:
            staying = {
                name for each in chosen if each.path == hunk.path for name in each.parts[1 - self.base].names.bound
            }
            for each in hunk.parts[self.base].names.imports:
                if each.bound not in staying and each.bound not in self.hunted and each.bound != "*":
                    yield self._line(hunk, each)

    def _line(self, hunk: Hunk, imported: Import) -> Hunk:
        at, source = hunk.parts[self.base].statement, hunk.parts[1 - self.base]
        names = Names(bound=frozenset([imported.bound]), imports=(imported,))
        new = Part(source.statement, source.statement, f"{hunk.indent}{imported.code}\n", names)
        return replace(hunk, name=imported.bound, parts=(Part(at, at), new) if self.base == 0 else (new, Part(at, at)))

    @cached_property
    def _bound(self) -> frozenset[str]:
        """By any module of the base that changed."""
        return frozenset[str]().union(*(self.delta.file(path).bound[self.base] for path in self.loaded))

    @cached_property
    def _members(self) -> dict[str, list[Hunk]]:
        """The functions, classes and attributes that the base has nowhere, by name."""
        tree, found = self.delta.trees[self.base], defaultdict[str, list[Hunk]](list)
        hunks = self.delta.hunks(self.loaded)
        texts = {path: tree.text(path) for path in self.loaded}
        defined = set(_all(r"(?:def|class) (\w+)", texts.values()))
        assigned = {path: set(_all(r"(\w+)(?:: [^=\n]+)? = ", [texts[path]])) for path in {each.path for each in hunks}}
        for hunk in hunks:
            bound = hunk.parts[1 - self.base].names.bound
            own = [name.lstrip(".") for name in bound if name.startswith(".") == (hunk.inside == "function")]
            for name in own if hunk.kind in ("definition", "statement") else ():
                is_new = name not in defined and name not in assigned[hunk.path]
                found[name] += [hunk] * (is_new and (hunk.inside != "function" or hunk.name.endswith(".__init__")))
        return found


def _all(pattern: str, texts: Iterable[str]) -> Iterator[str]:
    return (name for text in texts for name in re.findall(pattern, text))
