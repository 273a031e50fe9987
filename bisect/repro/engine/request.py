"""What `run` and `bisect` were asked, after the options have overridden the scenario."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from repro.engine.budget import Budget
from repro.scenario.model import Scenario


@dataclass(frozen=True)
class Request:
    scenario: Scenario
    package: str | None = None
    """The subject, normalised: from --package, or else the scenario's own."""
    package_flag: bool = False
    """Whether --package named it."""
    setting: str | None = None
    good: str | None = None
    bad: str | None = None
    """For `run`, the point to run at."""
    commits: bool = False
    repo: str | None = None
    """A URL or an absolute path."""
    find_fix: bool = False
    both_sides: bool = False
    held_tests: tuple[str, ...] = ()
    """Paths in the subject's repository that trials get as they are at one revision, each as PATH[@REF]."""
    oldest: str | None = None
    """The release at which the walk for a good end stops. By default it is the first of all."""
    places: Mapping[str, str] = field(default_factory=dict)
    """Where `package`, `good`, `bad` and each requirement's text were given: a flag, or a file and line."""
    why: Budget | None = None
    """What the proof of the guilty change may cost, if one is wanted."""

    def where(self, key: str) -> str:
        return self.places.get(key, "")
