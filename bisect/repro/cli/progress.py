"""Shows progress on stderr: a live status on a terminal, and plain lines in a log."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from repro.progress import Lines, Progress, with_time
from repro.reports.terminal import inert

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_MOST_ACTIVITIES = 4


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Lines(_log)
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, highlight=False)
    status = _Status(console)
    with Live(
        console=console, get_renderable=status.render, transient=True, redirect_stdout=False, refresh_per_second=8
    ):
        yield status
    console.print()


def _log(text: str) -> None:
    with suppress(OSError, ValueError):  # A log that is gone must not end the run.
        sys.stderr.write(inert(text) + "\n")


class _Status(Progress):
    def __init__(self, console: "Console") -> None:
        from rich.spinner import Spinner

        self._console = console
        self._spinner = Spinner("dots")
        self._guard = threading.Lock()
        self._activities: list[tuple[str, float]] = []
        self._summary = "starting"
        self._done_at: float | None = None

    def note(self, text: str) -> None:
        self._console.print(inert(text), markup=False, emoji=False, style="dim", soft_wrap=True)

    def begin(self, activity: str) -> None:
        with self._guard:
            self._activities.append((activity, time.monotonic()))

    def end(self, activity: str) -> None:
        with self._guard:
            self._activities.remove(next(entry for entry in self._activities if entry[0] == activity))

    def narrowed(self, summary: str, seconds_left: float | None) -> None:
        self._summary, self._done_at = summary, seconds_left and time.monotonic() + seconds_left

    def render(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        now = time.monotonic()
        self._spinner.update(text=Text(with_time(self._summary, self._done_at and max(self._done_at - now, 1)), "bold"))
        with self._guard:
            lines = [f"  {inert(text)}  {now - since:.0f} s" for text, since in self._activities]
        more = [f"  and {len(lines) - _MOST_ACTIVITIES} more"] * (len(lines) > _MOST_ACTIVITIES)
        return Group(self._spinner, *map(Text, lines[:_MOST_ACTIVITIES] + more))
