"""Keeps Ctrl-C out of a run's own code.

Python raises KeyboardInterrupt between any two steps of the main thread. Inside `threading` that leaves a lock in the
wrong state, and inside a finalizer it is lost. So a run is opened, done and closed on other threads, and the calling
thread only waits.
"""

import _thread
import contextvars
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

C = TypeVar("C")
T = TypeVar("T")
# A signal that the kernel hands to another thread does not wake the main one, which alone can act on it.
_WAKE_SECONDS = 0.1


def sheltered(opening: Callable[[], AbstractContextManager[C]], work: Callable[[C], T]) -> T:
    """`with opening() as opened: return work(opened)`, but no interrupt lands in any of the three.

    After an interrupt, what was opened is closed while `work` still runs, so closing has to make `work` end. The
    interrupt is raised once it is closed, and further ones are ignored until then.
    """
    shelter = _Shelter(opening, work)
    try:
        _start(shelter.keep)
        while not shelter.is_over:
            shelter.pause()
    except BaseException:
        shelter.stop()
        raise
    if shelter.error is not None:
        raise shelter.error
    return shelter.results[0]


class _Abandoned(BaseException):
    """Leaves the `with` block by the same way as an interrupt would."""


class _Shelter(Generic[C, T]):
    """It signals through SimpleQueue, whose methods are single steps that an interrupt cannot split."""

    def __init__(self, opening: Callable[[], AbstractContextManager[C]], work: Callable[[C], T]) -> None:
        self._opening, self._work = opening, work
        self._endings: SimpleQueue[BaseException | None] = SimpleQueue()
        self._over: SimpleQueue[None] = SimpleQueue()
        self._is_open = self._is_stopped = self.is_over = False
        self.results: list[T] = []
        self.error: BaseException | None = None

    def keep(self) -> None:
        try:
            with self._opening() as opened:
                self._is_open = True
                if not self._is_stopped:
                    _start(lambda: self._do(opened))
                if (ending := self._endings.get()) is not None:
                    raise ending
        except BaseException as error:
            self.error = error
        self.is_over = True
        self._over.put(None)

    def pause(self) -> None:
        with suppress(Empty):
            self._over.get(timeout=_WAKE_SECONDS)

    def stop(self) -> None:
        """Opening may wait long for a daemon or a cluster, so that is not waited for. It closes when it has opened."""
        self._is_stopped = True
        self._endings.put(_Abandoned())
        while self._is_open and not self.is_over:
            with suppress(KeyboardInterrupt):
                self.pause()

    def _do(self, opened: C) -> None:
        try:
            self.results.append(self._work(opened))
            self._endings.put(None)
        except BaseException as error:
            self._endings.put(error)


def _start(call: Callable[[], None]) -> None:
    # threading.Thread.start waits on a Condition, which is the very code that an interrupt breaks.
    _thread.start_new_thread(contextvars.copy_context().run, (call,))
