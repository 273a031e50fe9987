"""What `repro run` and `repro bisect` were asked, after the flags have overridden the scenario."""

from collections.abc import Callable
from dataclasses import dataclass

from packaging.requirements import Requirement

from repro.envs import index
from repro.envs.resolver import exact_version
from repro.scenario.model import Scenario, requirement_name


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
    where: Callable[[str], str] = lambda _: ""
    """Says where `package`, `setting`, `good`, `bad` or a requirement's text was given: a flag, or a file and line."""
    command: Callable[..., str] = lambda *_, **__: ""
    """The command line as typed, for a next step: `command("--commits", verb="run", drop=("--good",))`."""

    def check_requirements(self) -> None:
        """Refuses an unknown package or version before anything is installed."""
        for text in self.scenario.packages:
            requirement = Requirement(text)
            is_overridden = requirement_name(text) == self.package and self.bad is not None
            if not requirement.url and not requirement.marker and not is_overridden:
                index.find_release(requirement.name, exact_version(requirement) or "latest", self.where(text))
