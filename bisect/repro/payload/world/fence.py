"""Has the kernel keep a process, and all that it starts, from changing files outside some folders: Linux's Landlock."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from typing import Any, Iterable

from .kernel import O_PATH

# These calls have the same numbers on every architecture that has wheels.
_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_ASK_VERSION, _BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITE, _MOVE, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = 0x1FF0
_SIGNALS = 1 << 1
# The first version cannot allow a file to be moved to another folder.
_OLDEST, _KNOWS_TRUNCATE, _KNOWS_SIGNALS = 2, 3, 6


def _call(number: int, *arguments: Any) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    return int(ctypes.CDLL(None, use_errno=True).syscall(*words))


def version() -> int:
    """0 where there is no fence to be had."""
    found = _call(_CREATE, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    return found if found >= _OLDEST else 0


def put_up(open_to_it: Iterable[str]) -> bool:
    """Says whether it stands. A newer kernel also stops signals to the processes outside."""
    known = version()
    if not known:
        return False
    of_files = _WRITE | _TRUNCATE * (known >= _KNOWS_TRUNCATE)
    rights = of_files | _MAKE_AND_REMOVE | _MOVE
    wanted = struct.pack("=QQQ", rights, 0, _SIGNALS * (known >= _KNOWS_SIGNALS))
    rules = _call(_CREATE, wanted, len(wanted), 0)
    if rules < 0:
        return False
    try:
        for path in open_to_it:
            with suppress(OSError):
                place = os.open(path, O_PATH)
                allowed = struct.pack("=Qi", rights if os.path.isdir(path) else of_files, place)
                _call(_ADD_RULE, rules, _BENEATH, allowed, 0)
                os.close(place)
        ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
        return _call(_RESTRICT, rules, 0) == 0
    finally:
        os.close(rules)
