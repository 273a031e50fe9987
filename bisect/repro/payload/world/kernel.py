"""The few calls of Linux that give a process mounts of its own, with or without root."""

import ctypes
import os
import re
from contextlib import suppress
from typing import Any, List, Optional

O_PATH: int = getattr(os, "O_PATH", 0o10000000)  # A Python that was built for an old Linux lacks the name.
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
BIND, MOVE, RECURSIVE = 0x1000, 0x2000, 0x4000
_READ_ONLY, _REMOUNT, _SLAVE, _DETACH = 0x1, 0x20, 0x80000, 0x2
# statvfs's nosuid, nodev and noexec have the values that mount gives them. A user namespace may not drop them.
_KEPT_FLAGS = 0x2 | 0x4 | 0x8
_CAPABILITIES_V3 = 0x20080522
_ESCAPE = re.compile(rb"\\(\d{3})")


def own_mounts() -> bool:
    """Says whether it is now in a user namespace. Root takes none, since in one it could not read others' files."""
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _NEW_MOUNTS)
    except PermissionError:
        _call("unshare", _NEW_MOUNTS | _NEW_USER)
        maps = (("setgroups", "deny"), ("uid_map", "{0} {0} 1".format(user)), ("gid_map", "{0} {0} 1".format(group)))
        for name, text in maps:
            with open("/proc/self/" + name, "w") as file:
                file.write(text)
    mount("none", "/", _SLAVE | RECURSIVE)  # Nothing that is mounted here shows outside, and automounts still arrive.
    with suppress(FileNotFoundError), open("/proc/self/uid_map") as file:
        return file.read().split() != ["0", "0", "4294967295"]
    return False


def drop_capabilities() -> None:
    """Those that a user namespace gave. A forked rank would keep them, and open files that a new process cannot."""
    if os.geteuid():
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)())


def mount(source: str, target: str, flags: int, kind: Optional[str] = None, options: Optional[str] = None) -> None:
    words = [None if word is None else os.fsencode(word) for word in (source, target, kind, options)]
    _call("mount", words[0], words[1], words[2], ctypes.c_ulong(flags), words[3], about=target)


def make_read_only(target: str) -> None:
    mount("none", target, _REMOUNT | BIND | _READ_ONLY | os.statvfs(target).f_flag & _KEPT_FLAGS)


def unmount(target: str) -> None:
    _call("umount2", os.fsencode(target), _DETACH, about=target)


def mount_points() -> List[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        fields = {line.split()[4] for line in table}
    return sorted(os.fsdecode(_ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), each)) for each in fields)


def sockets() -> List[str]:
    """The paths at which servers listen."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
        return sorted({os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")})
    return []


def _call(name: str, *arguments: Any, about: str = "") -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, "{}: {}".format(" ".join(filter(None, (name, about))), os.strerror(number)))
