"""The search over a package's commits: on from a pair of releases, or between git refs."""

from functools import partial

from packaging.version import Version

from repro import progress
from repro.axes.axis import PackageAxis, Setup
from repro.axes.commits import Released, candidate_of, date_of, name_of, required_python
from repro.axes.history import refs
from repro.axes.history.layout import Layouts
from repro.axes.history.log import commit_at, is_ancestor
from repro.axes.history.mirror import Mirror
from repro.axes.history.releases import Match, matched, tagged
from repro.axes.points import is_release, release_at
from repro.axes.pythons import python_for
from repro.chains.anchoring import anchor_on, requirements_beside
from repro.chains.blame import as_on_the_index, follow_companions
from repro.chains.commits.facts import with_facts
from repro.chains.commits.held_tests import hold_tests
from repro.chains.commits.lines import End, History, Lead, Searched
from repro.chains.commits.repositories import commit_named, mirror_for, mirror_named_by
from repro.engine.context import Context
from repro.engine.findings import Boundary, Finding, NotSearched
from repro.engine.request import Request
from repro.engine.trials import Spot, Trials
from repro.envs import index
from repro.envs.anchor import Anchor, Candidate
from repro.envs.layers import layer_of
from repro.envs.lock import Pin, Target
from repro.envs.releases import MINORS, allows_python
from repro.errors import BadInput, Untestable
from repro.journal.result import Find
from repro.scenario.model import requirement_name


def search_commits(releases: Boundary, repo: str | None, lead: Lead | None = None) -> list[Finding]:
    """Where that cannot start, the one finding says why, and the releases remain the answer."""
    axis, flip, is_fix = releases.axis, releases.flip, releases.ends.is_fix
    if not isinstance(axis, PackageAxis):
        if isinstance(again := as_on_the_index(releases), Boundary):
            return search_commits(again, repo)
        cause = "only a package whose builds on the index fail in the same way has its commits searched"
        return [
            NotSearched(context=releases.context, axis="commit", subject=axis.subject, find="regression", cause=cause)
        ]
    sides = zip((flip.before, flip.after), (releases.good, releases.bad)[:: -1 if is_fix else 1], strict=True)
    ends, target = [Released(axis.candidate(position), trial.setup) for position, trial in sides], axis.anchor.target
    try:
        mirror = Mirror.open(repo) if repo else mirror_named_by(_pin(axis.subject, ends[1]), target)
        older, newer = releases.context.trials.together(partial(_end_at, mirror, axis.subject, e, target) for e in ends)
        layouts = Layouts(mirror, axis.subject, target)
        history = History(releases.context, axis.anchor, layouts, lead=lead)
        return _findings(history.search(older, newer, is_fix), older, newer)
    except (BadInput, Untestable) as error:
        find: Find = "fix" if is_fix else "regression"
        return [NotSearched(context=releases.context, axis="commit", subject=axis.subject, find=find, cause=str(error))]


def search_refs(request: Request, trials: Trials) -> list[Finding]:
    mirror = mirror_for(request, trials)
    typed = [request.bad or _default_bad_end(request), *([request.good] if request.good else [])]
    points = [_point_at(request, mirror, text) for text in typed]
    try:
        anchor, layouts = _anchored(request, trials, mirror, points)
        bad, *others = (
            End(Match(point)) if isinstance(point, str) else _end_at(mirror, layouts.name, point, anchor.target)
            for point in points
        )
    except Untestable as error:
        raise BadInput(
            f"A release among the ends cannot be read: {error.cause}.", "Give its commit in its place."
        ) from None
    history = History(Context.of(request.scenario, trials), anchor, layouts)
    if not others:
        if mirror.cut_off:
            mirror.refresh()
        return _findings(history.walk_back(bad), bad)
    good = others[0]
    if good.match.commit == bad.match.commit and not (good.release or bad.release):
        raise BadInput(f"The good end and the bad end are both {bad.match.commit[:10]}.", "Give two different commits.")
    is_fix = _is_newer(layouts, good, bad)
    return _findings(history.search(*((bad, good) if is_fix else (good, bad)), is_fix), good, bad)


def setup_at_ref(request: Request, trials: Trials) -> tuple[Spot, Setup]:
    assert request.package is not None and request.bad is not None
    if not request.repo and _is_mistyped_version(request.bad):
        release_at(request.package, request.bad, request.where("bad"))
    mirror = mirror_for(request, trials)
    commit = commit_named(mirror, request.bad)
    _announce(mirror, request.bad, commit)
    anchor, layouts = _anchored(request, trials, mirror, [commit])
    lock = anchor.lock(candidate_of(layouts, commit_at(mirror, commit)))
    return Spot("commit", request.package, commit), Setup(request.scenario, lock, request.package)


def with_repository(request: Request, trials: Trials) -> Request:
    """Refuses a --repo that is none before any trial, and adds the held tests."""
    if request.repo and request.commits:
        Mirror.open(request.repo)
    return hold_tests(request, trials) if request.held_tests else request


def has_only_tags(request: Request) -> bool:
    """Whether an end is spelt like a version that the index lacks, so that it can only be a tag of --repo."""
    if not request.repo or not request.package:
        return False
    known = index.releases(request.package)
    versions = filter(None, (index.parse_version(end) for end in (request.good, request.bad) if end))
    missing = [str(version) for version in versions if not index.release_of(known, version)]
    return not known or any(tagged(Mirror.open(request.repo), request.package, version) for version in missing)


def _findings(searched: Searched, *ends: End) -> list[Finding]:
    finding = with_facts(searched)
    for end in ends:
        if end.release and not end.is_exact and isinstance(finding, Boundary):
            facts = {"commit": end.match.commit[:10], "differing": end.match.differing}
            finding = finding.remarking("mapped", release=end.release.candidate.version, **facts)
    return follow_companions(finding)


def _pin(package: str, release: Released) -> Pin:
    return (release.setup and release.setup.lock.get(package)) or Pin(package, release.candidate.version)


def _end_at(mirror: Mirror, package: str, release: Released, target: Target) -> End:
    version = release.candidate.version
    with progress.Activity(f"finding the commit of {package} {version}"):
        match = tagged(mirror, package, version)
        match = match or matched(
            mirror, package, version, layer_of(_pin(package, release), target), release.candidate.date
        )
    return End(match, release)


def _default_bad_end(request: Request) -> str:
    """After a good commit, the newest state of the repository is what is most likely meant."""
    return "HEAD" if request.good or not index.releases(request.package or "") else "latest"


def _point_at(request: Request, mirror: Mirror, typed: str) -> str | Released:
    """A commit's hash, or a release that has no tag."""
    assert request.package is not None
    if is_release(typed) and not refs.find(mirror, typed):
        version = index.parse_version(typed)
        if not (match := version and tagged(mirror, request.package, str(version))):
            return Released(Candidate.of(release_at(request.package, typed)))
        commit = match.commit
    else:
        commit = commit_named(mirror, typed)
    _announce(mirror, typed, commit)
    return commit


def _announce(mirror: Mirror, typed: str, commit: str) -> None:
    found = commit_at(mirror, commit)
    progress.note(f"{typed} is {name_of((found,))}: {found.subject}")


def _anchored(request: Request, trials: Trials, mirror: Mirror, ends: list[str | Released]) -> tuple[Anchor, Layouts]:
    """The first end is the bad one. If it cannot be laid out, the anchor has no bad end, and its trial will say why."""
    assert request.package is not None
    scenario, package = request.scenario, request.package
    requirements = requirements_beside(scenario, package)
    beside = scenario.model_copy(update={"packages": tuple(t for t in requirements if requirement_name(t) != package)})
    dated = [
        end.candidate if isinstance(end, Released) else Candidate("", date_of(commit_at(mirror, end))) for end in ends
    ]
    oldest = min((each.date for each in dated if each.date), default=None)
    minor = python_for(beside, [each.release for each in dated if each.release], oldest)

    def laid_out_for(python: str) -> tuple[Target, Layouts]:
        target = trials.runner.target(python, scenario)
        return target, Layouts(mirror, package, target)

    target, layouts = laid_out_for(minor)
    bad: Candidate | None = dated[0]
    if isinstance(ends[0], str):
        commit = commit_at(mirror, ends[0])
        try:
            required = required_python(layouts, layouts.pin(commit))
            if not scenario.python and not allows_python(required, target.python):
                newer = next((each for each in MINORS if allows_python(required, f"{each}.99")), minor)
                target, layouts = laid_out_for(newer)
            bad = candidate_of(layouts, commit)
        except Untestable:
            bad = None
    return anchor_on(target, scenario, trials, package, bad, *dated[1:]), layouts


def _is_newer(layouts: Layouts, one: End, other: End) -> bool:
    """By ancestry, and for ends on different branches by their versions."""
    if one.match.commit != other.match.commit:
        for older, newer in ((one, other), (other, one)):
            if is_ancestor(layouts.mirror, older.match.commit, newer.match.commit):
                return newer is one

    def version(end: End) -> Version:
        commit = commit_at(layouts.mirror, end.match.commit)
        return Version(end.release.candidate.version if end.release else layouts.pin(commit).version)

    try:
        return version(one) > version(other)
    except Untestable:
        return False


def _is_mistyped_version(typed: str) -> bool:
    return typed.lstrip("v")[:1].isdigit() and "." in typed and not any(mark in typed for mark in "-/~^")
