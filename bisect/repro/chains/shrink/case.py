"""A reproducer at one stage of its shrinking, and what shrinking comes to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from repro.axes.axis import Setup
from repro.chains.shrink.code.program import Program
from repro.engine.trials import Spot, Trial
from repro.envs import cache
from repro.runners.inputs import EDITED_AREA
from repro.scenario.model import Scenario
from repro.verdict.failure import Failure


@dataclass(frozen=True)
class Case:
    good: Setup
    bad: Setup
    program: Program = field(default_factory=lambda: Program({}))
    data: frozenset[str] = frozenset()
    """The project's other files. They are kept or dropped, but never edited."""
    test: str | None = None
    """The hunted test, for as long as a test runner runs it."""
    is_alone: bool = True
    """Whether that test fails without the others."""
    folders: frozenset[str] = frozenset()
    """The project's folders that are there even with no file in them, since code may write into one."""

    @property
    def empty_folders(self) -> list[str]:
        """Those that hold neither a file nor another folder."""
        return sorted(self.folders - folders_around((*self.data, *self.program.sources, *self.folders)))

    @property
    def scenario(self) -> Scenario:
        return self.bad.scenario

    def each_side(self, change: Callable[[Setup], Setup]) -> "Case":
        return replace(self, good=change(self.good), bad=change(self.bad))

    def setting(self, **keys: Any) -> "Case":
        """The same on both sides."""
        return self.each_side(lambda side: replace(side, scenario=side.scenario.model_copy(update=keys)))

    def running(self, program: Program) -> "Case":
        return replace(self, program=program)

    def only(self, files: frozenset[str]) -> "Case":
        sources = {name: each for name, each in self.program.sources.items() if name in files | {self.program.main}}
        return replace(self, program=replace(self.program, sources=sources), data=self.data & files)


@dataclass(frozen=True)
class Start:
    """What a run left to shrink."""

    run: str
    case: Case
    spots: tuple[Spot, Spot]
    """Of the good side and of the bad one."""
    failure: Failure
    seconds: float
    """The longest that a trial of either side took."""
    root: Path | None = None
    """The user's project. None for the built-in workload."""
    workdir: str = "."
    linked: frozenset[str] = frozenset()
    """The files that are too large or too private to copy."""
    others: frozenset[str] = frozenset()
    """The project's files that no trial was seen to read."""
    other_folders: frozenset[str] = frozenset()
    originals: Mapping[str, str] = field(default_factory=dict)
    """The text that each Python file has on disk."""
    written: Program | None = None
    """Where the run's script is a notebook: its code, under that name."""
    named: tuple[str, ...] = ()
    """The paths outside the project that the run's code spelt out, or changed."""
    tries: int = 1
    """How often the bad side may need to run before it fails."""
    threshold: tuple[float, bool] | None = None
    """For a metric: the number between the sides, and whether higher is worse."""

    def folders_of(self, case: Case) -> list[str]:
        """The empty folders that have to be made for it. The one that it starts in is there anyway."""
        return [name for name in case.empty_folders if not PurePath(self.workdir).is_relative_to(name)]

    @property
    def home(self) -> Path:
        """The folder in the cache that holds its cases."""
        (folder := cache.area(EDITED_AREA).resolve() / cache.digest(self.run)).mkdir(exist_ok=True)
        return folder


class Held(NamedTuple):
    """A case, with the trials in which its good side passed and its bad side failed."""

    case: Case
    good: Trial
    bad: Trial


def folders_around(names: Iterable[str]) -> frozenset[str]:
    """Without the project's root."""
    return frozenset(str(folder) for name in names for folder in PurePath(name).parents[:-1])
