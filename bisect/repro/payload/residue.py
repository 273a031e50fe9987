"""Clears what a trial left in its container, so that the next one finds it as the first did."""

import ctypes
import os
import stat
from contextlib import suppress
from typing import Callable, Dict, List

from . import uncompiled

# All else in a container is read-only.
_WRITABLE = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue")
_HUB = "/repro/hub"
_IPC_RMID = 0
# What the warm parent's imports made, each file with the time of its last change.
_kept: Dict[str, int] = {}


def clear() -> None:
    """Call it before a trial, when no other runs. It does nothing outside a container."""
    if not os.environ.get("REPRO_CONTAINED"):
        return
    is_first = not _kept
    for folder in _WRITABLE:
        _kept[folder] = 0
        _walk(folder, _keep if is_first else _remove)
    if not is_first:
        _remove_system_v_objects()
    _link_hub_files()


def _walk(folder: str, visit: Callable[[str, int], None]) -> None:
    """Children first, and without recursion, since a trial chooses the depth."""
    found: List[str] = [folder]
    for path in found:
        if os.path.isdir(path) and not os.path.islink(path):
            with suppress(OSError):
                os.chmod(path, os.stat(path).st_mode | stat.S_IRWXU)
            with suppress(OSError):
                found.extend(os.path.join(path, name) for name in os.listdir(path))
    for path in reversed(found[1:]):
        with suppress(OSError):
            facts = os.lstat(path)
            visit(path, 0 if stat.S_ISDIR(facts.st_mode) else facts.st_ctime_ns)


def _keep(path: str, changed: int) -> None:
    _kept[path] = changed


def _remove(path: str, changed: int) -> None:
    if _kept.get(path) != changed and path != uncompiled.LIST:
        (os.unlink if changed else os.rmdir)(path)


def _remove_system_v_objects() -> None:
    for kind in ("shm", "sem", "msg"):
        with suppress(OSError), open("/proc/sysvipc/" + kind) as table:
            for row in table.readlines()[1:]:
                # IPC_RMID is 0, so these arguments suit all three calls.
                getattr(ctypes.CDLL(None), kind + "ctl")(int(row.split()[1]), _IPC_RMID, _IPC_RMID)


def _link_hub_files() -> None:
    """The hub's clients write beside the repositories that they read, so their cache cannot be the mount itself."""
    with suppress(OSError, KeyError):
        names, cache = os.listdir(_HUB), os.path.join(os.environ["HF_HOME"], "hub")
        os.makedirs(cache, exist_ok=True)
        for name in names:
            os.symlink(os.path.join(_HUB, name), os.path.join(cache, name))
