"""A result for a tired maintainer: the answer first, then the evidence, then the next command."""

import re
from textwrap import indent

from repro.journal.result import Result
from repro.reports.rows import hunks_of, rows_of

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render(result: Result, body: str = "") -> str:
    """`body` is a command's own part, such as a grid, and follows the headline."""
    rows = rows_of(result)
    width = max([len(row.label) + 3 for row in rows] + [10])
    table = "\n".join(f"  {row.label:<{width}}{indent(row.text, ' ' * (width + 2)).lstrip()}" for row in rows)
    hunks = [indent(f"{hunk.file}\n{hunk.text.rstrip()}", "    ") for hunk in hunks_of(result)]
    steps = "\n".join(f"{step.label}:  {step.command}" for step in result.next_steps)
    blocks = (result.headline, body, table, *hunks, indent(result.output, "    | ", lambda _: True), steps)
    return inert("\n\n".join(filter(None, blocks)))


def inert(text: str) -> str:
    """Without the characters by which a trial's output could command the terminal."""
    return _CONTROL.sub("", text)
