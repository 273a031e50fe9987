"""Removes from the cache what killed runs left, and the least recently used entries beyond a size limit."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from repro import progress
from repro.envs import cache, holds
from repro.envs.damage import checks
from repro.envs.usage import DRAFT, Entry, Usage, drafts, readable
from repro.errors import BadInput
from repro.payload.scratch import remove_tree
from repro.scenario.values import parse_size

LIMIT_VARIABLE = "REPRO_CACHE_LIMIT"


@dataclass(frozen=True)
class Outside:
    """Something that repro made and that lies outside the cache's folder, such as an image."""

    name: str
    size: int
    used: float
    in_use: bool
    remove: Callable[[], bool] = field(compare=False)
    """Says whether it could."""


@dataclass
class Pruned:
    before: int
    after: int = 0
    removed: list[str] = field(default_factory=list)
    still_shared: int = 0
    """The removed bytes that stay on the disk, since something outside has a hard link to them."""
    in_use: int = 0
    """How many entries would have gone if no run were using them."""


def parse_limit(typed: str, where: str) -> int:
    try:
        return 0 if typed.strip().lower().rstrip("kmgtib ") in ("0", "0.0") else parse_size(typed)
    except ValueError as error:
        raise BadInput(f"{where}: {error}.") from None


def standing_limit() -> int | None:
    typed = os.environ.get(LIMIT_VARIABLE, "").strip()
    return parse_limit(typed, LIMIT_VARIABLE) if typed else None


def make_room(needed: int) -> None:
    """Keeps the standing limit through an install of this size."""
    if (limit := standing_limit()) is not None:
        tell(prune(max(limit - needed, 0)))


def tell(pruned: Pruned) -> None:
    if pruned.removed:
        progress.note(f"Evicted {readable(pruned.before - pruned.after)} from the cache, for {LIMIT_VARIABLE}.")


def clear_abandoned() -> None:
    for draft in drafts():
        with suppress(OSError):
            if not is_held(draft):  # Nobody takes up a draft again, so the answer cannot change.
                _delete(draft)


def is_held(path: Path) -> bool:
    with holds.claimed(cache.root(), path) as is_free:
        return not is_free


def is_in_use(entry: Entry) -> bool:
    return is_held(_guarded_by(entry))


def prune(limit: int, outside: Sequence[Outside] = (), unused_since: float = 0, dry_run: bool = False) -> Pruned:
    """Evicts until at most `limit` bytes are left, and whatever was last used before `unused_since`."""
    usage, beyond = Usage(), sum(each.size for each in outside)
    pruned = Pruned(usage.size + beyond)
    evict = partial(_evict_and_count, usage, pruned, dry_run)
    with cache.disk_errors():
        for entry in (*usage.unlinked(), *(entry for entry in usage.entries if DRAFT.fullmatch(entry.path.name))):
            evict(entry)
        whole = (entry for entry in usage.entries if not DRAFT.fullmatch(entry.path.name))
        candidates: list[Entry | Outside] = [entry for entry in whole if entry.area.evicted in ("unheld", "idle")]
        for each in sorted([*candidates, *outside], key=lambda each: each.used):
            if usage.size + beyond <= limit and each.used >= unused_since:
                break
            if isinstance(each, Entry):
                pruned.in_use += not evict(each)
            elif not each.in_use and (dry_run or each.remove()):
                beyond -= each.size
                pruned.removed.append(each.name)
            else:
                pruned.in_use += 1
    pruned.after = usage.size + beyond
    return pruned


def _evict_and_count(usage: Usage, pruned: Pruned, dry_run: bool, entry: Entry) -> bool:
    if not (not is_in_use(entry) if dry_run else _evict(entry)):
        return False
    pruned.still_shared += usage.forget(entry)
    if entry.area.evicted != "unlinked":
        pruned.removed.append(f"{entry.area.name}/{entry.path.name}")
        for stored in usage.unlinked(entry):
            _evict_and_count(usage, pruned, dry_run, stored)
    return True


def _guarded_by(entry: Entry) -> Path:
    return cache.root() if entry.area.evicted == "idle" and not DRAFT.fullmatch(entry.path.name) else entry.path


def _evict(entry: Entry) -> bool:
    """The entry loses its name at once, so that a kill cannot leave half of it to be taken for the whole."""
    hold = holds.Hold()
    is_whole_folder = entry.path.is_dir() and not DRAFT.fullmatch(entry.path.name)
    doomed = cache.draft_of(entry.path.with_name("evicted"), hold) if is_whole_folder else entry.path
    with holds.claimed(cache.root(), _guarded_by(entry)) as is_free, suppress(FileNotFoundError):
        if not is_free:
            return False
        if is_whole_folder:
            entry.path.rename(doomed)
            checks.unseal(entry.path)
    _delete(doomed)
    return True


def _delete(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
    elif not _has_mounts(path):
        remove_tree(str(path))


def _has_mounts(folder: Path) -> bool:
    """A killed bootstrap may leave /proc mounted in its draft, and what is mounted is not repro's to delete."""
    with suppress(OSError), open("/proc/self/mounts", "rb") as mounts:
        return any(os.fsencode(f"/{folder.name}").replace(b" ", b"\\040") in line for line in mounts)
    return False
