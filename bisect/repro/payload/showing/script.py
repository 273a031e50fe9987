"""Runs code as a prompt would: the value of each bare expression is shown. Its lines keep their numbers."""

import ast
import builtins
import linecache
import os
import sys
import tokenize
import traceback
import types
import zlib
from typing import Any, Dict, List, Optional

from . import chance, recorder
from .printing import Printing, text_of, through

GOES_ON = "# Its author went on after this error."
"""A line of converted code. Where output is compared, the statement above it raises only once the rest has run."""
_TOP_LEVEL_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
_COROUTINE = 0x80


def main(arguments: List[str]) -> None:
    """The arguments are the file that holds the code, or an empty word if the script is Python, and then its own."""
    code = None
    if arguments[0]:
        with open(arguments[0], encoding="utf-8") as file:
            code = file.read()
    run(arguments[1:], code)


def run(argv: List[str], code: Optional[str]) -> None:
    """`code` stands for the script where that is a notebook or a transcript."""
    path, module, is_converted = os.path.abspath(argv[0]), types.ModuleType("__main__"), code is not None
    if code is None:
        with tokenize.open(path) as file:
            code = file.read()
        module.__file__ = path
    else:
        linecache.cache[path] = (len(code), None, [line + "\n" for line in code.split("\n")], path)
    _kept.append(sys.modules["__main__"])
    sys.modules["__main__"], sys.argv[:] = module, argv
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    sys.excepthook = _print_error if sys.excepthook is sys.__excepthook__ else sys.excepthook
    flags, lines = _TOP_LEVEL_AWAIT if is_converted else 0, code.split("\n")
    tree: Any = compile(code, path, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
    recording = recorder.start()
    if recording:
        starts = (node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt))
        digest = "{:x}".format(zlib.crc32(code.encode("utf-8", "replace")))
        recording.follow(path, digest, {line: lines[line - 1].strip()[:300] for line in starts})
        Printing().visit(tree)
        _seed_after_imports(tree)
    _Showing(lines).visit(tree)
    if recording and is_converted and GOES_ON in lines:
        _put_off_the_error(tree, lines.index(GOES_ON))
    vars(builtins).update(_hooks(recording, vars(module), is_converted))
    compiled = compile(ast.fix_missing_locations(tree), path, "exec", flags, dont_inherit=True)
    try:
        running = eval(compiled, vars(module))
        if compiled.co_flags & _COROUTINE:
            __import__("asyncio").run(running)
    except Exception:
        if not _put_off:
            raise
    if _put_off:
        raise _put_off[0]


_kept: List[types.ModuleType] = []
_put_off: List[Any] = []


def _put_off_the_error(tree: Any, line: int) -> None:
    """Of the last statement that begins by that line."""
    for nth in [nth for nth, statement in enumerate(tree.body) if statement.lineno <= line][-1:]:
        guard: Any = ast.parse("try: pass\nexcept Exception: _repro_put_off()").body[0]
        for node in ast.walk(guard):
            ast.copy_location(node, tree.body[nth])
        guard.body, tree.body[nth] = [tree.body[nth]], guard


def _print_error(kind: Any, error: Any, frames: Any) -> None:
    """The interpreter would quote the file, and not the code that stands for it."""
    while frames is not None and os.path.dirname(frames.tb_frame.f_code.co_filename).startswith(_PAYLOAD):
        frames = frames.tb_next
    traceback.print_exception(kind, error, frames)


_PAYLOAD = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _hooks(recording: Optional[recorder.Recorder], names: Dict[str, Any], is_prompt: bool) -> Dict[str, Any]:
    def show(value: Any, is_call: bool = False) -> None:
        if value is None:
            return
        if recording:
            recording.see(value, is_call and _is_echo(value, names))
        try:
            text = repr(value)
        except Exception as error:
            if is_prompt:
                raise
            text = "<repr raises {}>".format(type(error).__name__)
        vars(builtins).update({"_": value} if is_prompt else {})
        sys.stdout.write(text + "\n")
        if recording:
            recording.printed(None)

    hooks: Dict[str, Any] = {"show": show, "show_result": lambda value: show(value, True)}
    hooks.update(seed=lambda _: chance.seed_all())
    if recording:
        hooks.update(see=recording.see, see_formatted=recording.see_formatted, printed=recording.printed)
        hooks.update(put_off=lambda: _put_off.append(sys.exc_info()[1]))
    return {"_repro_" + name: hook for name, hook in hooks.items()}


def _is_echo(value: Any, names: Dict[str, Any]) -> bool:
    """Whether a call gave back what the script had already, or the parts of a plot."""
    first = value[0] if type(value) in (list, tuple) and value else value
    is_drawn = str(type(first).__module__).startswith(("matplotlib.", "seaborn."))
    return is_drawn or any(value is each for each in list(names.values()))


def _seed_after_imports(tree: Any) -> None:
    """What an import draws must not move the numbers that the script gets."""
    last = None
    for nth, statement in enumerate(tree.body):
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            last = nth
        elif not (isinstance(statement, ast.Pass) or (isinstance(statement, ast.Expr) and text_of(statement.value))):
            break
    if last is not None:
        nothing = ast.copy_location(ast.Tuple(elts=[], ctx=ast.Load()), tree.body[last])
        tree.body.insert(last + 1, ast.copy_location(ast.Expr(through("seed", nothing)), tree.body[last]))


class _Showing(ast.NodeTransformer):
    """At a prompt, that includes the expressions inside a loop, but not those inside a function or a class."""

    def __init__(self, lines: List[str]) -> None:
        self.lines = lines

    def visit(self, node: Any) -> Any:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)):
            return node
        if not isinstance(node, ast.Expr):
            return self.generic_visit(node)
        line, end = getattr(node, "end_lineno", None) or node.lineno, getattr(node, "end_col_offset", None) or 0
        is_silenced = self.lines[line - 1].encode("utf-8", "replace")[end:].partition(b"#")[0].strip().endswith(b";")
        if text_of(node.value) is None and not is_silenced:
            node.value = through("show_result" if isinstance(node.value, ast.Call) else "show", node.value)
        return node
