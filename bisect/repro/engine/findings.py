"""What a search saw, as frozen values. describe/ puts them into words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from repro.axes.axis import Axis
from repro.engine.context import Context
from repro.engine.trials import Trial
from repro.envs.lock import Move
from repro.explain.why import Explanation
from repro.journal.result import Change as Difference
from repro.journal.result import CommitFacts, Culprit, Find, SearchStatus
from repro.search.positions import Change, Flip, Verdict
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement

NotReproduced = Literal[
    "passes", "fails otherwise", "too rare", "same", "better", "under",
    "same output", "other output", "same output back to", "shows expected",
]  # fmt: skip
NoGoodEnd = Literal[
    "good end fails alike", "good end does not pass", "none passes", "red at both ends", "fail as often", "over",
    "always shown", "nothing to compare with",
]  # fmt: skip
Inconclusive = Literal[
    "untestable", "no number", "not yet failed", "no good end yet", "ends may not differ", "gradual", "unclear",
    "out of time", "same lock", "packaging differs", "history lacks it", "not among these", "output varies",
]  # fmt: skip
Reason = NotReproduced | NoGoodEnd | Inconclusive
Topic = Literal[
    "only today", "fails today", "without shortcuts", "flaky", "swapped", "not swapped", "budget", "time", "yanked",
    "follows from the code", "all ignored", "newest that fits", "downgrade", "other side", "nightly commits", "mapped",
    "only on branch", "branch fails too", "merged by", "merging", "unrelated", "branch point", "inside merge",
    "suspects",
]  # fmt: skip


@dataclass(frozen=True)
class Ends:
    """Positions on an axis. A `good` after `bad` searches for the fix."""

    good: int | None
    bad: int
    beyond: int = 0
    """With no good end, the walk for one goes back. To have it go on instead, give the length of the axis."""

    @property
    def is_fix(self) -> bool:
        return (self.beyond if self.good is None else self.good) > self.bad

    @property
    def way(self) -> range:
        """From the good end, or the end of the walk, to the bad end."""
        first = max(self.beyond - 1, 0) if self.good is None else self.good
        return range(first, self.bad - 1, -1) if self.is_fix else range(first, self.bad + 1)

    @property
    def span(self) -> tuple[int, int]:
        return (self.bad, self.way[0]) if self.is_fix else (self.way[0], self.bad)

    def sides(self, flip: Flip) -> tuple[int, int]:
        """The passing position and the failing one."""
        return (flip.after, flip.before) if self.is_fix else (flip.before, flip.after)


@dataclass(frozen=True)
class Remark:
    topic: Topic
    facts: Mapping[str, object]


@dataclass(frozen=True)
class Rate:
    failures: int
    runs: int

    @property
    def estimate(self) -> float:
        return (self.failures + 0.5) / (self.runs + 1)


@dataclass(frozen=True)
class Rates:
    """What a flaky search counted: on each side of the change, and in all."""

    good: Rate
    bad: Rate
    overall: Rate
    trials: int
    chances: Mapping[int, float]
    """For each position, that the change is at it."""


@dataclass(frozen=True)
class Numbers:
    """What a metric search measured. Each change is in the axis's positions, from the older to the newer."""

    values: Mapping[int, list[float]]
    is_steady: bool
    whole: Change | None
    steps: tuple[Change, ...]
    main: Change | None


@dataclass(frozen=True, kw_only=True)
class Finding:
    context: Context
    """With all that the search has learned."""
    subject: str
    good: Trial | None = None
    bad: Trial | None = None
    failure: Failure | None = None
    remarks: tuple[Remark, ...] = ()
    pin: str | None = None
    """A requirement that avoids the failure."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """More keys for the stage's JSON."""

    @property
    def status(self) -> SearchStatus:
        return "inconclusive"

    @property
    def culprit(self) -> Culprit | None:
        return None

    def remarking(self, topic: Topic, **facts: object) -> Self:
        return replace(self, remarks=(*self.remarks, Remark(topic, facts)))

    def remark(self, topic: Topic) -> Remark | None:
        return next((each for each in self.remarks if each.topic == topic), None)


@dataclass(frozen=True, kw_only=True)
class NotSearched(Finding):
    axis: str
    find: Find
    cause: str


@dataclass(frozen=True, kw_only=True)
class OnAxis(Finding):
    axis: Axis
    ends: Ends
    judgements: Mapping[int, Judgement]
    """Of each position that was tried."""
    spread: Rates | Numbers | None = None

    @property
    def verdicts(self) -> dict[int, Verdict]:
        return {position: judgement.verdict for position, judgement in self.judgements.items()}

    def withdrawn(self, reason: Reason, **facts: object) -> "NoAnswer":
        """The same search, for a chain that finds that it names nobody."""
        kept = ("context", "subject", "axis", "ends", "judgements", "bad", "failure")
        return NoAnswer(
            **{name: getattr(self, name) for name in kept}, reason=reason, position=self.ends.bad, facts=facts
        )


@dataclass(frozen=True, kw_only=True)
class NoAnswer(OnAxis):
    reason: Reason
    position: int
    """The point that the reason speaks of."""
    shown: Trial | None = None
    """The trial whose output the reader needs in order to go on."""
    facts: Mapping[str, object] = field(default_factory=dict)

    @property
    def status(self) -> SearchStatus:
        if self.reason in get_args(NotReproduced):
            return "not_reproduced"
        return "no_good_end" if self.reason in get_args(NoGoodEnd) else "inconclusive"


@dataclass(frozen=True, kw_only=True)
class LocksDiffer(OnAxis):
    """One point passes with one lock and shows the hunted failure with another."""

    good: Trial
    bad: Trial
    position: int


@dataclass(frozen=True, kw_only=True)
class Narrowed(OnAxis):
    """A range that holds the change. Unless it is a `Boundary`, a budget ran out, and nothing may build on it."""

    flip: Flip
    confidence: float | None
    passing: Counter[Verdict]
    failing: Counter[Verdict]
    """The verdicts of the two sides' runs."""

    @property
    def status(self) -> SearchStatus:
        return "range"


@dataclass(frozen=True, kw_only=True)
class Boundary(Narrowed):
    """Two points that were seen to differ, with nothing between them that can be tested."""

    good: Trial
    bad: Trial
    is_confirmed: bool = True
    """False where that was left to the next search."""
    commit: CommitFacts | None = None

    @property
    def status(self) -> SearchStatus:
        return "found" if self.flip.is_exact else "range"

    @property
    def culprit(self) -> Culprit | None:
        position = self.flip.before if self.remark("downgrade") else self.flip.after
        is_named = self.flip.is_exact and self.axis.name != "date"
        return Culprit(self.subject, self.axis.labels[position]) if is_named else None


@dataclass(frozen=True, kw_only=True)
class Blame(Finding):
    """Which of the packages that differ between two locks the failure needs."""

    moves: Mapping[str, Move]
    suspects: tuple[str, ...]
    """`subject` is the one that leads the others."""
    verdict: Literal["found", "range", "inconclusive"]
    """`range` where some could not be tried apart, and `inconclusive` where a repeat disagreed."""

    @property
    def status(self) -> SearchStatus:
        return self.verdict

    @property
    def culprit(self) -> Culprit | None:
        pin = self.moves[self.subject].after
        return Culprit(self.subject, pin.version if pin else "removed") if self.verdict == "found" else None


@dataclass(frozen=True)
class Chain:
    """Every search of one command, in order."""

    findings: tuple[Finding, ...]
    main: Finding
    """The one that gives the answer."""
    changes: tuple[Difference, ...]
    counterpart: str | None = None
    """The package that `--both-sides` would search."""
    why: Explanation | None = None
