"""Chooses the runner."""

from collections.abc import Sequence
from typing import Literal

from repro.runners.job import Runner
from repro.runners.local import LocalPlace
from repro.runners.pool import AgentRunner
from repro.scenario.model import Scenario

RunnerName = Literal["auto", "local", "docker"]


def open_runner(name: RunnerName, scenarios: Sequence[Scenario], scheduler: str | None = None) -> Runner:
    return AgentRunner(LocalPlace())
