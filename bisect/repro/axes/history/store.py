"""Writes layers as hard links into a store of files, and shares bytecode between the layers that have the same file.

Python trusts bytecode whose source has the recorded time and size. A stored file's time is made from its hash, so
bytecode that is valid for a file was compiled from the same content.
"""

import os
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from repro.axes.history.mirror import Mirror
from repro.axes.history.tree import EXECUTABLE, Entry, blob_id
from repro.envs import cache

# Thirty bits of the hash from here give 1982 to 2016: zipfile refuses times before 1980, and make dislikes the future.
_EARLIEST = 400_000_000
_BYTECODE = re.compile(r"(.+)\.cpython-3(\d+)\.pyc")
_read: dict[str, int] = {}


def link_files(mirror: Mirror, files: Mapping[str, Entry], folder: Path) -> None:
    store = str(cache.area("blobs"))
    stored = {entry: f"{store}/{entry.blob}{'x' if entry.mode == EXECUTABLE else ''}" for entry in files.values()}
    for parent in sorted({path.rpartition("/")[0] for path in files}):
        _make_folder(f"{folder}/{parent}")
    missing: dict[str, list[tuple[Entry, str]]] = {}
    for path, entry in files.items():
        try:
            if _is_intact(stored[entry], entry):
                os.link(stored[entry], f"{folder}/{path}")
                continue
        except OSError:
            pass
        missing.setdefault(entry.blob, []).append((entry, f"{folder}/{path}"))
    for blob, content in mirror.blobs(missing):
        for entry, path in missing[blob]:
            with open(path, "xb") as file:
                file.write(content)
            os.chmod(path, _permissions(entry))
            os.utime(path, (_time_of(blob),) * 2)
            _replace_with_link(path, stored[entry])


def share_bytecode(donor: Path, layer: Path) -> None:
    """Gives `layer` the bytecode that `donor` has for files that are the same in both."""
    waiting = [""]
    while waiting:
        inside = waiting.pop()
        folder, target = f"{donor}{inside}", f"{layer}{inside}"
        compiled = _names(f"{folder}/__pycache__")
        for name in compiled and compiled - _names(f"{target}/__pycache__"):
            if parts := _BYTECODE.fullmatch(name):
                with suppress(OSError):
                    _share(folder, target, name, f"{parts[1]}.py", time_at=4 if parts[2] == "6" else 8)
        # Importing a module compiles the packages above it first, so nothing is compiled below one that is not.
        if compiled or not os.path.exists(f"{folder}/__init__.py"):
            waiting += [f"{inside}/{name}" for name in _names(folder) if "." not in name and name != "__pycache__"]


def _is_intact(stored: str, entry: Entry) -> bool:
    """Something may have written to it through one of its links. A run reads each file once, and then goes by time."""
    facts = os.stat(stored)
    if facts.st_mtime != _time_of(entry.blob) or facts.st_mode & 0o500 != _permissions(entry) & 0o500:
        return False
    if _read.get(stored) != facts.st_ino:
        with open(stored, "rb") as file:
            if blob_id(file.read(), entry.blob) != entry.blob:
                return False
        _read[stored] = facts.st_ino
    return True


def _permissions(entry: Entry) -> int:
    return 0o555 if entry.mode == EXECUTABLE else 0o444


def _share(folder: str, target: str, name: str, source: str, time_at: int) -> None:
    theirs, ours = os.stat(f"{folder}/{source}"), os.stat(f"{target}/{source}")
    if theirs.st_size != ours.st_size:
        return
    compiled, copy = f"{folder}/__pycache__/{name}", f"{target}/__pycache__/{name}"
    _make_folder(f"{target}/__pycache__")
    if os.path.samestat(theirs, ours):
        os.link(compiled, copy)
        return
    code = Path(compiled).read_bytes()
    checked_by_time = not any(code[4:time_at])
    is_fresh = checked_by_time and code[time_at : time_at + 8] == _stamp(theirs)
    if is_fresh and Path(folder, source).read_bytes() == Path(target, source).read_bytes():
        draft = Path(f"{copy}.{os.urandom(4).hex()}")
        try:
            draft.write_bytes(code[:time_at] + _stamp(ours) + code[time_at + 8 :])
            draft.replace(copy)
        finally:
            draft.unlink(missing_ok=True)


def _stamp(source: os.stat_result) -> bytes:
    return struct.pack("<II", int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)


def _time_of(blob: str) -> int:
    return _EARLIEST + (int(blob[:8], 16) >> 2)


def _replace_with_link(path: str, stored: str) -> None:
    """Where hard links do not work there is no store, and each layer has files of its own."""
    with suppress(OSError):
        try:
            os.link(path, stored)
        except FileExistsError:
            os.unlink(stored)
            os.link(path, stored)


def _make_folder(path: str) -> None:
    try:
        os.mkdir(path)
    except FileNotFoundError:
        os.makedirs(path)
    except FileExistsError:
        pass


def _names(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()
