"""Compares installed files with the RECORD that came in their wheels.

uv links files from its own cache and never looks at them again, so an edit through any link to one is in every later
install.
"""

import csv
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from repro.envs.damage.files import FOLDER, LARGE, Look, hash_of, is_bytecode, looks_in


@dataclass(frozen=True)
class Agreement:
    contradicted: tuple[str, ...]
    is_proven: bool = False
    """Every file has a hash in a RECORD, and holds to it."""


@dataclass(frozen=True)
class _Claim:
    hash: str
    size: str
    unpacked: int
    """When its wheel's metadata was written, which comes last in a wheel."""


def agreement(layer: Path) -> Agreement:
    """A file for which there is no hash is contradicted if it was written after the install had ended."""
    claims: dict[str, list[_Claim]] = defaultdict(list)
    installed = 0
    for folder in layer.glob("*.dist-info"):
        try:
            installed = max(installed, os.stat(folder / "RECORD").st_mtime_ns)
            for path, claim in _claims(folder):
                claims[path].append(claim)
        except (OSError, ValueError, csv.Error):
            return Agreement((f"{folder.name}/RECORD",))
    found = looks_in(layer)
    looks = {path: Look.parse(look) for path, look in found.items() if look != FOLDER and not is_bytecode(path)}
    # Two wheels of one layer may hold the same path.
    wrong = [
        path
        for path, made in claims.items()
        if path not in looks or not any(_holds(f"{layer}/{path}", looks[path], claim) for claim in made)
    ]
    unclaimed = [path for path in looks if path not in claims and not path.endswith(".dist-info/RECORD")]
    wrong += [path for path in unclaimed if looks[path].modified > installed]
    return Agreement(tuple(wrong), bool(claims) and not wrong and not unclaimed)


def _claims(folder: Path) -> Iterator[tuple[str, _Claim]]:
    unpacked = os.stat(folder / "METADATA").st_mtime_ns
    with open(folder / "RECORD", encoding="utf-8", newline="") as record:
        for path, hashed, size in filter(None, csv.reader(record)):
            path = posixpath.normpath(path)
            if hashed.startswith("sha256=") and not path.startswith((".", "/")) and not is_bytecode(path):
                yield path, _Claim(hashed.removeprefix("sha256=").rstrip("="), size, unpacked)


def _holds(path: str, look: Look, claim: _Claim) -> bool:
    if look.size > LARGE and look.modified <= claim.unpacked:
        return claim.size in ("", str(look.size))
    return hash_of(path) == claim.hash
