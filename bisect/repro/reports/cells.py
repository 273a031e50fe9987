"""Lays out a matrix's cells as a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from repro.journal.result import Cell


@dataclass(frozen=True, slots=True)
class Grid:
    """One scenario's cells, laid out for a page."""

    scenario: str
    row_keys: tuple[str, ...]
    column_key: str
    columns: tuple[str, ...]
    rows: tuple[tuple[tuple[str, ...], tuple[Cell | None, ...]], ...]
    """Each row's values, and its cells. None stands for a combination that was left out."""
    skips: tuple[str, ...]
    """Why cells were skipped. They are numbered from 1, as the groups of failures are."""

    def number(self, cell: Cell) -> int | None:
        return self.skips.index(cell.reason) + 1 if cell.status == "skipped" else cell.group


def grids_of(cells: Sequence[Cell]) -> list[Grid]:
    names = dict.fromkeys(cell.scenario for cell in cells)
    return [_grid(name, [cell for cell in cells if cell.scenario == name]) for name in names]


def values_by_key(cells: Sequence[Cell], absent: str) -> dict[str, tuple[str, ...]]:
    """Keys and values in the order in which they first come."""
    keys = dict.fromkeys(key for cell in cells for key in cell.values)
    return {key: tuple(dict.fromkeys(cell.values.get(key, absent) for cell in cells)) for key in keys}


def skip_reasons(cells: Sequence[Cell]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(cell.reason for cell in cells if cell.status == "skipped"))


def _grid(scenario: str, cells: Sequence[Cell]) -> Grid:
    values = values_by_key(cells, "")
    # A page grows downwards more gracefully than sideways, so the key with the fewest values heads the columns.
    varied = [key for key in values if len(values[key]) > 1]
    across = min(reversed(varied), key=lambda key: len(values[key])) if len(varied) > 1 else ""
    row_keys = tuple(key for key in values if key != across)
    columns = values[across] if across else ("",)
    placed = {
        (tuple(cell.values.get(key, "") for key in row_keys), cell.values.get(across, "")): cell for cell in cells
    }
    heads = dict.fromkeys(head for head, _ in placed)
    rows = tuple((head, tuple(placed.get((head, column)) for column in columns)) for head in heads)
    return Grid(scenario, row_keys, across, columns, rows, skip_reasons(cells))
