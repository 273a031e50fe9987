"""The moments at which a scenario's lock changes, between two dates."""

from datetime import UTC, datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.axes.axis import Axis, Setup
from repro.axes.patches import PYTHON
from repro.envs import index, scope, torch_builds
from repro.envs.anchor import Attempt
from repro.envs.gpus import Device
from repro.envs.lock import Lock, Move, Target
from repro.envs.metadata import applies
from repro.envs.resolver import Resolution
from repro.envs.tools import resolve_with_working_tools
from repro.scenario.model import Scenario, requirement_name


def floating(scenario: Scenario) -> tuple[str, ...]:
    """The scenario's requirements, with its own subject unpinned."""
    own = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    own = None if own == PYTHON else own
    texts = [text for text in scenario.requirements if requirement_name(text) != own]
    extras = sorted(
        extra for text in scenario.requirements if requirement_name(text) == own for extra in Requirement(text).extras
    )
    return (*texts, *([f"{own}[{','.join(extras)}]" if extras else own] if own else []))


def lock_on(scenario: Scenario, target: Target, moment: datetime, device: Device) -> Lock:
    """What installing the scenario's packages gave at that moment. Raises Untestable."""
    requirements = tuple(text for text in floating(scenario) if applies(Requirement(text), target))
    own = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    lock = resolve_with_working_tools(Resolution(target, requirements, moment, (), scenario.constraints), own)
    return torch_builds.fitted(lock, device, requirements)


class DateAxis(Axis):
    name = "date"
    subject = "packages"

    def __init__(
        self,
        scenario: Scenario,
        target: Target,
        first: tuple[str, datetime],
        last: tuple[str, datetime],
        device: Device,
    ) -> None:
        """Each end is its label and its moment. Raises Untestable if one cannot be resolved."""
        self.scenario = scenario
        self.target = target
        self.device = device
        with scope.Pool(8) as pool:
            old, new = pool.map(lambda end: lock_on(scenario, target, end[1], device), (first, last))
            uploads = {moment for moments in pool.map(self._uploads, old.moves_to(new)) for moment in moments}
        between = sorted(moment for moment in uploads if first[1] < moment < last[1])
        self.moments = [first[1], *between, last[1]]
        self.labels = [first[0], *(f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in between), last[0]]

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        own = self.scenario.bisect.package
        return Setup(
            self.scenario,
            lock_on(self.scenario, self.target, self.moments[position], self.device),
            own and canonicalize_name(own),
        )

    def shown(self, position: int) -> str:
        return f"as of {self.labels[position]}"

    def _uploads(self, move: Move) -> list[datetime]:
        """When each release that a package passed through became installable."""
        ends = [index.parse_version(pin.version.partition("+")[0]) for pin in (move.before, move.after) if pin]
        versions = [version for version in ends if version]
        moments = []
        for release in index.regular(index.releases(move.name)) if versions else ():
            times = [file.uploaded for file in release.wheels(self.target) or release.files if file.uploaded]
            if times and min(versions) <= release.version <= max(versions):
                moments.append(datetime.fromtimestamp(int(min(times)) + 1, UTC))
        return moments
