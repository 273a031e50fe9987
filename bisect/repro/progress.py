"""Where every layer says what it is doing. The command line decides how that is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Progress:
    """Shows nothing. Methods may be called from any thread."""

    def note(self, text: str) -> None:
        """A line that stays."""

    def begin(self, activity: str) -> None:
        """A download, a build or a trial has started."""

    def end(self, activity: str) -> None:
        """That activity is over."""

    def narrowed(self, summary: str, seconds_left: float | None) -> None:
        """The search has this range left."""


_usual = Progress()
_own: ContextVar[Progress] = ContextVar("progress")


def show_with(progress: Progress) -> None:
    """For the whole process."""
    global _usual
    _usual = progress


@contextmanager
def shown_by(progress: Progress) -> Iterator[None]:
    """For one call, and the threads that it starts."""
    token = _own.set(progress)
    try:
        yield
    finally:
        _own.reset(token)


def note(text: str) -> None:
    _own.get(_usual).note(text)


def narrowed(summary: str, seconds_left: float | None = None) -> None:
    _own.get(_usual).narrowed(summary, seconds_left)


class Activity:
    """Shows `text` for as long as the `with` block runs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __enter__(self) -> None:
        _own.get(_usual).begin(self.text)

    def __exit__(self, *_: object) -> None:
        _own.get(_usual).end(self.text)


class Lines(Progress):
    """Hands on one plain line at a time."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._last_range = ""

    def note(self, text: str) -> None:
        self._write(text)

    def begin(self, activity: str) -> None:
        if not activity.startswith("running"):
            self.note(activity)

    def narrowed(self, summary: str, seconds_left: float | None) -> None:
        if summary != self._last_range:
            self._last_range = summary
            self.note(with_time(summary, seconds_left))


def with_time(summary: str, seconds: float | None) -> str:
    if not seconds:
        return summary
    return f"{summary}, about {seconds / 60:.0f} min" if seconds > 90 else f"{summary}, about {max(seconds, 1):.0f} s"
