"""The declared matrix of images. Each row is a Python, some packages and a device, and has a lock file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from repro import shipped
from repro.envs.lock import Lock
from repro.errors import BadInput, nearest_choice
from repro.runners.docker.rows.locks import RowLock, parse_row_lock
from repro.scenario.text import read_text
from repro.scenario.values import PythonVersion, RequirementText, Section, choice, one_or_many
from repro.scenario.yaml_tree import parse_tree

Device = Literal["cpu", "cuda"]
_OWN_MATRIX = Path("images/matrix.yaml")
_LIMIT_MB = 1
_LOCK_LIMIT_MB = 16


class _Entry(Section):
    python: PythonVersion
    packages: Annotated[tuple[RequirementText, ...], one_or_many]
    devices: Annotated[tuple[Annotated[Device, choice()], ...], one_or_many] = ("cpu",)


class _Matrix(Section):
    machine: Literal["x86_64", "aarch64"] = "x86_64"
    rows: dict[str, _Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Row:
    name: str
    """Such as gpt2_gloo-cpu."""
    python: str
    device: Device
    packages: tuple[str, ...]
    machine: str
    lock_file: Path

    def stored(self) -> RowLock | None:
        if not self.lock_file.exists():
            return None
        return parse_row_lock(read_text(self.lock_file, _LOCK_LIMIT_MB), str(self.lock_file))

    def is_locked_by(self, stored: RowLock) -> bool:
        """False once the row has been edited."""
        target = stored.lock.target
        fits = f"{target.python}.".startswith(f"{self.python}.") and target.platform.startswith(f"{self.machine}-")
        return fits and stored.declared == self.packages

    def lock(self) -> Lock:
        stored = self.stored()
        if stored is None or not self.is_locked_by(stored):
            state = "has changed since it was locked" if stored else "has no lock"
            raise BadInput(f"The row {self.name} {state}.", f"Run `repro images lock {self.name}`.")
        return stored.lock

    def unpinned(self) -> list[str]:
        """What a later `repro images lock` could still fix, in words."""
        stored = self.stored()
        if stored is None or not self.is_locked_by(stored):
            return ["packages"]
        torch = stored.lock.get("torch")
        missing = {
            "base digest": "@" not in (stored.lock.base or ""),
            "CPU build": self.device == "cpu" and torch is not None and not torch.index and self.machine == "x86_64",
            "hashes": not all(pin.hashes for pin in stored.lock.pins),
        }
        return [what for what, is_missing in missing.items() if is_missing]


def load_rows(path: Path | None = None) -> list[Row]:
    """By default those of ./images/matrix.yaml, and failing that the shipped ones."""
    path = path or (_OWN_MATRIX if _OWN_MATRIX.is_file() else shipped.folder("images") / "matrix.yaml")
    return parse_rows(read_text(path, _LIMIT_MB), path)


def parse_rows(text: str, path: Path) -> list[Row]:
    tree = parse_tree(text, str(path))
    try:
        matrix = _Matrix.model_validate(tree.data)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))[:120] or "the file"
        problem = (
            "it is not a key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        )
        raise BadInput(
            f"{path}:{tree.line_of(tuple(first['loc']))}: {key}: {problem[:200].rstrip('.')}.",
            "Under `rows:`, each name has `python`, `packages` and, if you like, `devices`.",
        ) from None
    for name in matrix.rows:
        if not re.fullmatch(r"\w[\w.-]{0,79}", name, re.A):
            raise BadInput(
                f"{path}:{tree.line_of(('rows', name))}: {name[:80]!r} cannot name a row.",
                "Use letters, digits, dots, dashes and underscores.",
            )
    locks = path.absolute().parent / "locks"
    return [
        Row(f"{name}-{device}", entry.python, device, entry.packages, matrix.machine, locks / f"{name}-{device}.txt")
        for name, entry in matrix.rows.items()
        for device in dict.fromkeys(entry.devices)
    ]


def rows_named(names: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """All of them if there are no names. A name without its device stands for each of its rows."""
    chosen = []
    for name in names:
        matching = [
            row for row in rows if name.strip().lower() in (row.name.lower(), row.name.lower().rpartition("-")[0])
        ]
        if not matching:
            raise BadInput(f"There is no row {name}.", nearest_choice(name, [row.name for row in rows]))
        chosen += matching
    return list(dict.fromkeys(chosen or rows))
