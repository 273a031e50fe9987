"""Looks through what a trial changed in its environment: new bytecode is kept for later trials, and nothing else."""

import marshal
import os
import shutil
import struct
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from typing import Dict, Iterable, Iterator, List, Tuple

_HEADER_BYTES = 12 if sys.version_info < (3, 7) else 16


def keep_bytecode(uppers: Dict[str, str], installed: Iterable[str]) -> bool:
    """Says whether an installer was at work there."""
    changes = dict(_changes(uppers, [os.path.realpath(folder) for folder in installed]))
    for real, changed in changes.items():
        folder, name = os.path.split(real)
        if os.path.basename(folder) == "__pycache__" and name.endswith(".pyc"):
            source = os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")
            with suppress(OSError):
                if not {source, os.path.realpath(source)} & changes.keys() and _is_of(changed, source):
                    _put(changed, real)
    return any(".dist-info" in path and "/__pycache__" not in path for path in changes)


def _changes(uppers: Dict[str, str], folders: List[str]) -> Iterator[Tuple[str, str]]:
    """Each real path, with the file that stood in its place."""
    for covered, upper in uppers.items():
        for folder in folders:
            if (folder + "/").startswith(covered + "/") or covered.startswith(folder + "/"):
                for place, _, names in os.walk(upper + folder[len(covered) :]):
                    for name in names:
                        yield os.path.join(covered + place[len(upper) :], name), os.path.join(place, name)


def _is_of(compiled: str, source: str) -> bool:
    """Whether it is whole, and was made from the source as it really is."""
    if os.path.islink(compiled) or not os.path.isfile(compiled):
        return False
    with open(compiled, "rb") as file:
        data = file.read()
    facts = os.stat(source)
    stamp = struct.pack("<II", int(facts.st_mtime) & 0xFFFFFFFF, facts.st_size & 0xFFFFFFFF)
    if not data.startswith(MAGIC_NUMBER) or data[_HEADER_BYTES - len(stamp) : _HEADER_BYTES] != stamp:
        return False
    try:
        marshal.loads(data[_HEADER_BYTES:])
    except (EOFError, ValueError, TypeError):
        return False
    return True


def _put(compiled: str, place: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(place))
    try:
        os.rename(compiled, place)
    except OSError:
        draft = "{}.{}".format(place, os.getpid())
        try:
            shutil.copy(compiled, draft)
            os.rename(draft, place)
        finally:
            with suppress(OSError):
                os.unlink(draft)
