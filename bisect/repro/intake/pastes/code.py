"""Facts about pasted Python, and small edits to it. Nothing is run."""

import ast
import re
import sys
import textwrap
import warnings
from collections.abc import Sequence
from functools import lru_cache

from repro.intake.lines import Line
from repro.intake.script import STRAIGHT, parse_as_typed, statement_end, undefined_in

# The trials' Python may be newer than this one.
_TYPE_PARAMETERS = re.compile(
    r"^(\s*(?:class|(?:async )?def) \w+)\[.*?\](?=[(:])|^(\s*)type (\w+)(?:\[.*?\])?(?= =)", re.M
)
# `total()  <-- wrong` parses, as a comparison. The other arrows are remarks only on a line that does not.
_POINTER = re.compile(r"(?<=\S)\s+(<-{2,}|<={2,}|\u2190)\s")
_ARROW = re.compile(r"(?<=[)\]])\s+(-+>|=+>|\u2192|//)\s")
_ABOUT_VERSIONS = re.compile(r"(?:print\()?[\w.]*\b(?:show_versions|show_config|show_runtime|version_info)\(\)\)?")


@lru_cache(maxsize=512)
def tree_of(text: str) -> ast.Module | None:
    """None unless the text is a whole module. An excerpt of a function, with its `return`, is not."""
    tree = parse_as_typed(text) or parse_as_typed(_TYPE_PARAMETERS.sub(r"\1\2\3", text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return tree if tree and compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True) else None
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def statements(text: str) -> list[ast.stmt]:
    tree = tree_of(text)
    return tree.body if tree else []


def does_something(statement: ast.stmt) -> bool:
    """Output and prose often parse: `True`, `Python: 3.8`, `torch==2.1`, `Output (truncated)`, `setup.py`."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    if not isinstance(statement, ast.Expr):
        return True
    if re.fullmatch(r"[A-Z][a-z]+\([a-z]+\)|[\w.]+\.(?:py|txt|toml|com|org)", ast.unparse(statement)):
        return False
    return any(isinstance(node, ast.Call | ast.Attribute | ast.Subscript) for node in ast.walk(statement))


def sifted(lines: Sequence[Line]) -> tuple[str, list[Line]]:
    """The statements among these lines, and the lines that are none."""
    text = textwrap.dedent("\n".join(_without_a_remark(line.raw.rstrip()) for line in lines))
    for whole in (text, text.translate(STRAIGHT), _first_line_aligned(text)):
        if tree_of(whole):
            # `Out: Date(2020)` is a valid annotation.
            labels = [node for node in statements(whole) if isinstance(node, ast.AnnAssign) and not node.value]
            return without(whole, *labels).strip("\n") + "\n", []
    rows, kept, left, at = list(zip(lines, text.split("\n"), strict=True)), [], [], 0
    while at < len(rows):
        end = statement_end(rows, at, 0) if rows[at][1].strip() and not rows[at][1].startswith("#") else at + 1
        statement = "\n".join(code for _, code in rows[at:end])
        if tree_of(statement) and all(map(does_something, statements(statement))):
            kept.append(statement)
            at = end
        else:
            left.append(rows[at][0])
            at += 1
    return "\n".join(kept).strip("\n") + "\n", left


def _without_a_remark(row: str) -> str:
    """What an arrow points out becomes a comment."""
    for pattern in (_POINTER, *[_ARROW] * (tree_of(row.strip()) is None and not row.endswith(":"))):
        arrow = pattern.search(row[:400]) if "#" not in row else None
        if arrow and statements(row[: arrow.start()].strip()):
            return f"{row[: arrow.start()]}  # {row[arrow.end() :]}"
    return row


def compact(text: str) -> str:
    """Without the blank lines between statements, which a session's output leaves."""
    inside = {number for node in statements(text) for number in range(node.lineno, (node.end_lineno or 0) + 1)}
    return "".join(f"{line}\n" for number, line in enumerate(text.split("\n"), 1) if line.strip() or number in inside)


def _first_line_aligned(text: str) -> str:
    """A selection that starts at the first word loses the indentation of that line alone."""
    first, _, rest = text.strip("\n").partition("\n")
    return f"{first.lstrip()}\n{textwrap.dedent(rest)}"


def free_names(text: str) -> tuple[str, ...]:
    """Those that it uses and never binds. Empty after `import *`, which may bind any."""
    tree = tree_of(text)
    return tuple(name for name in undefined_in(tree) if name not in ("display", "_")) if tree else ()


def bound_by(statement: ast.AST) -> set[str]:
    """The names that a top-level statement gives a value."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {statement.asname or statement.name.partition(".")[0]}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    return {name for child in ast.iter_child_nodes(statement) for name in bound_by(child)}


def bound_names(text: str) -> set[str]:
    return {name for statement in statements(text) for name in bound_by(statement)}


def read_by(statement: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def loose_values(text: str) -> list[str]:
    """The literals that stand as statements. They are output that was pasted below the code, or remarks."""
    found = []
    for node in (node.value for node in statements(text) if isinstance(node, ast.Expr)):
        if not any(isinstance(each, ast.Name) for each in ast.walk(node)):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            found += [ast.unparse(node), *([str(ast.literal_eval(node))] if is_text else [])]
    return found


def attributes_of(name: str, text: str) -> list[str]:
    """What the code asks of a name, as `array` in `np.array`."""
    nodes = (node for statement in statements(text) for node in ast.walk(statement))
    own = (node for node in nodes if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == name)
    return list(dict.fromkeys(node.attr for node in own))


def imported_modules(text: str) -> list[str]:
    """Those outside the standard library, in order."""
    found: list[str] = []
    for node in (node for statement in statements(text) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found += [f"{node.module}.{alias.name}".removesuffix(".*") for alias in node.names]
    return list(dict.fromkeys(name for name in found if name.partition(".")[0] not in sys.stdlib_module_names))


def imports_by_name(text: str) -> dict[str, str]:
    """Each name that an import binds, with a statement that binds it alone."""
    found: dict[str, str] = {}
    for node in statements(text):
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            lead = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            found |= {name: f"{lead}import {ast.unparse(alias)}" for alias in node.names for name in bound_by(alias)}
    return found


def with_import(text: str, statement: str) -> str:
    lines = text.split("\n")
    futures = [node.end_lineno or 0 for node in statements(text) if getattr(node, "module", "") == "__future__"]
    at = max(futures, default=0)
    return "\n".join([*lines[:at], statement, *lines[at:]])


def statement_at(text: str, line: int) -> ast.stmt | None:
    return next((node for node in statements(text) if _first_line(node) <= line <= (node.end_lineno or 0)), None)


def after(text: str, statement: ast.stmt) -> list[ast.stmt]:
    return [node for node in statements(text) if node.lineno > (statement.end_lineno or 0)]


def without(text: str, *dropped: ast.stmt) -> str:
    """They become comments, so that every other line keeps its number."""
    numbers = {number for node in dropped for number in range(_first_line(node), (node.end_lineno or 0) + 1)}
    return "\n".join(f"# {line}" if number in numbers else line for number, line in enumerate(text.split("\n"), 1))


def awaited(text: str) -> str:
    """With each statement that awaits, as a notebook's may, in a coroutine. They share one loop, as they do there."""
    rows, waiting = text.split("\n"), [node for node in statements(text) if _awaits(node)]
    for node in reversed(waiting):
        names = sorted(bound_by(node))
        body = f"return {ast.unparse(node)}" if isinstance(node, ast.Expr) else ast.unparse(node)
        body = "\n".join([*[f"global {', '.join(names)}"] * bool(names), body])
        step = f"async def _step():\n{textwrap.indent(body, '    ')}\n_loop.run_until_complete(_step())"
        rows[node.lineno - 1 : node.end_lineno] = [step]
    loop = "import asyncio\n_loop = asyncio.new_event_loop()\nasyncio.set_event_loop(_loop)"
    return with_import("\n".join(rows), loop) if waiting else text


def _awaits(node: ast.AST) -> bool:
    if isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) or getattr(node, "is_async", False):
        return True
    return not isinstance(node, ast.AsyncFunctionDef) and any(map(_awaits, ast.iter_child_nodes(node)))


def without_version_reports(text: str) -> str:
    """They differ at every point, and import whatever is installed."""
    return without(text, *(node for node in statements(text) if _ABOUT_VERSIONS.fullmatch(ast.unparse(node))))


def _first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
