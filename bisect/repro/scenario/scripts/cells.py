"""The code of a notebook: its code cells in order, each under a comment with its number."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from repro.errors import BadInput
from repro.scenario.scripts.code import Code, Shown, parsed
from repro.scenario.scripts.magics import Magics
from repro.scenario.scripts.transcripts import PROMPT, from_transcript
from repro.scenario.text import with_plain_lines

_FUTURE = re.compile(r"from __future__ import [\w, ]+$")
_SKIPPED = {"skip-execution", "raises-exception"}


def from_notebook(text: str, name: str) -> Code:
    magics, lines, shown = Magics(), [""], []
    try:
        notebook = json.loads(text, strict=False)
        _check_language(notebook.get("metadata") or {}, name)
        for number, source, output in _cells(notebook):
            own = _code_of(source, magics)
            shown += [Shown(len(lines) + 2, source, output)] * bool(output)
            lines += [f"# cell {number}", *own]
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
    return magics.cell(textwrap.dedent(source).split("\n"))


def _check_language(metadata: dict[str, Any], name: str) -> None:
    named = (metadata.get("kernelspec") or {}).get("language") or (metadata.get("language_info") or {}).get("name")
    if named and "python" not in str(named).lower():
        raise BadInput(f"{name} is a notebook in {str(named)[:40]}.", "Give one in Python.")


def _cells(notebook: dict[str, Any]) -> Iterator[tuple[int, str, str]]:
    """Up to format 3 the cells are in worksheets, and their code is called `input`."""
    sheets = [notebook] if "cells" in notebook else notebook["worksheets"]
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
        source = _joined(cell.get("source") or cell.get("input") or "")
        is_skipped = not _SKIPPED.isdisjoint((cell.get("metadata") or {}).get("tags") or ())
        if cell["cell_type"] == "code" and source.strip() and not is_skipped:
            yield number, source.rstrip(), "\n".join(filter(None, map(_said, cell.get("outputs") or ())))


def _said(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    said = output.get("text") or (output.get("data") or {}).get("text/plain") or ""
    return "" if output.get("name") == "stderr" else _joined(said).rstrip("\n")


def _joined(source: str | list[str]) -> str:
    return with_plain_lines("".join(source)).encode(errors="replace").decode()
