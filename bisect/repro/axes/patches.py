"""The releases of Python between two, down to the patch."""

import re
from collections.abc import Callable, Mapping

from packaging.version import Version

from repro.axes.axis import Axis, Setup
from repro.envs.anchor import Attempt
from repro.errors import BadInput, MachineTrouble, Untestable

PYTHON = "python"
_FETCH_SECONDS = 20
_NO_SUCH_IMAGE = re.compile(r"manifest unknown|manifest for \S+ not found|: not found")


class PatchAxis(Axis):
    name = "release"
    subject = PYTHON

    def __init__(self, first: str, last: str, newest: Mapping[str, str], setup_on: Callable[[str], Setup]) -> None:
        """`newest` has the last release of each minor version. Patches are numbered without gaps, so one that cannot
        be had is still a point, and the answer does not pass over it."""
        low, high = Version(first), Version(last)
        self.labels = []
        for minor in range(low.minor, high.minor + 1):
            start = low.micro if minor == low.minor else 0
            end = high.micro if minor == high.minor else Version(newest.get(f"3.{minor}", "3")).micro
            self.labels += [f"3.{minor}.{patch}" for patch in range(start, max(start, end) + 1)]
        self._setup_on = setup_on

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        try:
            return self._setup_on(self.labels[position])
        except (BadInput, MachineTrouble) as error:
            if isinstance(error, MachineTrouble) and not _NO_SUCH_IMAGE.search(error.cause):
                raise
            raise Untestable(error.cause.removesuffix(".")) from None

    def cost(self, position: int) -> float:
        return _FETCH_SECONDS
