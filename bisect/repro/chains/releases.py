"""The search over a package's releases, on from a regression to its fix, and across to the other of two packages."""

from dataclasses import replace
from itertools import groupby, takewhile

from repro import progress
from repro.axes.points import release_at
from repro.axes.releases import ReleaseAxis
from repro.chains.anchoring import anchor_for, anchor_on, installable
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, Narrowed, OnAxis
from repro.engine.request import Request
from repro.engine.search import search
from repro.envs import index
from repro.envs.anchor import Candidate
from repro.envs.lock import Lock
from repro.envs.releases import Release
from repro.errors import BadInput
from repro.scenario.model import requirement_name

_OTHER = {"transformers": "torch", "torch": "transformers"}


def search_releases(request: Request, context: Context, trust_neighbours: bool) -> OnAxis:
    """With `trust_neighbours`, two named releases with none between them run once each, and are not confirmed."""
    package, trials = request.package, context.trials
    assert package is not None
    index.known_releases(package, request.where("package"))
    named = [release_at(package, request.good, request.where("good"))] if request.good else []
    asked, bad = installable(request, trials, *named)
    if named and named[0].version == bad.version:
        raise BadInput(
            f"The good end and the bad end are both {package} {bad.version}.", "Give two different releases."
        )
    anchor = anchor_for(request.scenario, trials, package, Candidate.of(bad), *map(Candidate.of, named))
    axis = ReleaseAxis(request.scenario, anchor, [bad, *named])
    farthest = axis.labels.index(request.oldest) + 1 if request.oldest in axis.labels else 0
    ends = Ends(axis.position(named[0]) if named else None, axis.position(bad), min(farthest, axis.position(bad)))
    found = pinned(search(axis, ends, context, not (trust_neighbours and named and len(ends.way) == 2)))
    if asked is bad:
        return found
    return found.remarking(
        "newest that fits", taken=bad.version, newest=asked.version, why=asked.obstacle(anchor.target)
    )


def pinned(found: OnAxis) -> OnAxis:
    """With the requirement that avoids the failure."""
    if not isinstance(found, Narrowed) or not isinstance(axis := found.axis, ReleaseAxis):
        return found
    before, after = (axis.releases[position].version for position in (found.flip.before, found.flip.after))
    between = (each for each in index.releases(found.subject) if before < each.version < after)
    if yanked := [str(each.version) for each in between if each.yanked and not each.version.is_prerelease]:
        found = found.remarking("yanked", releases=", ".join(yanked))
    bound = f">={after}" if found.ends.is_fix else f"<{axis.labels[found.flip.candidates[0]]}"
    return replace(found, pin=found.subject + bound)


def search_fix(regression: Boundary) -> OnAxis:
    """Goes on from a regression to its fix, and pins around the releases between the two."""
    axis, flip = regression.axis, regression.flip
    assert isinstance(axis, ReleaseAxis)
    later = takewhile(lambda seen: seen[1] != "good", (s for s in regression.verdicts.items() if s[0] >= flip.after))
    last_bad = max((position for position, verdict in later if verdict == "bad"), default=flip.after)
    fix = search(axis, Ends(None, last_bad, len(axis.labels)), regression.context)
    if not isinstance(fix, Boundary):
        return fix
    return replace(fix, pin=axis.subject + _excluding(axis, range(flip.before + 1, fix.flip.after)))


def _excluding(axis: ReleaseAxis, broken: range) -> str:
    """`!=1.2.0,!=1.2.1`, or `!=1.2.*` for a series of which every release is broken."""

    def series(position: int) -> tuple[int, ...]:
        return axis.releases[position].version.release[:2]

    clauses = []
    for name, group in groupby(broken, series):
        members = list(group)
        is_whole = len(members) > 1 and len(members) == sum(series(each) == name for each in range(len(axis.labels)))
        clauses += [f"{'.'.join(map(str, name))}.*"] if is_whole else [axis.labels[each] for each in members]
    return ",".join(f"!={clause}" for clause in clauses)


def counterpart_of(releases: Boundary) -> str | None:
    """torch for transformers, and the other way round, if the failing lock has a release of it."""
    other = _OTHER.get(releases.subject)
    pin = releases.bad.setup.lock.get(other) if other else None
    return other if pin and not pin.url and not pin.tree else None


def search_counterpart(releases: Boundary) -> list[OnAxis]:
    """Holds the failing release, and moves the other package: on to a fix, or back if this side has the fix."""
    setup, subject, other = releases.bad.setup, releases.subject, counterpart_of(releases)
    current, held = release_of(setup.lock, other or ""), release_of(setup.lock, subject)
    if not (other and current and held):
        progress.note("--both-sides needs both transformers and torch, so there is no other side to search.")
        return []
    asked = (*(t for t in setup.scenario.requirements if requirement_name(t) != subject), f"{subject}=={held.version}")
    holding = setup.scenario.model_copy(update={"packages": asked})
    anchor = anchor_on(setup.lock.target, holding, releases.context.trials, other, Candidate.of(current))
    axis = ReleaseAxis(setup.scenario, anchor, [current])
    ends = Ends(None, axis.position(current), 0 if releases.ends.is_fix else len(axis.labels))
    found = pinned(search(axis, ends, releases.context))
    return [replace(found, pin=None).remarking("other side", held=f"{subject} {held.version}", pin=found.pin)]


def release_of(lock: Lock, name: str) -> Release | None:
    pin = lock.get(name)
    version = index.parse_version(pin.version.partition("+")[0]) if pin and not pin.url and not pin.tree else None
    return index.release_of(index.releases(name), version) if version else None
