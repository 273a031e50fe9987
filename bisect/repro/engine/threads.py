"""Runs calls side by side, on few threads however many they are, and without deadlock however they nest."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Its threads do not hold up Ctrl-C. Each call sees the context variables of whoever handed it in."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._guard = threading.Lock()
        self._unfinished: set[Future[Any]] = set()

    def spawn(self, call: Callable[[], T]) -> Future[T]:
        """Starts one call at once."""
        promise: Future[T] = Future()
        with self._guard:
            self._unfinished.add(promise)
        promise.add_done_callback(self._forget)
        threading.Thread(target=_keep, args=(promise, call, contextvars.copy_context()), daemon=True).start()
        return promise

    def together(self, calls: Iterable[Callable[[], T]]) -> list[T]:
        """The calls share the threads that are free. They always get one, so they never wait for their own caller."""
        waiting = deque((Future[T](), call, contextvars.copy_context()) for call in calls)
        promises = [promise for promise, _, _ in waiting]

        def work() -> None:
            with suppress(IndexError):
                while True:
                    _keep(*waiting.popleft())

        for started in range(len(promises)):
            if started and len(self._unfinished) >= self.most:
                break
            self.spawn(work)
        try:
            return [promise.result() for promise in promises]
        finally:
            waiting.clear()

    def close(self, seconds: float) -> None:
        """Waits this long at most for the calls that are left."""
        with self._guard:
            unfinished = list(self._unfinished)
        wait(unfinished, timeout=seconds)

    def _forget(self, promise: Future[Any]) -> None:
        with self._guard:
            self._unfinished.discard(promise)


def _keep(promise: Future[T], call: Callable[[], T], context: contextvars.Context) -> None:
    try:
        promise.set_result(context.run(call))
    except BaseException as error:
        promise.set_exception(error)
