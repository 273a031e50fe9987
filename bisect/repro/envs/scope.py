"""What one run holds fixed and what it notices, kept apart from other runs in the same process."""

import contextvars
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Fallback:
    """Something that a run had to do without, or do otherwise, and that its answer must name."""

    kind: Literal[
        "undated", "borrowed dates", "index left out", "torch index", "tool moved", "amd64", "unbuilt",
        "other platform", "paths", "no version", "not on an index", "copied", "not as listed", "completed", "channel",
        "other python", "only rebuilt", "own import", "not the project's", "not compared", "guessed",
    ]  # fmt: skip
    subject: str
    """A package, or for `index left out` and `torch index` an address without its login."""
    detail: str = ""
    """For `borrowed dates` their source, for `tool moved` the release taken, and for an index what failed."""


@dataclass
class _Run:
    values: dict[Hashable, Any] = field(default_factory=dict)
    guards: dict[Hashable, threading.Lock] = field(default_factory=dict)
    fallbacks: dict[Fallback, None] = field(default_factory=dict)


_run: contextvars.ContextVar[_Run | None] = contextvars.ContextVar("run", default=None)


@contextmanager
def one_run() -> Iterator[None]:
    """Inside, local packages and extra indexes are looked at once, so that an edit cannot change a search halfway."""
    token = _run.set(_Run())
    try:
        yield
    finally:
        _run.reset(token)


def once(key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gave when this run first asked. Outside a run it is called every time."""
    run = _run.get() or _Run()
    with run.guards.setdefault(key, threading.Lock()):
        if key not in run.values:
            run.values[key] = make()
    value: T = run.values[key]
    return value


def notice(fallback: Fallback) -> None:
    if run := _run.get():
        run.fallbacks[fallback] = None


def fallbacks() -> tuple[Fallback, ...]:
    """Those of this run so far."""
    return tuple((_run.get() or _Run()).fallbacks)


class Pool(ThreadPoolExecutor):
    """Its threads see the run, the index settings and the progress of whoever hands them work."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        context = contextvars.copy_context()
        return super().submit(lambda: context.run(fn, *args, **kwargs))
