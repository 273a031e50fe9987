"""A script as plain Python, with what it says about its environment."""

import ast
import warnings
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Shown(NamedTuple):
    """What a transcript or a notebook shows after one input."""

    line: int
    code: str
    output: str


@dataclass(frozen=True)
class Code:
    text: str
    form: Literal["script", "transcript", "notebook"] = "script"
    requirements: tuple[str, ...] = ()
    python: str | None = None
    """The versions that it allows, such as `>=3.10`."""
    shown: tuple[Shown, ...] = ()
    left_out: tuple[str, ...] = ()
    """The lines that were not carried over, though they may matter."""


def parsed(text: str | bytes) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
