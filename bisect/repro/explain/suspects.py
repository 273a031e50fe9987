"""Ranks the packages that a failure points to: by its message, by its traceback, and by the user's imports."""

import ast
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from repro.scenario.names import ONCE_STANDARD
from repro.verdict.fingerprint import Failure
from repro.verdict.places import is_standard, is_users
from repro.verdict.tracebacks import Frame

PYTHON = "python"
_QUOTED_MODULE = re.compile(r"""(?:[Mm]odule(?: named)?|from) ['"`]([A-Za-z_][\w.]*)['"`]|`([A-Za-z_]\w*\.[\w.]+)""")
_DOTTED = re.compile(r"(?<![\w./-])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_INSTALLED = re.compile(r"(?:site|dist)-packages/([\w/]+)")


def suspects(
    failures: Sequence[Failure], sources: Iterable[str], providers: Callable[[str], Iterable[str]]
) -> list[str]:
    """The likeliest first. `sources` are the user's files, and `providers` gives a dotted module's packages."""
    every = [each for failure in failures for each in (failure, *failure.clues)]
    named = [one or other for each in every for text in each.texts for one, other in _QUOTED_MODULE.findall(text)]
    frames = [frame for each in every for frame in _below_the_users(each.frames)]
    passed = [found[1].replace("/", ".") for frame in frames if (found := _INSTALLED.search(frame.file))]
    imported = [module for source in sources for module in _imports(source, [frame.code for frame in frames])]
    ranked = [name for module in named for name in providers(module) or [PYTHON] * _is_pythons(module)]
    dotted = [module for each in every for text in each.texts for module in _DOTTED.findall(text[:2000])]
    ranked += [name for module in (*passed, *dotted, *imported) for name in providers(module)]
    ends_in_python = any(each.frames and is_standard(each.frames[-1]) for each in every)
    is_syntax = any(each.type == "SyntaxError" for each in every)
    return list(dict.fromkeys([*ranked, *[PYTHON] * (ends_in_python or is_syntax)]))


def users_files(failures: Sequence[Failure]) -> list[str]:
    """Those on the stack, innermost first."""
    frames = (frame for each in failures for frame in reversed(each.frames))
    return list(dict.fromkeys(frame.file for frame in frames if is_users(frame)))


def _is_pythons(module: str) -> bool:
    return module.partition(".")[0] in (*sys.stdlib_module_names, *ONCE_STANDARD)


def _below_the_users(frames: Sequence[Frame]) -> list[Frame]:
    """Innermost first, and without what called the user's code, such as a test runner."""
    first = next((depth for depth, frame in enumerate(frames) if is_users(frame)), 0)
    return list(reversed(frames[first:]))


def _imports(source: str, failing: Sequence[str]) -> list[str]:
    """Those that the failing lines use come first."""
    words = set(re.findall(r"\w+", " ".join(failing)))
    return [module for module, _ in sorted(_bound(source), key=lambda pair: pair[1] not in words)]


def _bound(source: str) -> Iterator[tuple[str, str]]:
    """Each module that is imported, with a name that this binds."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from ((each.name, each.asname or each.name.partition(".")[0]) for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield from ((f"{node.module}.{each.name}", each.asname or each.name) for each in node.names)
