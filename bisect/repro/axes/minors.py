"""The minor versions of Python between those of two locks."""

from collections.abc import Callable
from dataclasses import replace

from repro.axes.axis import Axis, Setup
from repro.envs import index
from repro.envs.agreement import suits
from repro.envs.anchor import Attempt
from repro.envs.lock import PYTHON, Lock, Pin, Target
from repro.envs.releases import MINORS
from repro.errors import BadInput, Untestable


class MinorAxis(Axis):
    """A point has the failing lock's packages. One that its Python cannot install is as near as will install."""

    name, subject = "release", PYTHON

    def __init__(self, passing: Lock, failing: Setup, target_for: Callable[[str], Target]) -> None:
        self.failing, self.target_for = failing, target_for
        self.ends = sorted((passing, failing.lock), key=lambda lock: list(map(int, lock.target.python.split("."))))
        first, last = (MINORS.index(lock.target.minor) for lock in self.ends)
        self.labels = MINORS[first : last + 1] if first != last else [lock.target.python for lock in self.ends]
        self.passing = passing

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        if end := self._end_at(position):
            return replace(self.failing, lock=end)
        return self.swapped(position, self.failing.lock if attempt == "kept" else self.passing)

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """What only one Python requires is a part of it."""
        return {move.name for move in one.moves_to(other) if move.before and move.after} - {PYTHON}

    def swapped(self, position: int, other: Lock) -> Setup:
        end = self._end_at(position)
        try:
            target = end.target if end else self.target_for(self.labels[position])
        except BadInput as error:
            raise Untestable(error.cause) from None
        extra = [pin for pin in (end or self.ends[0]).pins if not other.get(pin.name)]
        if not end:  # An environment of 3.12 or later does not come with setuptools.
            is_seeded = MINORS.index(target.minor) < MINORS.index("3.12")
            extra = [pin for pin in extra if suits(pin, self.ends[0].target, target)]
            extra = [pin for pin in extra if is_seeded or pin.name != "setuptools"]
        pins = (pin if suits(pin, other.target, target) else _nearest(pin, other.target, target) for pin in other.pins)
        return replace(self.failing, lock=Lock.of(target, (*extra, *pins), other.base))

    def _end_at(self, position: int) -> Lock | None:
        return {0: self.ends[0], len(self.labels) - 1: self.ends[1]}.get(position)


def _nearest(pin: Pin, own: Target, target: Target) -> Pin:
    version = None if pin.url or pin.tree else index.parse_version(pin.release)
    fitting = (
        [each.version for each in index.regular(index.releases(pin.name)) if each.wheels(target)] if version else []
    )
    if not version or not fitting:
        raise Untestable(f"{pin} is only for Python {own.minor}")
    return Pin(pin.name, str(next((each for each in fitting if each > version), fitting[-1])))
