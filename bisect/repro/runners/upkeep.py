"""Keeps the cache in order while a run goes on: it clears what killed runs left, and keeps the standing limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from repro.envs import cache, eviction
from repro.errors import ReproError

_SECONDS_BETWEEN = 15


@contextmanager
def upkeep() -> Iterator[None]:
    """Wraps a run. Close its runner inside the block, so that what only the run held can go at the end."""
    limit, over = eviction.standing_limit(), threading.Event()

    def keep(is_last: bool = False) -> None:
        if limit is not None:
            with suppress(ReproError, OSError):  # The run itself reports a disk that fails.
                images = stored_images()
                if is_last:
                    cache.let_go()
                eviction.tell(eviction.prune(limit, images))

    def watch() -> None:
        eviction.clear_abandoned()
        pause = 0.0
        while limit is not None and not over.wait(pause):
            started = time.monotonic()
            keep()
            pause = max(_SECONDS_BETWEEN, 50 * (time.monotonic() - started))  # Measuring must not slow the trials.

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        cache.end_of_run()
    watcher.join()
    keep(is_last=True)


def stored_images() -> list[eviction.Outside]:
    """Docker's SDK takes long to import, so a cache that has never used an image does without."""
    if not any((cache.root() / "images").glob("used-*")):
        return []
    from repro.runners.docker.stored import evictable

    return evictable()
