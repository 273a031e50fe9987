"""What a stage found, and the sentences that say so."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from repro.axes.axis import Setup
from repro.engine.trials import Spot, Trial
from repro.journal.result import CommitFacts, Culprit, Evidence, Find, NextStep, SearchStatus, StageSummary
from repro.search.positions import Flip, flips
from repro.stages.stage import Stage
from repro.verdict.failure import Failure
from repro.verdict.hunt import Hunt, Judgement

_MOST_LISTED = 12
_MOST_POINTS_KEPT = 5000


@dataclass(frozen=True)
class Finding:
    summary: StageSummary
    headline: str
    hunt: Hunt
    stage: Stage | None = None
    flip: Flip | None = None
    """The positions on either side of the change, for the statuses `found` and `range`."""
    good: Trial | None = None
    """The passing side of the change, or the passing end."""
    bad: Trial | None = None
    failure: Failure | None = None
    culprit: Culprit | None = None
    companions: bool = False
    """Whether `good` and `bad` have the same point, so that another package that differs between them is the cause."""
    unconfirmed: bool = False
    """Whether it left the confirmation to the next stage."""
    shown: Trial | None = None
    """The trial whose output the reader needs in order to go on."""
    commit: CommitFacts | None = None
    pin: str | None = None
    evidence: tuple[Evidence, ...] = ()
    next_steps: tuple[NextStep, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the result's JSON."""
    weigh: Callable[[Setup, Spot], tuple[Trial, Judgement]] | None = None
    """Judges another lock by as many trials as it takes, where one proves nothing. Gives a typical one."""

    @property
    def status(self) -> SearchStatus:
        return self.summary.status

    def adding(self, label: str, text: str) -> "Finding":
        return replace(self, evidence=(*self.evidence, Evidence(label, text)))


def summary_of(stage: Stage, good: int | None, bad: int, status: SearchStatus = "inconclusive") -> StageSummary:
    low, high = sorted((min(stage.seen, default=bad) if good is None else good, bad))
    labels = stage.axis.labels
    shown = (
        range(low, high + 1) if high - low < _MOST_POINTS_KEPT else sorted(p for p in stage.seen if low <= p <= high)
    )
    find: Find = "fix" if good is not None and good > bad else "regression"
    changes = tuple((labels[flip.before], labels[flip.after]) for flip in flips(stage.verdicts(), low, high))
    points = tuple(labels[position] for position in shown)
    return StageSummary(stage.axis.name, stage.axis.subject, find, status=status, points=points, flips=changes)


def no_answer(
    stage: Stage, good: int | None, bad: int, status: SearchStatus, headline: str, shown: Trial | None = None
) -> Finding:
    failure = next(iter(stage.hunt.failures), None) or (stage.judge(shown).failure if shown else None)
    failing = stage.standing(bad) if stage.tally(bad)["bad"] else None
    return Finding(
        summary_of(stage, good, bad, status), headline, stage.hunt, stage, bad=failing, failure=failure, shown=shown
    )


def answer(
    stage: Stage, good: int, bad: int, flip: Flip, confidence: float | None = 1.0, exact: bool = True
) -> Finding:
    """The finding for a flip between the ends `good` and `bad`. `exact=False` keeps it a range whatever its width."""
    axis, is_fix = stage.axis, good > bad
    is_found = exact and flip.is_exact
    summary = replace(
        summary_of(stage, good, bad, "found" if is_found else "range"),
        before=axis.labels[flip.before],
        after=axis.labels[flip.after],
        candidates=tuple(axis.labels[position] for position in flip.candidates),
        confidence=confidence,
    )
    passing, failing = (flip.after, flip.before) if is_fix else (flip.before, flip.after)
    good_trial, bad_trial = _side(stage, passing, "good"), _side(stage, failing, "bad")
    old, new = ("fails", "passes") if is_fix else ("passes", "fails")
    before, after = axis.shown(flip.before), axis.shown(flip.after)
    headline = f"{axis.subject} {after} is the first {axis.name} that {new} ({before} {old})"
    if not is_found:
        count = len(flip.candidates)
        which = f"one of {count} {plural(axis.name)}" if count > 1 else f"probably that {axis.name}"
        headline = f"{axis.subject} {before} {old} and {after} {new}: the change is in {which}"
    finding = Finding(
        summary,
        headline,
        stage.hunt,
        stage,
        flip,
        good_trial,
        bad_trial,
        stage.judge(bad_trial).failure if bad_trial else None,
        Culprit(axis.subject, axis.labels[flip.after]) if is_found else None,
    )
    finding = finding.adding("checked", _counts(stage, good, bad, passing, failing))
    if hidden := _skips(stage, flip):
        finding = finding.adding("skipped", hidden)
    hunted = {failure.test for failure in stage.hunt.failures if failure.test}
    if bad_trial and (others := sorted(hunted & bad_trial.reading.tests_passed)):
        told = f"These pass at {axis.shown(failing)} and fail at the bad end. Run only them to find why:"
        finding = finding.adding("also", _listed([told, *others]))
    if len(summary.flips) > 1:
        seen = flips(stage.verdicts(), *sorted((good, bad)))
        rows = [f"{axis.shown(each.before)} -> {axis.shown(each.after)}: {_turn(stage, each)}" for each in seen]
        finding = finding.adding("flips", _listed(rows))
    return finding


def plural(word: str) -> str:
    return f"{word[:-1]}ies" if word.endswith("y") else f"{word}s"


def _side(stage: Stage, position: int, verdict: str) -> Trial | None:
    trials = stage.seen.get(position, [])
    return next((trial for trial in trials if stage.judge(trial).verdict == verdict), trials[0] if trials else None)


def _turn(stage: Stage, flip: Flip) -> str:
    return "starts to fail" if stage.verdicts()[flip.after] == "bad" else "passes again"


def _counts(stage: Stage, good: int, bad: int, passing: int, failing: int) -> str:
    low, high = sorted((good, bad))
    tried = sum(low <= position <= high for position in stage.seen)
    passes, failures, shown = stage.tally(passing), stage.tally(failing), stage.axis.shown
    return (
        f"{tried} of {high - low + 1} {plural(stage.axis.name)}; "
        f"{shown(passing)} passed {passes['good']} of {passes.total()} runs, "
        f"{shown(failing)} failed {failures['bad']} of {failures.total()}"
    )


def _skips(stage: Stage, flip: Flip) -> str:
    rows = []
    for position in flip.candidates[:-1]:
        reason = (
            stage.judge(stage.standing(position)).reason if position in stage.seen else stage.axis.obstacle(position)
        )
        if reason:
            rows.append(f"{stage.axis.shown(position)}: {reason}")
    return _listed(rows)


def _listed(rows: list[str]) -> str:
    more = [f"and {len(rows) - _MOST_LISTED} more; --json has them all"] if len(rows) > _MOST_LISTED else []
    return "\n".join(rows[:_MOST_LISTED] + more)
