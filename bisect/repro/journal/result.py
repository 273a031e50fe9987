"""A run's answer, as the journal keeps it and every report shows it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from repro.journal.why import Why
from repro.search.positions import Verdict
from repro.verdict.failure import Failure

FORMAT = 1
Command = Literal["run", "bisect", "matrix", "bump", "diff", "upgrade", "bounds", "replay", "shrink"]
Find = Literal["regression", "fix"]
SearchStatus = Literal["found", "range", "not_reproduced", "no_good_end", "inconclusive"]
RunStatus = Literal["passed", "failed", "skipped"]
Status = SearchStatus | RunStatus | Literal["preexisting", "outside", "shrunk", "unfinished"]


@dataclass(frozen=True)
class Culprit:
    subject: str
    point: str


@dataclass(frozen=True)
class Evidence:
    """One row under the answer, such as `checked   7 of 20 releases`. The text may have several lines."""

    label: str
    text: str


@dataclass(frozen=True)
class NextStep:
    label: str
    command: str


@dataclass(frozen=True)
class Change:
    """One difference between the last good trial and the first bad one. None stands for absent."""

    name: str
    what: Literal["dtype", "shape", "parameter", "buffer", "role", "saved", "config", "version"]
    before: str | None
    after: str | None
    of: str = ""
    """What it is: parameter, buffer, config value or package."""


@dataclass(frozen=True)
class Hunk:
    file: str
    text: str


@dataclass(frozen=True)
class CommitFacts:
    hash: str
    subject: str
    date: str
    pull_request: str | None = None
    """Its link."""
    original: str | None = None
    """The commit that this one was cherry-picked from."""
    hunks: tuple[Hunk, ...] = ()


@dataclass(frozen=True)
class StageSummary:
    axis: str
    subject: str
    find: Find = "regression"
    before: str | None = None
    after: str | None = None
    candidates: tuple[str, ...] = ()
    confidence: float | None = None
    status: SearchStatus = "inconclusive"
    points: tuple[str, ...] = ()
    """Those between the ends, older first."""
    flips: tuple[tuple[str, str], ...] = ()
    """Every change of verdict that was seen."""
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the stage's JSON."""


@dataclass(frozen=True)
class TrialSummary:
    id: str
    """Names the trial's record in the journal."""
    axis: str
    subject: str
    point: str
    verdict: Verdict
    reason: str
    seconds: float
    cached: bool


@dataclass(frozen=True)
class Cell:
    values: dict[str, str]
    status: RunStatus
    reason: str = ""
    scenario: str = ""
    group: int | None = None
    """Shared by the cells that fail in the same way, counted from 1."""
    trial: str | None = None
    seconds: float = 0


@dataclass(frozen=True)
class Result:
    command: Command
    status: Status
    headline: str
    """The answer in one sentence."""
    name: str = ""
    """The scenario's."""
    runner: str = "local"
    culprit: Culprit | None = None
    failure: Failure | None = None
    stages: tuple[StageSummary, ...] = ()
    changes: tuple[Change, ...] = ()
    """What bears most on the failure comes first."""
    commit: CommitFacts | None = None
    pin: str | None = None
    """A requirement that avoids the failure."""
    evidence: tuple[Evidence, ...] = ()
    """The rows that follow the failure, the changes and the commit."""
    output: str = ""
    """The end of a trial's log, where the reader needs it to go on."""
    next_steps: tuple[NextStep, ...] = ()
    emulated: bool = False
    stand_ins: tuple[str, ...] = ()
    """A sentence on each thing that stood in for the real one."""
    cells: tuple[Cell, ...] = ()
    good_trial: str | None = None
    """The id of the passing side of the final pair."""
    bad_trial: str | None = None
    trials: tuple[TrialSummary, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the JSON, such as a bump's `culprits`."""
    run: str = ""
    """The run's id, as `repro report --list` shows it."""
    why: tuple[Why, ...] = ()
    """One for each break."""

    @property
    def exit_status(self) -> int:
        if self.command == "bisect":
            return 0 if self.status in ("found", "range") else 1
        if self.status == "skipped":
            return 125 if self.command == "run" else 1
        return 0 if self.status in ("passed", "preexisting", "shrunk") else 1
