"""What `repro bump` was asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repro.engine.budget import Budget
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import Sides
from repro.scenario.model import Scenario


@dataclass(frozen=True)
class BumpRequest:
    scenarios: tuple[Scenario, ...]
    sides: Sides
    directory: Path
    """The new source, which both states run."""
    selection: Selection = field(default_factory=Selection)
    forced: tuple[str, ...] = ()
    """Requirements from --with. They override the files, which override a scenario's `packages`."""
    commits: bool = False
    repositories: Mapping[str, str] = field(default_factory=dict)
    """By package. The one under "" is for a culprit that has none."""
    write: bool = False
    """Whether the part of the bump that was seen to pass goes into the project's files."""
    patch: bool = False
    """Whether the answer shows those edits."""
    evident: tuple[str, ...] = ()
    """The project's own test command, where it stands in for one that was not given."""
    why: Budget | None = None
    """What the proof of each break's guilty change may cost, if one is wanted."""

    @property
    def root(self) -> Path:
        """Where a patch's paths start."""
        return self.sides.base.checkout.root if self.sides.base else self.directory
