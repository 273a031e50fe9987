"""Compares installed files with the RECORD that came in their wheels.

uv links files from its own cache and never looks at them again, so an edit through any link to one is in every later
install.
"""

import csv
import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from repro.envs.damage.files import FOLDER, LARGE, Look, hash_of, is_bytecode, looks_in

_NEWEST = 100
_BY_THE_INSTALLER = ("/INSTALLER", "/REQUESTED", "/direct_url.json", "/uv_cache.json", "/uv_build.json")


@dataclass(frozen=True)
class Agreement:
    contradicted: tuple[str, ...]
    unclaimed: tuple[str, ...] = ()
    """Files for which no RECORD has a hash."""
    is_proven: bool = False


class _Claim(NamedTuple):
    hash: str
    size: str


def agreement(layer: Path, *, newest_only: bool = False) -> Agreement:
    """A file for which there is no hash is contradicted if it was written after the install had ended.

    An edited file is newer than those that were unpacked with it. So `newest_only` reads only the newest of each
    wheel, which saves seconds for torch, and misses only an edit that set the time back.
    """
    found = looks_in(layer)
    looks = {path: Look.parse(look) for path, look in found.items() if look != FOLDER and not is_bytecode(path)}
    installed, claimed, held = 0, set[str](), set[str]()
    for folder in layer.glob("*.dist-info"):
        try:
            installed, claims = max(installed, os.stat(folder / "RECORD").st_mtime_ns), _claims(folder)
        except (OSError, ValueError, csv.Error):
            return Agreement((f"{folder.name}/RECORD",))
        # Two wheels of one layer may hold the same path, and then one of them has to be right.
        claimed.update(claims)
        held.update(_holding(layer, looks, claims, _NEWEST if newest_only else len(claims)))
    unclaimed = [path for path in looks if path not in claimed and not path.endswith(".dist-info/RECORD")]
    wrong = (*sorted(claimed - held), *(path for path in unclaimed if looks[path].modified > installed))
    return Agreement(wrong, tuple(unclaimed), bool(claimed) and not wrong and not unclaimed)


def hashes_in(layer: Path) -> dict[str, str]:
    """What the files' hashes should be, where exactly one wheel says so."""
    found: dict[str, str] = {}
    for folder in layer.glob("*.dist-info"):
        try:
            found |= {path: "" if path in found else claim.hash for path, claim in _claims(folder).items()}
        except (OSError, ValueError, csv.Error):
            return {}
    return {path: known for path, known in found.items() if known}


def _claims(folder: Path) -> dict[str, _Claim]:
    claims = {}
    with open(folder / "RECORD", encoding="utf-8", newline="") as record:
        for path, hashed, size in filter(None, csv.reader(record)):
            if hashed.startswith("sha256=") and not path.startswith((".", "/")) and not is_bytecode(path):
                claims[posixpath.normpath(path)] = _Claim(hashed[len("sha256=") :].rstrip("="), size)
    return claims


def _holding(layer: Path, looks: Mapping[str, Look], claims: Mapping[str, _Claim], most_read: int) -> Iterator[str]:
    """The paths that are as claimed. A large file is read only if no newer one from the wheel is whole."""
    whole = unpacked = 0
    for path in sorted(claims.keys() & looks.keys(), key=lambda path: -looks[path].modified):
        size, claim = looks[path].size, claims[path]
        if whole >= most_read or (unpacked and size > LARGE):
            if claim.size in ("", str(size)):
                yield path
        elif hash_of(f"{layer}/{path}") == claim.hash:
            whole += 1
            unpacked += not path.startswith("bin/") and not path.endswith(_BY_THE_INSTALLER)
            yield path
