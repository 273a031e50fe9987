"""What a run and its sessions on the workers say to each other. Each question names the type of its answer."""

import base64
import pickle
import sys
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from repro import __version__
from repro.envs.holdings import Held
from repro.envs.lock import Target
from repro.runners.job import Job
from repro.runners.outcome import Outcome
from repro.runners.seen import Seen
from repro.scenario.model import Scenario

T = TypeVar("T")
# Pickles are only read by the same code on the same Python.
DIALECT = f"repro {__version__} on Python {sys.version_info.major}.{sys.version_info.minor}"


class Lost(Exception):
    """The worker, or the run's session on it, is gone."""


class Question(Generic[T]):
    pass


@dataclass(frozen=True)
class Facts:
    runner: str
    platform: str
    machine: str
    """Equal for workers that share their ports."""
    gpus: int
    layers: frozenset[str]
    """As `placement.layer_name` spells them."""
    inbox: str
    """The folder in which archives arrive."""


@dataclass(frozen=True)
class Open(Question[Facts]):
    runner: str
    scenarios: tuple[Scenario, ...]


@dataclass(frozen=True)
class FindTarget(Question[Target]):
    python: str
    scenario: Scenario


@dataclass(frozen=True)
class FindHoldings(Question[tuple[Held, ...]]):
    target: Target


@dataclass(frozen=True)
class Terms:
    identity: str
    capacity: int
    """How many of the scenario's trials the worker's machine may run at once."""


@dataclass(frozen=True)
class GiveTerms(Question[Terms]):
    scenario: Scenario


@dataclass(frozen=True)
class FindsTheSame(Question[bool]):
    seen: Seen
    resuming: bool


@dataclass(frozen=True)
class Parcel:
    """A folder that travels, by its place in a worker's cache. Its name tells its content."""

    area: str
    name: str


@dataclass(frozen=True)
class Lacks(Question[tuple[Parcel, ...]]):
    """Which of these the worker does not have. It keeps the others for the rest of the run."""

    parcels: tuple[Parcel, ...]


@dataclass(frozen=True)
class Unpack(Question[None]):
    parcel: Parcel
    archive: str


@dataclass(frozen=True)
class Run(Question[Outcome]):
    job: Job
    """The paths in its inputs are the client's. The worker puts its own in their place."""
    project: Parcel | None
    weights: Parcel | None
    """None for weights from the hub, which the worker fetches."""


@dataclass(frozen=True)
class Answer:
    value: Any = None
    error: Exception | None = None
    notes: tuple[str, ...] = ()


def pack(message: object) -> str:
    return base64.b64encode(pickle.dumps(message)).decode()


def unpack(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))
