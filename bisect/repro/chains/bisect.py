"""`repro bisect`: date or setting, package, release, then fix, nightly or commit."""

import re
from difflib import get_close_matches

from repro.axes.patches import PYTHON
from repro.axes.points import is_release, parse_date
from repro.axes.releases import ReleaseAxis
from repro.chains.blame import follow_companions
from repro.chains.changes import changes_of
from repro.chains.imports import installing, lacked_by_the_ends
from repro.chains.points import checked, is_only_in_repository
from repro.chains.releases import counterpart_of, search_counterpart, search_fix, search_releases
from repro.chains.why.inquest import Inquest
from repro.engine.context import Context
from repro.engine.findings import Boundary, Chain, Finding
from repro.engine.request import Request
from repro.engine.trials import Trials


def bisect(request: Request, trials: Trials) -> Chain:
    request = checked(request, trials)
    inquest = Inquest(request.why)
    findings, main = _chain(request, trials, inquest, trust_neighbours=request.commits)
    match findings[0], main:
        case _, Boundary(commit=commit) if commit:
            pass
        case Boundary(axis=ReleaseAxis(), is_confirmed=False), _:  # No commit vouches for the releases.
            findings, main = _chain(request, trials, inquest, trust_neighbours=False)
    changes, counterpart = changes_of(main), counterpart_of(main) if isinstance(main, Boundary) else None
    return Chain(tuple(findings), main, changes, counterpart, inquest.explanation(main))


def _chain(request: Request, trials: Trials, inquest: Inquest, trust_neighbours: bool) -> tuple[list[Finding], Finding]:
    """Every search's finding, and the one that gives the answer."""
    findings = installing(
        request, lambda each: _first(each, Context.of(each.scenario, trials), trust_neighbours), lacked_by_the_ends
    )
    releases = findings[-1]
    if isinstance(releases, Boundary) and releases.subject == PYTHON and request.setting != PYTHON:
        from repro.chains.pythons import search_patches

        patches = search_patches(releases)
        return [*findings, *patches], next((each for each in patches if isinstance(each, Boundary)), releases)
    if not (isinstance(releases, Boundary) and isinstance(releases.axis, ReleaseAxis)):
        return findings, releases
    fix = [search_fix(releases)] if request.find_fix and not releases.ends.is_fix else []
    finer = _finer(request, releases, inquest)
    other = search_counterpart(releases) if request.both_sides else []
    main = next((each for each in reversed(finer) if isinstance(each, Boundary)), releases)
    return [*findings, *fix, *finer, *other], main


def _first(request: Request, context: Context, trust_neighbours: bool) -> list[Finding]:
    ends = [end for end in (request.good, request.bad) if end]
    if request.setting == "image":
        from repro.chains.images import search_images

        return [search_images(request, context)]
    if request.setting:
        from repro.chains.settings import search_setting

        return follow_companions(search_setting(request, context))
    if ends and not request.package_flag and all(map(parse_date, ends)):
        from repro.chains.dates import search_dates

        return follow_companions(search_dates(request, context))
    if not request.package:
        from repro.chains.suspects import search_suspects

        return search_suspects(request, context)
    if request.package == PYTHON:
        from repro.chains.pythons import search_pythons

        return follow_companions(search_pythons(request, context))
    if request.scenario.with_project and not request.bad:
        from repro.chains.project import with_bad_end

        request = with_bad_end(request, context)
    are_releases = all(map(is_release, ends)) or not (request.commits or any(map(_is_only_a_ref, ends)))
    if are_releases and not (request.commits and is_only_in_repository(request)):
        return follow_companions(search_releases(request, context, trust_neighbours))
    from repro.chains.commits.search import search_refs

    return search_refs(request, context.trials)


def _is_only_a_ref(typed: str) -> bool:
    """A mistyped version, such as 4.27.x, deserves the nearest release and not a clone."""
    is_mistyped = re.match(r"v?\d+[.,]", typed) and "release" not in typed
    return not (is_release(typed) or is_mistyped or get_close_matches(typed.lower(), ["latest"], cutoff=0.85))


def _finer(request: Request, releases: Boundary, inquest: Inquest) -> list[Finding]:
    if releases.subject == "torch" and not request.repo:
        from repro.chains.nightlies import search_nightlies

        return search_nightlies(releases)
    return inquest.commits(releases, request.repo if releases.subject == request.package else None, request.commits)
