"""What differs between running on this machine and running in a container."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from repro import payload
from repro.envs.environments import Environment
from repro.envs.lock import Target
from repro.runners.agents import Channel
from repro.runners.job import Job
from repro.scenario.model import Scenario

PAYLOAD = Path(payload.__file__).parent


class Place(Protocol):
    name: str
    isolated: bool
    """Whether an agent has a container of its own. Sharing one between trials is then a shortcut."""
    can_fork: bool
    """Whether forking after imports is safe there."""

    def target(self, python: str, scenario: Scenario) -> Target: ...

    def identity(self, scenario: Scenario) -> str: ...

    def capacity(self, scenario: Scenario) -> int: ...

    def gpus(self) -> int:
        """How many GPUs a trial can have."""

    def environment(self, job: Job) -> Environment:
        """Installs what is missing. Raises Untestable for a job that cannot run there."""

    def inside(self, path: Path) -> str:
        """Where an agent sees the host's payload, an environment, a copy of the project or a folder of weights."""

    def variables(self, job: Job) -> dict[str, str]:
        """The variables that a trial starts from, PATH among them."""

    def sharing_key(self, job: Job) -> str | None:
        """Equal for jobs that may share an agent, if their variables agree too. None if the job needs its own."""

    def open(
        self,
        job: Job,
        environment: Environment,
        project: Path | None,
        command: Sequence[str],
        variables: Mapping[str, str],
    ) -> Channel:
        """Starts an agent. `project` is the run's copy of the user's files."""

    def finished(self, job: Job, environment: Environment, reply: Mapping[str, object]) -> None:
        """Is told of each trial's raw reply."""

    def close(self) -> None: ...
