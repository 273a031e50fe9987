"""Stamps a path with what a trial found there, so that a later run can tell whether it would find the same."""

import functools
import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from repro.envs import cache
from repro.runners.listing import GENERATED, listing_of, own_files
from repro.runners.project import LARGE_FILE, is_personal
from repro.runners.seen import CHANGING, FOLDER, MISSING, How, Look

_MOST_IN_NAMED_FOLDER = 1_000
_TIME = ", changed at "


def stamped(looks: Iterable[Look], since: int, folder: Path = Path("/")) -> tuple[Look, ...]:
    """Names start from `folder`. What was changed after the time `since` may have been read before or after that."""
    own = own_files()
    return tuple(look._replace(stamp=_stamp(os.path.join(folder, look.name), look.how, own, since)) for look in looks)


def are_current(looks: Collection[Look], folder: Path = Path("/"), tracked: Collection[str] = ()) -> bool:
    """The time of a file counts only if its content is unknown: it was not read, and is not among the `tracked`."""
    own, read = own_files(), {look.name for look in looks if look.how == "read"}

    def is_current(look: Look) -> bool:
        now = _stamp(os.path.join(folder, look.name), look.how, own, None)
        is_known = look.name in read or look.name in tracked
        return look.stamp == now or (is_known and look.stamp.partition(_TIME)[0] == now.partition(_TIME)[0])

    return all(map(is_current, looks))


def _stamp(path: str, how: How, own: set[tuple[int, int]], since: int | None) -> str:
    """Where a link leads counts too, for a trial that may only have asked that."""
    stamp = _of_target(path, how, own, since)
    with suppress(OSError, ValueError):
        if how == "probed" and stamp != CHANGING:
            return f"{stamp.partition(_TIME)[0]} by way of {os.readlink(path)}"
    return stamp


def _of_target(path: str, how: How, own: set[tuple[int, int]], since: int | None) -> str:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return MISSING
    if (facts.st_dev, facts.st_ino) in own:
        return FOLDER if stat.S_ISDIR(facts.st_mode) else "repro's output"
    try:
        if stat.S_ISDIR(facts.st_mode):
            return _of_folder(path, how, own)
        if not stat.S_ISREG(facts.st_mode):
            return "device"
        if since is not None and facts.st_ctime_ns > since:
            return CHANGING
        if how == "probed":
            return f"{facts.st_size} bytes{_TIME}{facts.st_mtime_ns}"
        if how == "named":  # Reading it here would spoil its time of access, which shows whether a trial did.
            return f"{facts.st_size} {facts.st_mtime_ns}"
        return _of_file(path, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    except OSError:
        return "unreadable"


def _of_folder(path: str, how: How, own: set[tuple[int, int]]) -> str:
    if how == "listed":
        inodes = {inode for _, inode in own}
        with os.scandir(path) as entries:
            names = [entry.name for entry in entries if entry.name not in GENERATED and entry.inode() not in inodes]
        return cache.digest(sorted(names))
    if how == "named" and not is_personal(Path(os.path.realpath(path))):
        held = listing_of(Path(path), most=_MOST_IN_NAMED_FOLDER).entries
        files = [(name, f.st_size, f.st_mtime_ns) for name, f in held.items() if not stat.S_ISDIR(f.st_mode)]
        return f"{FOLDER} {cache.digest(files)}"
    return FOLDER


@functools.lru_cache(maxsize=50_000)
def _of_file(path: str, size: int, modified: int, changed: int) -> str:
    """Content counts where that is cheap, since a new checkout or a new CI machine has new times."""
    if size > LARGE_FILE:
        return f"{size} {modified} {changed}"
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
