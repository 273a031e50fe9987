"""Locks a row: its packages from the index, and what PyTorch's index and a registry can add where they are in reach."""

from contextlib import suppress
from dataclasses import replace

from repro import progress
from repro.envs import cache, interpreters, torch_index
from repro.envs.anchor import Anchor
from repro.envs.lock import Lock, Target
from repro.errors import BadInput, MachineTrouble, Untestable
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.public import public_base, suite_of
from repro.runners.docker.row_locks import RowLock
from repro.runners.docker.rows import Row

_GLIBC = {"bullseye": 31, "bookworm": 36}


def lock_row(row: Row, upgrade: bool = False) -> bool:
    """Whether its file changed. Unless the row was edited or `upgrade` is set, what is pinned stays."""
    stored = None if upgrade else row.stored()
    lock = stored.lock if stored and row.is_locked_by(stored) else _resolved(row)
    if row.device == "cpu":
        lock = torch_index.with_cpu_builds(lock)
    if lock.base and "@" not in lock.base and (digest := _digest_of(lock.base)):
        lock = replace(lock, base=f"{lock.base}@{digest}")
    text = RowLock(lock, row.packages).text()
    if stored and stored.text() == text:
        return False
    row.lock_file.parent.mkdir(exist_ok=True)
    cache.write_whole(row.lock_file, text)
    return True


def _resolved(row: Row) -> Lock:
    python = interpreters.find(row.python).version
    target = Target(python, f"{row.machine}-manylinux_2_{_GLIBC[suite_of(row.python)]}")
    try:
        with progress.Activity(f"resolving {row.name}"):
            lock = Anchor.dated(target, row.packages, None, None, False).lock()
    except Untestable as obstacle:
        raise BadInput(f"{row.name}: {obstacle.cause}", "Change the row's packages or its Python.") from None
    return replace(lock, base=public_base(row.python))


def _digest_of(image: str) -> str | None:
    """Only a registry's own word counts."""
    if not cache.index_only():
        with suppress(MachineTrouble):
            daemon = Daemon()
            with daemon.asking(f"ask the registry for {image}"):
                return str(daemon.api.inspect_distribution(image)["Descriptor"]["digest"])
    return None
