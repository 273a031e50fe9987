"""Marks cache entries as in use, in a way that other processes see and that ends with the process.

Each entry stands for one byte of one file. Its users share a lock on that byte, and whoever evicts it needs the lock
alone. The kernel drops the locks of a process that dies, and nothing is written, so it works on a full disk.
"""

import errno
import fcntl
import hashlib
import os
import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_Byte = tuple[int, int]
_guard = threading.Lock()
# Closing any descriptor of a file drops all the process's locks on it, so each is opened once and stays open.
_files: dict[Path, int] = {}
_holders: Counter[_Byte] = Counter()
_given_up: deque[list[_Byte]] = deque()


class Hold:
    """Keeps entries from eviction until it is released, or nothing refers to it any more."""

    def __init__(self) -> None:
        self._bytes: dict[Path, _Byte] = {}
        self._taken: list[_Byte] = []
        self.release = weakref.finalize(self, _give_up, self._taken)

    def add(self, root: Path, entry: Path) -> None:
        """The entry need not exist yet. Waits for an eviction of it that is under way."""
        while entry not in self._bytes:
            with _guard:
                try:
                    byte = _byte_of(root, entry)
                    is_held = bool(_holders[byte]) or _lock(byte, fcntl.LOCK_SH)
                except OSError:
                    return  # Where nothing can be locked, nothing can be evicted either.
                if is_held:
                    _holders[byte] += 1
                    self._bytes[entry] = byte
                    self._taken.append(byte)
            _settle()
            if not is_held:
                time.sleep(0.01)


@contextmanager
def claimed(root: Path, entry: Path) -> Iterator[bool]:
    """Whether nobody holds the entry. If so, nobody can until the block ends, so keep it short."""
    _settle()
    with _guard:
        byte = _byte_of(root, entry)
        is_free = not _holders[byte] and _lock(byte, fcntl.LOCK_EX)
        try:
            yield is_free
        finally:
            if is_free:
                _lock(byte, fcntl.LOCK_UN)


def _give_up(taken: list[_Byte]) -> None:
    # The collector may call this in a thread that has the guard, and so it must never wait for it.
    _given_up.append(taken)
    _settle(wait=False)


def _settle(wait: bool = True) -> None:
    if _given_up and _guard.acquire(wait):
        try:
            while _given_up:
                for byte in _given_up.popleft():
                    _holders[byte] -= 1
                    if not _holders[byte]:
                        del _holders[byte]
                        with suppress(OSError):
                            _lock(byte, fcntl.LOCK_UN)
        finally:
            _guard.release()


def _byte_of(root: Path, entry: Path) -> _Byte:
    if root not in _files:
        real = root.resolve()
        if real not in _files:
            (real / "guards").mkdir(exist_ok=True)
            _files[real] = os.open(real / "guards" / "holds", os.O_RDWR | os.O_CREAT, 0o666)
        _files[root] = _files[real]
    name = str(entry).removeprefix(str(root))
    return _files[root], int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:7])


def _lock(byte: _Byte, how: int) -> bool:
    try:
        fcntl.lockf(byte[0], how if how == fcntl.LOCK_UN else how | fcntl.LOCK_NB, 1, byte[1])
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return False
        raise
    return True
