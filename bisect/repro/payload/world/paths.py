"""Looks at paths straight through the system. A user's test may have put mocks in the place of `os` and `os.path`."""

import posix
import stat
from os import fsdecode
from posixpath import normpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_LINKS = 40


def absolute(path: "Any") -> str:
    text = fsdecode(path)
    return normpath(text if text.startswith("/") else posix.getcwd() + "/" + text)


def real(path: str, follows: bool = True) -> str:
    """With no link in it. Without `follows`, its last part may be one."""
    done, waiting, links = "", path.split("/")[::-1], 0
    while waiting:
        part = waiting.pop()
        place = normpath(done + "/" + part).rstrip("/")
        if (waiting or follows) and links < _MOST_LINKS and stat.S_ISLNK(mode(place, follows=False)):
            target, links = posix.readlink(place), links + 1
            waiting += target.split("/")[::-1]
            place = "" if target.startswith("/") else done
        done = place
    return done or "/"


def mode(path: "Any", follows: bool = True) -> int:
    """0 if there is nothing."""
    try:
        return posix.stat(path, follow_symlinks=follows).st_mode
    except OSError:
        return 0


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def first_bytes(path: str, count: int) -> bytes:
    descriptor = posix.open(path, posix.O_RDONLY)
    try:
        return posix.read(descriptor, count)
    finally:
        posix.close(descriptor)


def append(path: str, data: bytes) -> None:
    """It is opened each time, since a program may close descriptors that it does not know."""
    descriptor = posix.open(path, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o600)
    try:
        posix.write(descriptor, data)
    finally:
        posix.close(descriptor)
