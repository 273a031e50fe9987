"""A session goes on after an error, and so does the author of a notebook. Only one error is left to end the trial."""

import ast
import re
from collections.abc import Sequence
from typing import TypeVar

from repro.scenario.scripts.code import parsed

T = TypeVar("T")
_SLIP = re.compile(r"^\s*(?:(?:Name|Syntax|Indentation|Usage)Error: |KeyboardInterrupt)", re.M)


def pasted_for(raising: Sequence[tuple[T, str]], last: T) -> T | None:
    """Of the inputs with what they raised, the last that is no slip of the hand. The very last input has none."""
    real = [each for each, said in raising if not _SLIP.search(said)]
    return real[-1] if real else next((each for each, _ in raising if each is last), None)


def forgiven(lines: list[str]) -> list[str]:
    """On the same lines. What does not parse did nothing, and an expression that does not raise shows its value."""
    text = "\n".join(lines)
    if (tree := parsed(text)) is None:
        return [""] * len(lines)
    mode = "single" if [type(each) for each in tree.body] == [ast.Expr] else "exec"
    running = f"exec(compile({text.strip() if mode == 'single' else text!r}, '<input>', {mode!r}))"
    return [f"with __import__('contextlib').suppress(Exception): {running}", *[""] * (len(lines) - 1)]
