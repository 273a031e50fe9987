"""The code of a notebook: its code cells in order, each under a comment with its number."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from repro.errors import BadInput
from repro.payload.showing.script import GOES_ON
from repro.scenario.scripts.code import Code, Shown, parsed
from repro.scenario.scripts.errors import forgiven, pasted_for
from repro.scenario.scripts.magics import Magics, as_typed
from repro.scenario.scripts.transcripts import PROMPT, from_transcript
from repro.scenario.text import with_plain_lines

_FUTURE = re.compile(r"from __future__ import [\w, ]+$")


class _Cell(NamedTuple):
    number: int
    source: str
    output: str
    error: str
    """What it raised for its author."""
    may_raise: bool
    was_run: bool


def from_notebook(text: str, name: str) -> Code:
    magics, lines, shown = Magics(), [""], []
    try:
        notebook = json.loads(text, strict=False)
        _check_language(notebook.get("metadata") or {}, name)
        cells = list(_cells(notebook))
        raising = [(cell, cell.error) for cell in cells if cell.error and not cell.may_raise]
        point = pasted_for(raising, cells[-1]) if cells else None
        for cell in cells:
            own = _code_of(cell.source, magics)
            is_forgiven = cell.may_raise or (cell.error and cell is not point)
            shown += [Shown(len(lines) + 2, cell.source, cell.output)] * bool(cell.output)
            lines += [f"# cell {cell.number}", *(forgiven(own) if is_forgiven else _by_itself(own, cell.number))]
            lines += [GOES_ON] * (cell is point and any(each.was_run for each in cells if each.number > cell.number))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        why = (
            f"line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else "its cells are damaged"
        )
        raise BadInput(
            f"{name} cannot be read as a notebook: {why}.", "Open it in Jupyter and save it again."
        ) from None
    if len(lines) == 1:
        raise BadInput(f"{name} has no code cell.", "Check that it is the right notebook.")
    # Each cell is compiled by itself, so such an import may stand anywhere.
    futures = list(filter(_FUTURE.match, lines))
    code = "\n".join(["; ".join(futures), *("" if line in futures else line for line in lines[1:]), ""])
    return Code(code, "notebook", tuple(magics.requirements), None, tuple(shown), tuple(magics.left_out))


def _code_of(source: str, magics: Magics) -> list[str]:
    if PROMPT.match(source.lstrip("\n")) and parsed(source) is None:
        return from_transcript(source).text.split("\n")
    return magics.cell(as_typed(textwrap.dedent(source)).split("\n"))


def _by_itself(lines: list[str], number: int) -> list[str]:
    """A cell that does not parse must not stop those before it. The trial's Python may be newer, and judges it."""
    if parsed(text := "\n".join(lines)):
        return lines
    return [f"exec(compile({text!r}, '<cell {number}>', 'exec'))", *[""] * (len(lines) - 1)]


def _check_language(metadata: dict[str, Any], name: str) -> None:
    named = (metadata.get("kernelspec") or {}).get("language") or (metadata.get("language_info") or {}).get("name")
    if named and "python" not in str(named).lower():
        raise BadInput(f"{name} is a notebook in {str(named)[:40]}.", "Give one in Python.")


def _cells(notebook: dict[str, Any]) -> Iterator[_Cell]:
    """Up to format 3 the cells are in worksheets, and their code is called `input`."""
    sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
        source = _joined(cell.get("source") or cell.get("input") or "")
        tags, outputs = (cell.get("metadata") or {}).get("tags") or (), cell.get("outputs") or ()
        if cell["cell_type"] == "code" and source.strip() and "skip-execution" not in tags:
            said = "\n".join(filter(None, map(_said, outputs)))
            error = next((_said(output) for output in outputs if "ename" in output), "")
            was_run = bool(outputs or cell.get("execution_count"))
            yield _Cell(number, source.rstrip(), said, error, "raises-exception" in tags, was_run)


def _said(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    said = output.get("text") or (output.get("data") or {}).get("text/plain") or ""
    return "" if output.get("name") == "stderr" else _joined(said).rstrip("\n")


def _joined(source: str | list[str]) -> str:
    return with_plain_lines("".join(source)).encode(errors="replace").decode()
