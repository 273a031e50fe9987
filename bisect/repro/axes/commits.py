"""A line of a package's commits, between two ends that may be releases."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from repro.axes.axis import PackageAxis, Setup
from repro.axes.history.layout import Layouts, Scope
from repro.axes.history.log import Commit
from repro.axes.history.ranges import Run
from repro.axes.history.refs import UNCOMMITTED
from repro.axes.history.store import share_bytecode
from repro.axes.sources import Commits
from repro.envs import cache
from repro.envs.anchor import Anchor, Attempt, Candidate
from repro.envs.layers import layer_path
from repro.envs.lock import Pin
from repro.envs.metadata import Distribution
from repro.envs.releases import allows_python
from repro.errors import Untestable
from repro.scenario.model import Scenario
from repro.search.positions import Flip

_BUILD_SECONDS = 60


@dataclass(frozen=True)
class Released:
    """A release at an end of the line. Its verdict is often known already, and a commit's is never assumed from it."""

    candidate: Candidate
    setup: Setup | None = None
    """How an earlier stage ran it."""


Point = Run | Released
"""A run of commits is tried at its first one."""


def label_of(point: Point) -> str:
    return point.candidate.version if isinstance(point, Released) else point[0].hash


def name_of(point: Point) -> str:
    if isinstance(point, Released):
        return point.candidate.version
    return f"{point[0].short} (uncommitted)" if point[0].subject == UNCOMMITTED else point[0].short


def candidate_of(layouts: Layouts, commit: Commit) -> Candidate:
    """Raises Untestable."""
    pin = layouts.pin(commit)
    if not allows_python(required := required_python(layouts, pin), layouts.target.python):
        raise Untestable(f"it requires Python {required}, not {layouts.target.minor}")
    return Candidate(pin.version, date_of(commit), pin=pin)


def date_of(commit: Commit) -> datetime | None:
    """None stands for today."""
    return None if commit.subject == UNCOMMITTED else commit.committed


def required_python(layouts: Layouts, pin: Pin) -> str:
    found = Distribution.find(layer_path([pin], layouts.target), pin.name)
    return ",".join(found.field("Requires-Python") if found else ())


class CommitAxis(PackageAxis):
    name = "commit"

    def __init__(
        self, scenario: Scenario, anchor: Anchor, layouts: Layouts, scope: Scope, points: Sequence[Point]
    ) -> None:
        super().__init__(scenario, anchor)
        self.layouts = layouts
        self.scope = scope
        self.points = points
        self.labels = [label_of(point) for point in points]
        self._pins: dict[int, Pin | None] = {}
        self._shared: set[tuple[Pin, Pin]] = set()

    def candidate(self, position: int) -> Candidate:
        point = self.points[position]
        return point.candidate if isinstance(point, Released) else candidate_of(self.layouts, point[0])

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        point = self.points[position]
        setup = (isinstance(point, Released) and point.setup) or super().setup(position, attempt)
        pin = self._pins[position] = setup.lock.get(self.subject)
        if pin and pin.tree:
            self._borrow_bytecode(position, pin)
        return setup

    def shown(self, position: int) -> str:
        return name_of(self.points[position])

    def size(self, position: int) -> int:
        point = self.points[position]
        return 0 if isinstance(point, Released) else len(point)

    def sources(self, flip: Flip) -> Commits:
        points = {position: self.points[position] for position in (flip.before, *flip.candidates)}
        hashes = {position: point[0].hash for position, point in points.items() if not isinstance(point, Released)}
        return Commits(self.layouts.mirror, hashes)

    def cost(self, position: int) -> float:
        point = self.points[position]
        is_ready = isinstance(point, Released) or not self.scope.is_built or self.layouts.was_laid_out(point[0])
        return 0 if is_ready else _BUILD_SECONDS

    def _borrow_bytecode(self, position: int, pin: Pin) -> None:
        """From the nearest point on each side that has run, since those have the most files in common with it."""
        tried = sorted(self.tried)
        nearest = [*[each for each in tried if each < position][-1:], *[each for each in tried if each > position][:1]]
        for donor in filter(None, map(self._pins.get, nearest)):
            if (donor, pin) not in self._shared and donor.identity != pin.identity:
                self._shared.add((donor, pin))
                theirs, ours = (layer_path([each], self.anchor.target) for each in (donor, pin))
                if cache.is_whole(theirs):
                    share_bytecode(theirs, ours)
