"""The chain of stages behind `repro bisect`: date or setting, package, release, then fix, nightly or commit."""

import re
from dataclasses import replace
from difflib import get_close_matches

from repro.axes.points import is_release, parse_date
from repro.engine.trials import Trials
from repro.errors import BadInput
from repro.journal.result import Evidence, NextStep, Result
from repro.stages.companions import follow_companions
from repro.stages.explaining import changes_of, diagnosis_of, output_of
from repro.stages.finding import Finding
from repro.stages.releases import search_fix, search_releases
from repro.stages.request import Request
from repro.stages.run import only_in_repository
from repro.stages.sides import other_side, other_side_step


def bisect(request: Request, trials: Trials) -> Result:
    if request.repo or request.held_tests:
        from repro.stages.commits import with_repository

        request = with_repository(request, trials)
    request.check_requirements()
    findings, main = _chain(request, trials, trust_neighbours=request.commits)
    first = findings[0]
    if (
        first.unconfirmed
        and first.summary.axis == "release"
        and (main.summary.axis, main.status) != ("commit", "found")
    ):
        findings, main = _chain(request, trials, trust_neighbours=False)  # No commit vouches for the releases.
    return trials.finish(result_of(findings, main, request, trials))


def _chain(request: Request, trials: Trials, trust_neighbours: bool) -> tuple[list[Finding], Finding]:
    """Every stage's finding, and the one that gives the answer."""
    findings = _first_stages(request, trials, trust_neighbours)
    findings[-1:] = follow_companions(findings[-1], trials)
    main = findings[-1]
    is_release_pair = main.summary.axis == "release" and main.flip is not None
    if is_release_pair and request.find_fix and main.summary.find == "regression":
        findings.append(search_fix(main))
    if is_release_pair and (finer := _finer_stages(request, trials, main)):
        findings += finer
        main = next((finding for finding in reversed(finer) if finding.flip), main)
    if is_release_pair and request.both_sides:
        findings += other_side(
            request, trials, next(each for each in findings if each.summary.axis == "release" and each.flip)
        )
    return findings, main


def _first_stages(request: Request, trials: Trials, trust_neighbours: bool) -> list[Finding]:
    ends = [end for end in (request.good, request.bad) if end]
    if request.setting:
        from repro.stages.settings import search_setting

        return [search_setting(request, trials)]
    if ends and not request.package_flag and all(map(parse_date, ends)):
        from repro.stages.dates import search_dates

        return [search_dates(request, trials)]
    if not request.package:
        raise BadInput(
            "There is nothing to search.", "Name a --package or a --setting, or give dates as --good and --bad."
        )
    are_releases = all(map(is_release, ends)) or not (request.commits or any(map(_is_only_a_ref, ends)))
    if are_releases and not (request.commits and only_in_repository(request)):
        return [search_releases(request, trials, trust_neighbours)]
    from repro.stages.commits import search_refs

    return search_refs(request, trials)


def _is_only_a_ref(typed: str) -> bool:
    """A mistyped version, such as 4.27.x, deserves the nearest release and not a clone."""
    is_mistyped = re.match(r"v?\d+[.,]", typed) and "release" not in typed
    return not (is_release(typed) or is_mistyped or get_close_matches(typed.lower(), ["latest"], cutoff=0.85))


def _finer_stages(request: Request, trials: Trials, releases: Finding) -> list[Finding]:
    if releases.summary.subject == "torch" and not request.repo:
        from repro.stages.nightlies import search_nightlies

        return list(filter(None, [search_nightlies(releases)]))
    if not request.commits:
        return []
    from repro.stages.commits import search_commits

    if releases.summary.subject != request.package:
        request = replace(request, package=releases.summary.subject, repo=None, held_tests=())
    return search_commits(request, trials, releases)


def result_of(findings: list[Finding], main: Finding, request: Request, trials: Trials) -> Result:
    """`main` gives the answer. The other stages become rows of evidence."""
    others = [finding for finding in findings if finding is not main]
    rows = [Evidence(_label(finding), finding.headline) for finding in others]
    if request.find_fix and not any(each.summary.axis == "release" or each.summary.find == "fix" for each in findings):
        rows.append(Evidence("note", "--find-fix follows releases only. Here, give a --good that is newer than --bad"))
    is_answer = main.status in ("found", "range")
    shown = main.shown or (main.bad if main.failure and main.failure.kind == "hang" else None)
    details = {key: value for finding in findings for key, value in finding.details.items()}
    steps = [step for finding in findings for step in finding.next_steps]
    if is_answer and main.summary.axis == "release":
        steps += _next_steps(request, main)
    status = "range" if main.status == "found" and main.culprit is None else main.status
    return Result(
        "bisect",
        status,
        main.headline
        if main.headline.startswith(main.summary.subject)
        else main.headline[:1].upper() + main.headline[1:],
        request.scenario.name,
        culprit=main.culprit if status == "found" else None,
        failure=main.failure,
        stages=tuple(finding.summary for finding in findings),
        changes=changes_of(main, trials) if is_answer else (),
        commit=main.commit,
        pin=next((finding.pin for finding in reversed(findings) if finding.pin), None),
        evidence=(*rows, *main.evidence, *diagnosis_of(main.bad or shown, main.summary if is_answer else None)),
        output=output_of(shown) if shown else "",
        next_steps=tuple(steps),
        good_trial=main.good.id if main.good else None,
        bad_trial=main.bad.id if main.bad else None,
        details=details,
    )


def _label(finding: Finding) -> str:
    return "fix" if finding.summary.find == "fix" and finding.summary.axis == "release" else finding.summary.axis


def _next_steps(request: Request, releases: Finding) -> list[NextStep]:
    steps = []
    if not request.commits and releases.summary.subject != "torch":
        steps.append(NextStep("Find the commit", request.command("--commits")))
    if not request.both_sides and (step := other_side_step(request, releases)):
        steps.append(step)
    return steps
