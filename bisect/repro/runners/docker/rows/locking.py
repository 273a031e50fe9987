"""Locks a row: its packages from the index, and what PyTorch's index and a registry can add where they are in reach."""

from contextlib import suppress
from dataclasses import replace

from docker.utils import parse_repository_tag

from repro import progress
from repro.envs import cache, interpreters, torch_builds
from repro.envs.anchor import Anchor
from repro.envs.gpus import ANY_CUDA, CPU
from repro.envs.lock import Lock, Target
from repro.errors import BadInput, MachineTrouble, Untestable
from repro.runners.docker.bases import OWN_BASE
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.public import glibc_of, public_base
from repro.runners.docker.images.pulling import login_for
from repro.runners.docker.rows.locks import RowLock
from repro.runners.docker.rows.matrix import Row


def lock_row(row: Row, upgrade: bool = False) -> bool:
    """Whether its file changed. Unless the row was edited or `upgrade` is set, what is pinned stays."""
    stored = None if upgrade else row.stored()
    lock = stored.lock if stored and row.is_locked_by(stored) else _resolved(row)
    if row.device == "cpu":
        lock = torch_builds.fitted(lock, CPU, row.packages)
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
    target = Target(python, f"{row.machine}-manylinux_2_{glibc_of(row.python)}", OWN_BASE)
    try:
        with progress.Activity(f"resolving {row.name}"):
            lock = Anchor.dated(target, row.packages, None, None, ANY_CUDA).lock()
    except Untestable as obstacle:
        raise BadInput(f"{row.name}: {obstacle.cause}", "Change the row's packages or its Python.") from None
    return replace(lock, base=public_base(row.python))


def _digest_of(image: str) -> str | None:
    """Only a registry's own word counts."""
    if not cache.index_only():
        with suppress(MachineTrouble):
            daemon = Daemon()
            with daemon.asking(f"ask the registry for {image}"):
                login = login_for(parse_repository_tag(image)[0]) or {}
                return str(daemon.api.inspect_distribution(image, login)["Descriptor"]["digest"])
    return None
