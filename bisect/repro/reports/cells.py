"""Lays out a matrix's cells as a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from repro.journal.result import Cell


@dataclass(frozen=True)
class Grid:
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


def _grid(scenario: str, cells: Sequence[Cell]) -> Grid:
    keys = list(dict.fromkeys(key for cell in cells for key in cell.values))
    values = {key: tuple(dict.fromkeys(cell.values.get(key, "") for cell in cells)) for key in keys}
    # A page grows downwards more gracefully than sideways, so the key with the fewest values heads the columns.
    varied = [key for key in keys if len(values[key]) > 1]
    across = min(reversed(varied), key=lambda key: len(values[key])) if len(varied) > 1 else ""
    row_keys = tuple(key for key in keys if key != across)
    columns = values[across] if across else ("",)
    placed = {
        (tuple(cell.values.get(key, "") for key in row_keys), cell.values.get(across, "")): cell for cell in cells
    }
    heads = dict.fromkeys(head for head, _ in placed)
    rows = tuple((head, tuple(placed.get((head, column)) for column in columns)) for head in heads)
    skips = dict.fromkeys(cell.reason for cell in cells if cell.status == "skipped")
    return Grid(scenario, row_keys, across, columns, rows, tuple(skips))
