"""Lists a folder's files with what the file system says of each, and hashes those that have to be read."""

import base64
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LARGE = 4 << 20
"""Reading torch's libraries takes seconds, so a layer's files above this size go by their size and time."""
FOLDER = "folder"
_MOST_REMEMBERED = 200_000
_hashes: dict[tuple[int, int, int, int], tuple[int, str]] = {}


class Look(NamedTuple):
    """Any write changes `changed`, which no program can set back. So does a new hard link, or a restored backup."""

    mode: int
    size: int
    modified: int
    changed: int

    @classmethod
    def parse(cls, text: str) -> "Look":
        return cls(*map(int, text.split()))


def looks_in(folder: Path) -> dict[str, str]:
    """Each path's `Look` as text, which is the quickest to store and to compare."""
    start, found = len(str(folder)) + 1, {}
    for entry in entries_in(folder):
        if entry.is_dir(follow_symlinks=False):
            found[entry.path[start:]] = FOLDER
        elif look := look_of(entry):
            found[entry.path[start:]] = look
    return found


def look_of(entry: os.DirEntry[str]) -> str | None:
    try:
        facts = entry.stat(follow_symlinks=False)
    except OSError:
        return None
    return f"{facts.st_mode} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def entries_in(folder: Path) -> Iterator[os.DirEntry[str]]:
    """At any depth, without following links. Hidden names at the top are marks that repro and uv leave."""
    waiting = [top := str(folder)]
    while waiting:
        try:
            with os.scandir(inside := waiting.pop()) as listing:
                entries = [entry for entry in listing if inside != top or entry.name[0] != "."]
        except OSError:
            continue  # What it holds then counts as missing.
        waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        yield from entries


def is_bytecode(path: str) -> bool:
    """It comes and goes after a folder is made."""
    return "/__pycache__/" in f"/{path}/"


def hash_of(path: str, *, just_linked: bool = False) -> str | None:
    """SHA-256 as a wheel's RECORD spells it, or a link's target. `just_linked` explains a new time of change."""
    try:
        facts = os.lstat(path)
        if not stat.S_ISREG(facts.st_mode):
            return f"-> {os.readlink(path)}"
        key = facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns
        changed, known = _hashes.get(key, (0, ""))
        if known and (changed == facts.st_ctime_ns or (just_linked and facts.st_nlink > 1)):
            return known
        hasher = hashlib.sha256()
        with open(path, "rb", buffering=0) as file:
            while block := file.read(min(facts.st_size + 1, LARGE)):
                hasher.update(block)
    except OSError:
        return None
    if len(_hashes) > _MOST_REMEMBERED:
        _hashes.clear()
    known = base64.urlsafe_b64encode(hasher.digest()).rstrip(b"=").decode()
    _hashes[key] = facts.st_ctime_ns, known
    return known
