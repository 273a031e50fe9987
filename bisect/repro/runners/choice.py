"""Chooses the runner."""

from collections.abc import Sequence
from typing import Literal

from repro import progress
from repro.errors import BadInput, MachineTrouble
from repro.runners.job import Runner
from repro.runners.local import LocalPlace
from repro.runners.pool import AgentRunner
from repro.scenario.model import Scenario

RunnerName = Literal["auto", "local", "docker"]
_CONTAINER_KEYS = ("image", "shm_size", "memory", "cpus", "network")


def open_runner(
    name: RunnerName,
    scenarios: Sequence[Scenario],
    scheduler: str | None = None,
    jobs: int | None = None,
    *,
    needs_container: Sequence[str] = (),
) -> Runner:
    """`needs_container` has the settings that are searched or varied. Those that need no container are ignored."""
    varied = [key for key in needs_container if key in _CONTAINER_KEYS]
    needed = ", ".join(dict.fromkeys([*varied, *(key for each in scenarios for key in each.container_settings)]))
    if name == "local" and needed:
        raise BadInput(
            f"This run sets {needed}, which only a container can honour.",
            "Run it with --runner docker (`repro doctor` says what that needs), or remove the setting.",
        )
    if scheduler:
        from repro.runners.dask import open_cluster

        return open_cluster(scheduler, "docker" if needed else name, scenarios, jobs)
    if name == "docker" or (name == "auto" and _docker_is_ready(scenarios, needed)):
        from repro.runners.docker.runner import DockerRunner

        return DockerRunner()
    return AgentRunner(LocalPlace())


def _docker_is_ready(scenarios: Sequence[Scenario], needed: str) -> bool:
    from repro.runners.docker.choosing.readiness import obstacle

    found = obstacle(scenarios)
    if found and needed:
        raise MachineTrouble(f"Only a container can honour {needed}, and {found.reason}.", found.remedy)
    if found:
        progress.note(f"Running locally, with no sandbox, because {found.reason}. {found.remedy}")
    return found is None
