"""Cross-checks a flip whose two locks differ in more than the subject."""

from collections.abc import Callable
from functools import partial

from repro.axes.axis import Setup
from repro.engine.trials import Trial
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.stages.ends import companion_finding
from repro.stages.finding import Finding
from repro.stages.stage import Stage


def cross_check(finding: Finding, good_end: int, bad_end: int) -> Finding:
    """The finding as it is if the subject is the cause, and otherwise one that points to the companions."""
    stage, flip, good, bad = finding.stage, finding.flip, finding.good, finding.bad
    assert stage and flip and good and bad
    passing, failing = (flip.after, flip.before) if good_end > bad_end else (flip.before, flip.after)
    moved = _others(stage, good.setup.lock, bad.setup.lock)
    if not moved:
        return finding
    old_with_new = _swap(finding, passing, good, bad, f"with the companions of {stage.axis.shown(failing)}")
    if old_with_new and stage.judge(old_with_new).verdict == "bad":
        return companion_finding(stage, good_end, bad_end, good, old_with_new)
    is_cleared = old_with_new is not None and stage.judge(old_with_new).verdict == "good"
    if old_with_new and is_cleared:
        moved = _others(stage, old_with_new.setup.lock, bad.setup.lock)
    if moved and (
        new_with_old := _swap(finding, failing, bad, good, f"with the companions of {stage.axis.shown(passing)}")
    ):
        verdict = stage.judge(new_with_old).verdict
        if verdict == "bad":
            moved = [name for name in moved if name in _others(stage, good.setup.lock, new_with_old.setup.lock)]
        elif verdict == "good" and set(moved) & set(_others(stage, new_with_old.setup.lock, bad.setup.lock)):
            return companion_finding(stage, good_end, bad_end, new_with_old, bad)
    # What the subject forces to move went to its newest version, which may be younger than the subject itself.
    own_date = partial(stage.axis.setup, failing, "own date")
    then = _try(finding, failing, bad, "as of its own date", own_date) if moved else None
    if then and stage.judge(then).verdict == "good":
        return companion_finding(stage, good_end, bad_end, then, bad)
    if moved:
        return finding.adding(
            "swapped", f"{', '.join(moved)} moved too, and could not be tried apart from {stage.axis.subject}"
        )
    return finding.adding("swapped", "the other packages that moved are not the cause")


def _others(stage: Stage, one: Lock, other: Lock) -> list[str]:
    """The companions that differ. One that is only gone from `other` cannot be running there."""
    if stage.axis.name == "setting":
        return []
    return [move.name for move in one.moves_to(other) if move.name != stage.axis.subject and move.after]


def _swap(finding: Finding, position: int, own: Trial, other: Trial, label: str) -> Trial | None:
    assert finding.stage is not None
    return _try(finding, position, own, label, partial(finding.stage.axis.swapped, position, other.setup.lock))


def _try(finding: Finding, position: int, own: Trial, label: str, make: Callable[[], Setup | None]) -> Trial | None:
    stage = finding.stage
    assert stage is not None
    try:
        setup = make()
    except Untestable:
        return None
    if setup is None or setup.lock.key == own.setup.lock.key:
        return None
    if finding.weigh:
        spot = stage.spot(position)
        trial, judgement = finding.weigh(setup, spot._replace(point=f"{spot.point} {label}"))
        return trial if judgement.verdict == stage.judge(trial).verdict else None
    return stage.run(setup, position, stage.start, label=label)
