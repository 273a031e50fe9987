"""The search over a package's releases, and on from a regression to its fix."""

from dataclasses import replace
from itertools import groupby

from packaging.version import Version

from repro import progress
from repro.axes.points import release_at
from repro.axes.releases import ReleaseAxis
from repro.engine.trials import Trials
from repro.envs.anchor import Candidate
from repro.envs.index import known_releases, releases
from repro.errors import BadInput
from repro.search.positions import next_in_walk
from repro.stages.anchoring import anchor_for
from repro.stages.finding import Finding, no_answer
from repro.stages.request import Request
from repro.stages.search import search
from repro.stages.stage import Stage


def search_releases(request: Request, trials: Trials, trust_neighbours: bool = False) -> Finding:
    """With `trust_neighbours`, two named releases with none between them run once each, and are not confirmed."""
    package = request.package
    assert package is not None
    known_releases(package, request.where("package"))
    bad = release_at(package, request.bad or "latest", request.where("bad"))
    named = [release_at(package, request.good, request.where("good"))] if request.good else []
    if named and named[0].version == bad.version:
        raise BadInput(
            f"The good end and the bad end are both {package} {bad.version}.", "Give two different releases."
        )
    anchor = anchor_for(request.scenario, trials, package, Candidate.of(bad), *map(Candidate.of, named))
    axis = ReleaseAxis(request.scenario, anchor, [bad, *named])
    passing, failing = axis.position(named[0]) if named else None, axis.position(bad)
    confirm = not (trust_neighbours and passing in (failing - 1, failing + 1))
    return pinned(search(Stage(axis, request.scenario, trials), passing, failing, confirm))


def pinned(finding: Finding) -> Finding:
    """With the requirement that avoids the failure."""
    summary = finding.summary
    if summary.axis != "release" or summary.status not in ("found", "range"):
        return finding
    bound = f">={summary.after}" if summary.find == "fix" else f"<{summary.candidates[0]}"
    before, after = (Version(str(end)) for end in (summary.before, summary.after))
    between = (each for each in releases(summary.subject) if before < each.version < after)
    if yanked := [str(each.version) for each in between if each.yanked and not each.version.is_prerelease]:
        told = f"{', '.join(yanked)} came between them, and may hold the change. `repro run --at` tries one"
        finding = finding.adding("yanked", told)
    return replace(finding, pin=summary.subject + bound)


def search_fix(regression: Finding) -> Finding:
    """Goes on from a regression to its fix, and pins around the releases between the two."""
    stage, flip = regression.stage, regression.flip
    assert stage is not None and flip is not None and isinstance(stage.axis, ReleaseAxis)
    last_bad = flip.after
    for position, verdict in sorted(stage.verdicts().items()):
        if position > flip.after and verdict == "good":
            break
        last_bad = max(last_bad, position) if verdict == "bad" else last_bad
    fix = first_fix(stage, last_bad)
    if fix.flip is None:
        return replace(fix, companions=False)
    return replace(fix, pin=stage.axis.subject + _excluding(stage.axis, range(flip.before + 1, fix.flip.after)))


def first_fix(stage: Stage, bad: int) -> Finding:
    """Walks on from a release that fails, in doubling steps, to the first that passes."""
    labels = stage.axis.labels
    newest = len(labels) - 1
    if stage.trials.options.flaky and not stage.scenario.metric:
        from repro.stages.flaky import search_flaky

        return search_flaky(stage, None, bad, towards=newest)
    closed = stage.closed(bad, newest)
    if stage.judge(stage.observe(bad)).verdict != "bad":
        return no_answer(
            stage, None, bad, "not_reproduced", f"{stage.axis.subject} {labels[bad]} does not show the failure"
        )
    while (position := next_in_walk(stage.verdicts(), bad, newest, closed)) is not None:
        progress.narrowed(f"looking for a fix, {position - bad} releases on")
        stage.observe(position)
    verdicts = stage.verdicts()
    if passing := [position for position, verdict in verdicts.items() if verdict == "good" and position > bad]:
        return search(stage, min(passing), bad)
    last = max(position for position, verdict in verdicts.items() if verdict == "bad")
    headline = f"no later {stage.axis.subject} that was tried passes: {labels[last]} still fails"
    if last < newest:
        headline += ", and those after it cannot be tested or fail in another way"
    finding = no_answer(stage, newest, bad, "no_good_end", headline)
    return replace(finding, summary=replace(finding.summary, find="fix", before=labels[last]))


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
