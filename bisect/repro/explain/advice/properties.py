"""An attribute of the failing line that was a property and is a method now, or the other way round."""

import ast
import re
from dataclasses import dataclass

from repro.explain.advice.definitions import Definition, Function, defined_anywhere, defined_in
from repro.explain.code.trees import Tree
from repro.verdict.failure import Failure

_MISUSED = re.compile(r"'method'|bound method|'function' object|object is not callable")
_MOST_NAMES = 8


@dataclass(frozen=True)
class Recast:
    name: str
    """With its class."""
    is_method: bool
    """On the bad side."""


def recast(good: Tree, bad: Tree, failure: Failure) -> Recast | None:
    frames = failure.place or failure.frames
    if not frames or not _MISUSED.search(failure.message):
        return None
    changed = [path for path in bad.modules() if good.differs(bad, path)]
    for name, call in list(dict.fromkeys(re.findall(r"\.([A-Za-z_]\w*)(\(?)", frames[-1].code)))[:_MOST_NAMES]:
        for now in (each for each in defined_anywhere(bad, name, changed) if each.owner):
            was = next((each for each in defined_in(good, now.path, name) if each.owner == now.owner), None)
            if was and _is_method(was) == bool(call) != _is_method(now):
                return Recast(now.label, not call)
    return None


def _is_method(definition: Definition) -> bool:
    is_read = any(re.search(r"property|\.[sg]etter|\.deleter", ast.unparse(e), re.I) for e in definition.decorators)
    return isinstance(definition.header, Function) and not is_read
