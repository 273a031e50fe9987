"""What a definition says of its own deprecation. A name that is only imported never gets to give its warning."""

import ast
import re
from collections.abc import Iterator

from repro.explain.advice.definitions import Definition, Function, member

_LONGEST = 300
_ANNOUNCES = re.compile(r"deprecat|be removed|FutureWarning", re.I)
_OF_ARGUMENTS = re.compile("arg|param|keyword|option", re.I)
_DIRECTIVE = re.compile(r"^( *)\.\. deprecated::.*\n((?:\n*\1 +\S.*\n?)+)", re.M)


def notice_of(definition: Definition) -> str:
    """The text of its decorator, of the warning that it always gives, or of its docstring's directive."""
    texts = (text for call in _calls(definition) if _ANNOUNCES.search(ast.unparse(call)) for text in _sentences(call))
    notice = " ".join((next(texts, "") or _in_the_docstring(definition)).split())
    return notice if len(notice) <= _LONGEST else f"{notice[:_LONGEST].rpartition(' ')[0]} ..."


def _calls(definition: Definition) -> Iterator[ast.Call]:
    """A warning under a condition is about some use of it, and not about the whole."""
    decorators = (each for each in definition.decorators if isinstance(each, ast.Call))
    yield from (each for each in decorators if not _OF_ARGUMENTS.search(ast.unparse(each.func)))
    start = member(definition, "__init__", 0) if isinstance(definition.header, ast.ClassDef) else definition
    for step in start.node.body if start and isinstance(start.node, Function) else ():
        if isinstance(step, ast.Expr) and isinstance(step.value, ast.Call):
            yield step.value


def _sentences(call: ast.Call) -> Iterator[str]:
    for value in (*call.args, *(each.value for each in call.keywords)):
        if isinstance(value, ast.Constant) and isinstance(value.value, str) and " " in value.value.strip():
            yield value.value


def _in_the_docstring(definition: Definition) -> str:
    node = definition.node
    found = _DIRECTIVE.search(ast.get_docstring(node) or "") if isinstance(node, Function | ast.ClassDef) else None
    return found[2] if found and not found[1] else ""
