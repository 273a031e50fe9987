"""A matrix as a grid of text."""

from collections.abc import Sequence
from dataclasses import replace

from repro.journal.result import Cell, Evidence, Result
from repro.reports import terminal
from repro.reports.cells import skip_reasons, values_by_key

_MOST_COLUMNS = 8


def render(result: Result) -> str:
    reasons = {reason: number for number, reason in enumerate(skip_reasons(result.cells), 1)}
    skips = tuple(Evidence(f"skip {number}", reason) for reason, number in reasons.items())
    return terminal.render(
        replace(result, failure=None, evidence=(*result.evidence, *skips)), _aligned(_table(result.cells, reasons))
    )


def _table(cells: Sequence[Cell], reasons: dict[str, int]) -> list[list[str]]:
    values = values_by_key(cells, "-")
    keys = list(values)
    across = next((key for key in reversed(keys[1:]) if len(values[key]) <= _MOST_COLUMNS), None)
    down = [key for key in keys if key != across]
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for cell in cells:
        mark = {"passed": "pass", "failed": f"FAIL {cell.group}", "skipped": f"skip {reasons.get(cell.reason)}"}
        line = lines.setdefault(tuple(cell.values.get(key, "-") for key in down), {})
        line[cell.values.get(across or "", "-")] = mark[cell.status]
    columns = values[across] if across else ("-",)
    table = [[*down, *(f"{across}={value}" if across else "" for value in columns)]]
    return table + [[*labels, *(line.get(value, "-") for value in columns)] for labels, line in lines.items()]


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = ("  " + "   ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)) for row in table)
    return "\n".join(row.rstrip() for row in rows if row.strip())
