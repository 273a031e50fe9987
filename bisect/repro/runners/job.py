"""What a runner is asked to run, and what every runner offers."""

import threading
from dataclasses import dataclass
from typing import Literal, Protocol

from repro.envs.gpus import Gpus
from repro.envs.lock import Lock, Target
from repro.runners.inputs import Inputs
from repro.runners.outcome import Outcome
from repro.runners.seen import Seen
from repro.scenario.model import Scenario

# warm: any shortcut that is safe. fresh: a new process, and with Docker a new container; the built-in workload still
# imports once and forks its ranks. plain: fresh, and every rank in an interpreter of its own.
Start = Literal["warm", "fresh", "plain"]


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    lock: Lock
    inputs: Inputs
    subject: str | None = None
    """The package that must be proved to come from the lock."""
    start: Start = "warm"
    tests: tuple[str, ...] = ()
    """If any, the only tests that pytest runs."""
    record_models: bool = False
    """Whether to note the models that a script builds."""


class Cancelled(Exception):
    """The trial was ended because nobody needs its answer any more."""


class Runner(Protocol):
    """Its methods may be called from several threads at once."""

    @property
    def name(self) -> str:
        """`local` or `docker`."""

    def target(self, python: str, scenario: Scenario) -> Target:
        """What to resolve for, to run the scenario on this version of Python."""

    def identity(self, scenario: Scenario) -> str:
        """Whatever the runner adds to a trial's inputs, such as the image or the host's variables."""

    def capacity(self, scenario: Scenario) -> int:
        """How many trials of the scenario may safely run at once, when the user has not said."""

    def gpus(self) -> Gpus:
        """Those that every trial can have. Empty where that depends on the worker."""

    def width(self, scenario: Scenario) -> int:
        """How many points a search should try at once, when the user has not said."""

    def prepare(self, job: Job) -> None:
        """Does ahead of time what running the job would have to do first."""

    def run(self, job: Job, cancel: threading.Event) -> Outcome:
        """Raises Untestable, MachineTrouble, or Cancelled once `cancel` is set."""

    def finds_the_same(self, job: Job, seen: Seen, resuming: bool) -> bool:
        """Whether the variables, and the files outside the project, that a trial read are still as it found them."""

    def close(self) -> None:
        """Ends every process and container that it started."""
