"""All that was found below a final pair, as frozen values. describe/ puts them into words."""

from dataclasses import dataclass
from typing import Literal

from repro.explain.advice.links import Link
from repro.explain.advice.names import Gone
from repro.explain.advice.properties import Recast
from repro.explain.advice.signatures import Altered
from repro.explain.deprecations import Deprecation
from repro.journal.why import CodeChange

Way = Literal["undo", "apply"]
Obstacle = Literal[
    "trials", "time", "nothing flips", "nothing ran", "unsteady", "unreadable",
    "compiled", "worded in compiled", "likely compiled",
]  # fmt: skip


@dataclass(frozen=True)
class Advice:
    gone: Gone | None = None
    altered: tuple[Altered, ...] = ()
    warnings: tuple[Deprecation, ...] = ()
    """Those that the good side gave."""
    link: Link | None = None
    recast: Recast | None = None


@dataclass(frozen=True)
class Proved:
    way: Way
    changes: tuple[CodeChange, ...]
    carried: tuple[str, ...]
    """The names that the changes need, and that went with them."""
    runs: tuple[int, int] | None
    """How often the mix did what the other side does, and how often it ran. None for a metric, which is measured."""
    is_smallest: bool
    patch: str = ""


@dataclass(frozen=True)
class Unproved:
    obstacle: Obstacle
    suspects: tuple[CodeChange, ...] = ()
    count: int = 0
    """How many changes ran in all."""
    compiled: tuple[str, ...] = ()
    """The compiled files that differ."""


@dataclass(frozen=True)
class Explanation:
    subject: str
    good: str
    bad: str
    is_fix: bool
    advice: Advice
    proof: Proved | Unproved | None = None
    trials: int = 0
    is_exact: bool = True
    """Whether the two sides are neighbours, so that what differs came with the newer one."""
