"""Finds the cause among the packages that differ between a passing lock and a failing one, then its release."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from repro.axes.axis import Axis, Setup
from repro.axes.releases import ReleaseAxis
from repro.chains.anchoring import device_of
from repro.chains.releases import pinned, release_of
from repro.engine.context import Context
from repro.engine.findings import Blame, Boundary, Ends, Finding, LocksDiffer, Narrowed, OnAxis
from repro.engine.minimise import minimise, prove
from repro.engine.search import search
from repro.engine.trials import OutOfTime, Spot, Trials
from repro.envs.agreement import from_conda, mixed, needs_between
from repro.envs.lock import PYTHON, Lock, Pin
from repro.envs.locked_anchor import LockedAnchor
from repro.search.subsets import Changes

# A companion's own boundary may point to a further one.
_DEEPEST = 3
_MOST_NAMED = 3


def follow_companions(finding: Finding) -> list[Finding]:
    """The finding, then the searches that it leads to for as long as one points to its companions."""
    findings, is_fix = [finding], isinstance(finding, OnAxis) and finding.ends.is_fix
    for _ in range(_DEEPEST):
        match findings[-1]:
            case LocksDiffer() | Boundary(axis=Axis(name="date")) as differing:
                findings += _blame(differing, is_fix)
    return findings


def _blame(differing: LocksDiffer | Boundary, is_fix: bool) -> list[Finding]:
    failing, before = differing.bad.setup, differing.good.setup.lock
    moves = {move.name: move for move in before.moves_to(failing.lock)}
    build = partial(moving, before, failing)
    subset = minimise(frozenset(moves), build, differing.context, needs_between(before, failing.lock))
    if not subset.causes:
        return []
    cause, context = subset.causes[0], subset.context
    unit, suspects = (cause.blamed or cause.unsure)[-1], frozenset[str]().union(*cause.blamed, *cause.unsure)
    blame = Blame(
        context=context, subject=leading(unit, before, failing.lock), moves=moves, suspects=tuple(sorted(suspects)),
        good=differing.good, bad=differing.bad, failure=differing.failure, verdict="range" if cause.unsure else "found",
    )  # fmt: skip
    if not cause.blamed:
        return [blame]
    # The first subject stays where it was, and so does the other half of a pair that fails only together.
    held = (suspects - unit | {failing.subject or ""}) - {blame.subject}
    releases = search_between(
        blame.subject, build(cause.applied - unit)[1].lock, build(cause.applied)[1], held, context
    )
    if isinstance(releases, Boundary | LocksDiffer):
        return [blame, releases.remarking("downgrade") if releases.ends.is_fix and not is_fix else releases]
    try:
        is_proved = not prove(cause, build, context).refuted
    except OutOfTime:
        is_proved = False
    return [blame if is_proved else replace(blame, verdict="inconclusive"), *filter(None, [releases])]


def moving(before: Lock, after: Setup, applied: Changes) -> tuple[Spot, Setup]:
    """`before`, with these packages as they are in `after`."""
    lock = mixed(before, after.lock, applied)
    names = [move.name for move in before.moves_to(lock)]
    names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"] if names[_MOST_NAMED + 1 :] else names[_MOST_NAMED:]
    label = "everything" if names and lock.key == after.lock.key else ", ".join(names) or "nothing"
    return Spot("package", "moving", label), replace(after, lock=lock)


def leading(unit: Changes, before: Lock, after: Lock) -> str:
    """Of packages that move together, the one that requires the others. The cross-check may yet point to another."""
    if PYTHON in unit:
        return PYTHON
    rest = after.target.with_conda(package for package in after.target.conda if package.name not in unit)
    required = needs_between(replace(after.without(*unit), target=rest), after) if len(unit) > 1 else {}
    others = {other for name in unit for other in required.get(name, ()) if other != name}
    # A conda package that is only built anew, for another one's sake, has no releases to search.
    both = {
        move.name for move in before.moves_to(after) if move.before and move.after and "=" not in move.after.version
    }
    both |= {name for name in unit if _from_pip_and_conda(name, before, after)}
    return min(unit, key=lambda name: (name not in both, name in others, name))


def _from_pip_and_conda(name: str, before: Lock, after: Lock) -> tuple[Pin, Pin] | None:
    """Its two versions, if one lock has it from pip and the other from conda, by whatever name."""
    if bool(before.get(name)) == bool(after.get(name)):
        return None
    old, new = (lock.get(name) or from_conda(lock.target).get(name) for lock in (before, after))
    return (old, new) if old and new else None


def search_between(name: str, passing: Lock, failing: Setup, held: Collection[str], context: Context) -> OnAxis | None:
    """Searches a package's releases between two locks, while the rest of them stays. None if it has no two there."""
    if name == PYTHON and not failing.lock.target.get(PYTHON):
        return _search_pythons(passing, failing, context)
    found = releases_between(name, passing, failing, frozenset(held), context.trials)
    return pinned(search(*found, context)) if found else None


def releases_between(
    name: str, passing: Lock, failing: Setup, held: Changes, trials: Trials
) -> tuple[Axis, Ends] | None:
    move = next((move for move in passing.moves_to(failing.lock) if move.name == name), None)
    is_condas = not failing.lock.get(name) or failing.lock.get(name) == passing.get(name)
    versions = (move.before.version, move.after.version) if move and move.before and move.after else None
    if versions and is_condas and (found := _conda_releases(name, passing, failing, held, versions)):
        return found
    if pins := _from_pip_and_conda(name, passing, failing.lock):  # Pip's build of its version stands for conda's.
        passing, failing = passing.with_pins(pins[0]), replace(failing, lock=failing.lock.with_pins(pins[1]))
    good, bad = release_of(passing, name), release_of(failing.lock, name)
    if not good or not bad or good.version == bad.version:
        return None
    device, lock = device_of(failing.scenario, trials), failing.lock
    anchor = LockedAnchor(lock.target, (), name, device=device, base=lock, passing=passing, held=held)
    axis = ReleaseAxis(failing.scenario, anchor, [good, bad])
    return axis, Ends(axis.position(good), axis.position(bad))


def as_on_the_index(found: Boundary) -> OnAxis | None:
    """A conda package's final pair again, with pip's builds of the two laid over it. Commits are built like those."""
    name, good, bad = found.subject, found.good.setup, found.bad.setup
    old, new = (setup.lock.target.get(name) for setup in (good, bad))
    if not (old and new and new.is_for_python):
        return None
    failing = replace(bad, lock=bad.lock.with_pins(Pin(name, new.version)))
    return search_between(name, good.lock.with_pins(Pin(name, old.version)), failing, (), found.context)


def _conda_releases(
    name: str, passing: Lock, failing: Setup, held: Changes, versions: tuple[str, str]
) -> tuple[Axis, Ends] | None:
    from repro.axes.conda_releases import CondaReleaseAxis

    axis = CondaReleaseAxis(name, passing, failing, held, versions)
    return (axis, Ends(*map(axis.labels.index, versions))) if set(versions) <= set(axis.labels) else None


def _search_pythons(passing: Lock, failing: Setup, context: Context) -> OnAxis | None:
    """The minor version, and then the patch, if that search finds one."""
    from repro.axes.minors import MinorAxis
    from repro.chains.pythons import search_patches

    if passing.target.python == failing.lock.target.python or passing.target.conda:
        return None
    axis = MinorAxis(passing, failing, lambda python: context.trials.runner.target(python, failing.scenario))
    ends = Ends(0, len(axis.labels) - 1) if axis.ends[0] is passing else Ends(len(axis.labels) - 1, 0)
    minors = search(axis, ends, context)
    patches = next(iter(search_patches(minors)), None) if isinstance(minors, Boundary) else None
    if isinstance(patches, Narrowed | LocksDiffer):
        return patches
    # Two patch releases are not neighbours.
    return None if isinstance(minors, Narrowed) and passing.target.minor == failing.lock.target.minor else minors
