"""The answer to a bump. It is read back from JSON too, which a second workflow cannot trust, so it validates itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from repro.journal.why import Why

Status = Literal["passed", "found", "preexisting", "inconclusive"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Change(Part):
    """One package of the bump. Each end is a version or a URL, and None where the package is absent."""

    package: str
    old: str | None = Field(validation_alias="from", serialization_alias="from")
    to: str | None


class FirstBadCommit(Part):
    hash: str
    subject: str = ""
    url: str | None = None


class Culprit(Change):
    group: int
    """Shared by culprits that fail only together. It is the number of their finding."""
    last_good: str | None = None
    first_bad: str | None = None
    """None unless it was seen to fail and its neighbour `last_good` to pass."""
    candidates: tuple[str, ...] = ()
    """The releases that may be the first bad one, where skips or the time budget left several."""
    commit: FirstBadCommit | None = None
    note: str = ""
    """Why the search for the release or the commit stopped short."""
    stays: bool = False
    """Whether the advice keeps it at its old version, because no later one has passed the whole command."""
    is_named: bool = True
    """Whether a dependency file names it."""
    limit_in: str | None = None
    """The file that needs a limit on it, where the project does not require it itself."""


class Break(Part):
    """The tests that one release turns red."""

    package: str
    last_good: str | None = None
    first_bad: str | None = None
    tests: tuple[str, ...] = ()
    failure: str = ""
    group: int = 1


class Finding(Part):
    """One failure, and the evidence against the culprits of its group."""

    group: int
    scenario: str
    failure: str
    tests: tuple[str, ...] = ()
    output: str = ""
    """The end of what a failing trial printed."""
    changed: tuple[str, ...] = ()
    """What differs between the last good and the first bad trial, a line each."""
    carried: tuple[Change, ...] = ()
    """Changes that the culprits require."""
    hidden: bool = False
    """Whether it showed only once the earlier culprits were held back."""
    passed: int = 0
    """The fewest times that a set without one of the culprits passed."""
    failed: int = 0


class Safe(Part):
    """The largest part of the bump that was seen to pass."""

    pins: tuple[str, ...]
    """Every package of the bump that is installed there, at its new version or its old one."""
    held: tuple[Change, ...]


class Row(Part):
    label: str
    text: str


class ShrunkFile(Part):
    path: str
    text: str
    language: Literal["python", "yaml"] = "python"


class Bump(Part):
    status: Status
    reason: str = ""
    """What kept the answer from being whole."""
    next_step: str = ""
    python: str = ""
    moves: tuple[Change, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    findings: tuple[Finding, ...] = ()
    safe: Safe | None = None
    suspects: tuple[Change, ...] = ()
    """Changes that hold a cause which was not narrowed further."""
    out_of_time: bool = False
    already_failing: tuple[str, ...] = ()
    """Failures that the old state has too."""
    output: str = ""
    """The end of what the trial printed that `reason` speaks of."""
    breaks: tuple[Break, ...] = ()
    whys: tuple[Why, ...] = ()
    """For each break, the advice, and the guilty change if that was asked for."""
    shrunk: tuple[ShrunkFile, ...] = ()
    """The smallest code that shows a break, if the Action was asked for it."""
    untested: tuple[str, ...] = ()
    """The files and the packages that changed, and that no trial had in both forms."""
    nothing_moved: bool = False
    command: str = ""
    """The project's evident test command, if none was given."""
    written: tuple[str, ...] = ()
    patch: str = ""
    evidence: tuple[Row, ...] = ()
    """What the run as a whole rests on, such as reused trials."""
