"""Where every layer says what it is doing. The command line decides how that is shown."""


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


_shown = Progress()


def show_with(progress: Progress) -> None:
    global _shown
    _shown = progress


def note(text: str) -> None:
    _shown.note(text)


def narrowed(summary: str, seconds_left: float | None = None) -> None:
    _shown.narrowed(summary, seconds_left)


class Activity:
    """Shows `text` for as long as the `with` block runs."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __enter__(self) -> None:
        _shown.begin(self.text)

    def __exit__(self, *_: object) -> None:
        _shown.end(self.text)
