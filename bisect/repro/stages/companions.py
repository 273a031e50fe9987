"""Finds the cause among the packages that differ between a passing lock and a failing one, then its release."""

from dataclasses import replace

from repro import progress
from repro.axes.releases import ReleaseAxis
from repro.engine.trials import Spot, Trials
from repro.envs import index
from repro.envs.agreement import mixed, needs_between
from repro.envs.anchor import Anchor
from repro.envs.lock import Lock, Move
from repro.journal.result import Culprit, StageSummary
from repro.scenario.model import requirement_name
from repro.search.subsets import Cause, Try, first_cause
from repro.stages.anchoring import wants_no_gpu
from repro.stages.finding import Finding
from repro.stages.releases import pinned
from repro.stages.search import search
from repro.stages.stage import Stage

# A companion's own boundary may point to a further one.
_DEEPEST = 3


def follow_companions(finding: Finding, trials: Trials) -> list[Finding]:
    """The finding, then the stages that it leads to for as long as one points to its companions."""
    findings = [finding]
    for _ in range(_DEEPEST):
        if not findings[-1].companions:
            break
        findings += _blame(findings[-1], trials)
    return findings


def _blame(finding: Finding, trials: Trials) -> list[Finding]:
    assert finding.good is not None and finding.bad is not None
    before, after = finding.good.setup.lock, finding.bad.setup.lock
    moves = {move.name: move for move in before.moves_to(after)}
    cause = _smallest_cause(finding, trials, sorted(moves))
    failing = mixed(before, after, cause.applied)
    units = cause.blamed or cause.unsure
    suspects = tuple(sorted(name for unit in (*cause.blamed, *cause.unsure) for name in unit))
    move = moves[_leading(units[-1], after, moves)]
    is_sure = bool(cause.blamed) and not cause.unsure
    summary = StageSummary(
        "package",
        move.name,
        "regression",
        _version(move, "before"),
        _version(move, "after"),
        suspects,
        1.0,
        "found" if is_sure else "range",
        tuple(sorted(moves)),
    )
    told = " with ".join(_told(moves[name]) for name in suspects)
    headline = (
        f"of {len(moves)} package{'s' * (len(moves) > 1)} that moved, the cause is {'' if is_sure else 'among: '}{told}"
    )
    named = replace(finding, summary=summary, headline=headline, companions=False, stage=None, flip=None, evidence=())
    if not cause.blamed:
        return [named]
    releases = _search_releases(finding, trials, move, failing, suspects)
    if releases is None:
        culprit = Culprit(move.name, summary.after or "removed")
        return [replace(named, culprit=culprit if is_sure and _holds(finding, trials, failing, units[-1]) else None)]
    return [named, releases]


def _smallest_cause(finding: Finding, trials: Trials, names: list[str]) -> Cause:
    assert finding.good is not None and finding.bad is not None
    before, after = finding.good.setup.lock, finding.bad.setup.lock
    needs = needs_between(before, after) if len(names) > 1 else {}
    seen: dict[frozenset[str], str] = {}
    while isinstance(step := first_cause(names, seen, needs), Try):
        progress.narrowed(f"{len(step.suspects)} of {len(names)} packages left")
        seen[step.applied] = _verdict(finding, trials, mixed(before, after, step.applied), step.applied)
    return step


def _verdict(finding: Finding, trials: Trials, lock: Lock, moved: frozenset[str], nth: int = 0) -> str:
    assert finding.bad is not None
    names = sorted(moved)
    label = ", ".join(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]) or "none"
    if finding.weigh:
        return finding.weigh(replace(finding.bad.setup, lock=lock), Spot("package", "moving", label))[1].verdict
    job = trials.job(replace(finding.bad.setup, lock=lock), "fresh" if nth else "warm", finding.hunt.tests)
    trial = trials.run(job, Spot("package", "moving", label), nth)
    trials.report(trial, judgement := finding.hunt.judge(trial.reading))
    return judgement.verdict


def _holds(finding: Finding, trials: Trials, failing: Lock, unit: frozenset[str]) -> bool:
    """Confirms a package that has no releases to search, because it was added or removed."""
    assert finding.good is not None
    passing = mixed(failing, finding.good.setup.lock, unit)
    runs = [(failing, unit, 1, "bad"), *((passing, frozenset[str](), nth, "good") for nth in range(1, 5))]
    return all(_verdict(finding, trials, lock, moved, nth) == wanted for lock, moved, nth, wanted in runs)


def _search_releases(
    finding: Finding, trials: Trials, move: Move, failing: Lock, suspects: tuple[str, ...]
) -> Finding | None:
    assert finding.bad is not None
    known = index.releases(move.name)
    ends = [
        pin and index.release_of(known, index.parse_version(pin.version.partition("+")[0]))
        for pin in (move.before, move.after)
    ]
    good, bad = ends
    if not good or not bad or good.version == bad.version:
        return None
    setup = finding.bad.setup
    # The first subject stays where it was, and so does the other half of a pair that fails only together.
    held = [
        pin for pin in failing.pins if pin.name != move.name and not pin.tree and pin.name in (setup.subject, *suspects)
    ]
    held = [
        pin for pin in held if pin.name == setup.subject or pin.name not in (move.after.needs if move.after else ())
    ]
    asked = [text for text in setup.scenario.requirements if requirement_name(text) not in {pin.name for pin in held}]
    requirements = (*asked, *(str(replace(pin, version=pin.version.removesuffix("+cpu"))) for pin in held))
    anchor = Anchor.around(failing, move.name, requirements, wants_no_gpu(setup.scenario))
    axis = ReleaseAxis(setup.scenario, anchor, [good, bad])
    stage = Stage(axis, setup.scenario, trials, finding.hunt)
    return pinned(search(stage, axis.position(good), axis.position(bad)))


def _leading(unit: frozenset[str], after: Lock, moves: dict[str, Move]) -> str:
    """Of packages that move together, the one that requires the others."""
    required = {name for pin in after.pins if pin.name in unit for name in pin.needs}
    return min(unit, key=lambda name: (not (moves[name].before and moves[name].after), name in required, name))


def _version(move: Move, side: str) -> str | None:
    pin = move.before if side == "before" else move.after
    return pin.version if pin else None


def _told(move: Move) -> str:
    if move.before and move.after:
        return f"{move.name} {move.before.version} -> {move.after.version}"
    return f"adding {move.name} {move.after.version}" if move.after else f"removing {move.name}"
