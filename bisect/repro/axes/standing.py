"""The one point of a scenario that stands as it is."""

from collections.abc import Callable

from repro.axes.axis import Axis, Setup
from repro.envs.anchor import Attempt


class Standing(Axis):
    """A search on it runs the bad end as any search does, and learns its failure."""

    name = "package"
    labels = ("as it stands",)

    def __init__(self, subject: str, make: Callable[[], Setup]) -> None:
        self.subject = subject
        self._make = make

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        return self._make()
