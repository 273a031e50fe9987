"""What differs between running on this machine and running in a container."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from repro import payload
from repro.envs.environments import Environment
from repro.envs.gpus import Gpus
from repro.envs.lock import Target
from repro.runners.agents import Channel
from repro.runners.job import Job
from repro.runners.outcome import Outcome
from repro.runners.project import Project
from repro.runners.seen import Seen
from repro.runners.world.observing import Sightings
from repro.runners.world.plan import Plan
from repro.scenario.model import Scenario

PAYLOAD = Path(payload.__file__).parent


class Launch(NamedTuple):
    """A process to start in a job's environment."""

    job: Job
    environment: Environment
    project: Path | None
    """The run's copy of the user's files."""
    command: Sequence[str]
    variables: Mapping[str, str]


class Place(Protocol):
    name: str
    isolated: bool
    """Whether an agent has a container of its own. Sharing one between trials is then a shortcut."""
    can_fork: bool
    """Whether forking after imports is safe there."""

    def target(self, python: str, scenario: Scenario) -> Target: ...

    def identity(self, scenario: Scenario) -> str: ...

    def capacity(self, scenario: Scenario) -> int: ...

    def gpus(self) -> Gpus:
        """The GPUs that a trial can have."""

    def environment(self, job: Job) -> Environment:
        """Installs what is missing. Raises Untestable for a job that cannot run there."""

    def inside(self, path: Path) -> str:
        """Where an agent sees the host's payload, an environment, a copy of the project or a folder of weights."""

    def variables(self, job: Job) -> dict[str, str]:
        """The variables that a trial starts from, PATH among them."""

    def stage(self, project: Project, folder: Path) -> None:
        """Fills the folder from which the run's trials get the project as it is now."""

    def world(self, job: Job, staged: Path | None) -> Plan:
        """Without `staged` it has no project, as for a warm parent."""

    def widen(self, job: Job, sightings: Sightings, outcome: Outcome, plan: Plan) -> bool:
        """Whether the trial met a limit of its world that later ones will not. If so it runs again."""

    def seen(self, sightings: Sightings, job: Job, plan: Plan, started: int) -> Seen:
        """`started` is by time.time_ns()."""

    def sharing_key(self, job: Job) -> str | None:
        """Equal for jobs that may share an agent, if their variables agree too. None if the job needs its own."""

    def open(self, launch: Launch) -> Channel:
        """Starts an agent."""

    def finished(self, job: Job, environment: Environment, reply: Mapping[str, object]) -> None:
        """Is told of each trial's raw reply."""

    def close(self) -> None: ...
