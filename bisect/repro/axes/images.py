"""A list of the user's images, each run as it is."""

from collections.abc import Callable, Sequence

from repro.axes.axis import Axis, Setup
from repro.envs.anchor import Attempt
from repro.errors import BadInput, MachineTrouble, Untestable

# Framework images are many gigabytes, so none is pulled in case it is needed.
_PULL_SECONDS = 300
_NOT_THERE = ("manifest unknown", "not found", "rules a registry out")


class ImageAxis(Axis):
    name = "setting"
    subject = "image"
    noun = "tag"

    def __init__(self, labels: Sequence[str], setup_on: Callable[[str], Setup]) -> None:
        self.labels = labels
        self._setup_on = setup_on

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        """A tag that was never published, or that has no Python, is a skip."""
        try:
            return self._setup_on(self.labels[position])
        except (BadInput, MachineTrouble) as error:
            if isinstance(error, MachineTrouble) and not any(words in error.cause for words in _NOT_THERE):
                raise
            raise Untestable(error.cause.removesuffix(".")) from None

    def cost(self, position: int) -> float:
        return _PULL_SECONDS
