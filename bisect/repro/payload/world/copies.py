"""Copies files, as clones where the file system has them: a clone costs no space until it is written."""

import fcntl
import os
import shutil
import stat
import sys
from contextlib import suppress
from typing import Container, Sequence

_FICLONE = 0x40049409
# Below this, asking for a clone costs about as much as copying.
_WORTH_CLONING = 64 << 10


def clone(source: str, copy: str) -> bool:
    """Whether it could be done."""
    with suppress(OSError, AttributeError, ImportError):
        if sys.platform == "darwin":
            import ctypes

            return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(copy), 0)
        with open(source, "rb") as original, open(copy, "wb") as new:
            fcntl.ioctl(new, _FICLONE, original.fileno())
        return True
    return False


def copy_file(source: str, copy: str) -> None:
    """With its time, which programs compare, and open to its new owner."""
    source = os.path.realpath(source) if os.path.islink(source) else source
    facts = os.stat(source)
    if facts.st_size < _WORTH_CLONING or not clone(source, copy):
        shutil.copyfile(source, copy)
    os.chmod(copy, stat.S_IMODE(facts.st_mode) | stat.S_IWUSR)
    os.utime(copy, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def copy_tree(source: str, copy: str, hidden: Container[str] = (), follow_into: Sequence[str] = ()) -> None:
    """Links stay links, but for those into the paths `follow_into`. `hidden` paths are relative to `source`."""
    waiting = [""]
    for folder in waiting:
        os.makedirs(os.path.join(copy, folder), exist_ok=True)
        for entry in list(os.scandir(os.path.join(source, folder))):
            name = os.path.join(folder, entry.name)
            if name in hidden:
                continue
            link = os.readlink(entry.path) if entry.is_symlink() else None
            if link is not None and not (link + "/").startswith(tuple(each + "/" for each in follow_into)):
                os.symlink(link, os.path.join(copy, name))
            elif entry.is_dir():
                waiting.append(name)
            elif entry.is_file():
                copy_file(entry.path, os.path.join(copy, name))
