"""Lists a folder's files with what the file system says of each, and hashes those that have to be read."""

import base64
import errno
import hashlib
import os
import stat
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
    """Each path's `Look` as text, which is the quickest to store and to compare. No link is followed."""
    found: dict[str, str] = {}
    waiting = [""]
    while waiting:
        listed = looks_at(folder, waiting.pop())
        waiting += [f"{path}/" for path, look in listed.items() if look is FOLDER]
        found |= listed
    return found


def looks_at(folder: Path, inside: str) -> dict[str, str]:
    """One level, whose path is empty or ends in a slash. Hidden names at the top are marks that repro and uv leave."""
    found = {}
    try:
        # By descriptor, so that the kernel does not walk the whole path again for each file.
        opened = os.open(f"{folder}/{inside}".rstrip("/"), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        return {}  # What it held then counts as missing.
    try:
        for entry in os.scandir(opened):
            if inside or entry.name[0] != ".":
                found[inside + entry.name] = FOLDER if entry.is_dir(follow_symlinks=False) else _look_of(entry)
    finally:
        os.close(opened)
    return found


def _look_of(entry: os.DirEntry[str]) -> str:
    try:
        facts = entry.stat(follow_symlinks=False)
    except OSError:
        return "0 0 0 0"
    return f"{facts.st_mode} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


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
