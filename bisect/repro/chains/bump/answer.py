"""Composes a bump's answer from all that its stages gathered, however far they got."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace

from repro.chains.bump.breaks import Break
from repro.chains.bump.culprits import Blame, Inquiry
from repro.chains.bump.dossier import Dossier
from repro.chains.bump.remarks import remarks_on, untested_packages
from repro.chains.bump.request import BumpRequest
from repro.chains.changes import changes_of
from repro.chains.why.breaks import explained
from repro.describe.bump import reasons
from repro.describe.bump.answer import headline
from repro.describe.findings import described
from repro.describe.trial import output_of
from repro.describe.why import told
from repro.engine.findings import Narrowed
from repro.envs.lock import Lock, Move, Pin
from repro.explain.changes import grouped
from repro.journal import bump as record
from repro.journal.result import Change, Culprit, Result, StageSummary
from repro.search.subsets import Changes
from repro.verdict.failure import Failure

Moves = dict[str, Move]


def result_of(dossier: Dossier, request: BumpRequest) -> Result:
    moves, named = dossier.moves, dossier.named
    changes = [_changes(inquiry) for inquiry in named]
    blames = [blame for inquiry in named for blame in inquiry.blames]
    pairs = ((at == 0 and blame.commit) or each.found for blame in blames for at, each in enumerate(blame.breaks))
    whys = tuple(map(told, explained(pairs, request.why)))
    answer = _answer(dossier, request, changes).model_copy(update={"whys": whys})
    first = next((blame.commit or blame.release for blame in blames), None)
    failing = (first.bad if first else None) or (named[0].isolated.trial if named else None)
    shown = dossier.shown
    failures = _failures(named[0]) if named else shown.reading.failures if shown else ()
    return Result(
        "bump",
        answer.status,
        headline(answer, str),
        ", ".join(scenario.name for scenario in request.scenarios),
        culprit=_main_culprit(answer.culprits[0]) if named else None,
        failure=next(iter(failures), None),
        stages=tuple(stage for blame in blames for stage in _stages(blame, moves)),
        changes=tuple(dict.fromkeys(change for each in changes for change in each)),
        commit=next((blame.commit.commit for blame in blames if blame.commit), None),
        output=answer.output,
        good_trial=first.good.id if first and first.good else None,
        bad_trial=failing.id if failing else None,
        details=answer.model_dump(mode="json", exclude={"status", "evidence"}),
        why=whys,
    )


def _answer(dossier: Dossier, request: BumpRequest, changes: list[tuple[Change, ...]]) -> record.Bump:
    moves, groups, remarks = dossier.moves, list(enumerate(dossier.named, 1)), list(remarks_on(dossier, request))
    blames = [(group, inquiry, blame) for group, inquiry in groups for blame in inquiry.blames]
    is_compared = bool(dossier.suites) and all(isinstance(suite.locks.before, Lock) for suite in dossier.suites)
    return record.Bump(
        status=dossier.status,
        reason="\n".join(dict.fromkeys(reasons.sentence(each.topic, each.facts) for each in remarks)),
        next_step=next(filter(None, (reasons.next_step(each.topic) for each in remarks)), ""),
        python=dossier.suites[0].after.target.minor if dossier.suites else "",
        moves=changes_among(moves, frozenset(moves)),
        culprits=tuple(_culprit(blame, inquiry, dossier, group) for group, inquiry, blame in blames),
        findings=tuple(_finding(inquiry, moves, group, changes[group - 1]) for group, inquiry in groups),
        breaks=tuple(found for group, inquiry, blame in blames for found in _breaks(blame, inquiry, group)),
        safe=None if dossier.safe is None else safe_of(moves, dossier.safe),
        suspects=changes_among(moves, _suspects(dossier, dossier.named)),
        out_of_time=dossier.ran_out_of_time,
        already_failing=tuple(dict.fromkeys(failure.summary for failure in dossier.already_failing)),
        output=output_of(dossier.shown) if dossier.shown else "",
        untested=(*request.sides.unread, *untested_packages(dossier)),
        nothing_moved=is_compared and not moves,
        command=shlex.join(request.evident),
        written=tuple(os.path.relpath(path, request.directory) for path in dossier.written),
        patch=dossier.patch,
    )


def _suspects(dossier: Dossier, named: list[Inquiry]) -> Changes:
    """What the search had left, and the causes that were not confirmed. Flaky evidence points at nobody."""
    if dossier.isolation is None:
        return frozenset()
    settled = [inquiry.isolated for inquiry in dossier.inquiries if inquiry in named or inquiry.refuted]
    left = (each.cause for each in dossier.isolation.causes if each not in settled)
    return dossier.isolation.suspects.union(*(unit for cause in left for unit in (*cause.blamed, *cause.unsure)))


def version_of(pin: Pin | None) -> str | None:
    """A CPU build stands in for the release that the project names."""
    if pin is None:
        return None
    return pin.url or pin.release


def changes_among(moves: Moves, names: Changes) -> tuple[record.Change, ...]:
    chosen = (moves[name] for name in sorted(names))
    return tuple(
        record.Change(package=move.name, old=version_of(move.before), to=version_of(move.after)) for move in chosen
    )


def _earliest(inquiry: Inquiry) -> Break | None:
    return next((blame.breaks[0] for blame in inquiry.blames if blame.breaks), None)


def _failures(inquiry: Inquiry) -> tuple[Failure, ...]:
    """As the release that is named shows them."""
    first = _earliest(inquiry)
    return (first.failures if first else ()) or inquiry.isolated.hunt.failures


def releases_of(found: Narrowed) -> tuple[str | None, str | None, tuple[str, ...]]:
    """The last good one, the first bad one if it is known, and those that may be it."""
    summary = described(found).stage
    # In a downgrade the older release is the bad one.
    is_down = summary.find == "fix"
    good, bad = (summary.after, summary.before) if is_down else (summary.before, summary.after)
    between = summary.candidates[:-1]
    candidates = (*(reversed(between) if is_down else between), *filter(None, [bad]))
    return good, bad if summary.status == "found" else None, candidates


def _breaks(blame: Blame, inquiry: Inquiry, group: int) -> Iterator[record.Break]:
    """Tests whose release was not found, as those of an added package, make a last one that names none."""
    hunt = inquiry.isolated.hunt

    def entry(good: str | None, bad: str | None, tests: frozenset[str], failures: tuple[Failure, ...]) -> record.Break:
        failure = replace((failures or hunt.failures)[0], test=None).summary
        return record.Break(
            package=blame.package,
            last_good=good,
            first_bad=bad,
            tests=tuple(sorted(tests)),
            failure=failure,
            group=group,
        )

    for found in blame.breaks:
        yield entry(*releases_of(found.found)[:2], found.tests, found.failures)
    left = hunt.hunted.difference(*(found.tests for found in blame.breaks))
    if left or not blame.breaks:
        yield entry(None, None, left, tuple(failure for failure in hunt.failures if failure.test in left))


def _culprit(blame: Blame, inquiry: Inquiry, dossier: Dossier, group: int) -> record.Culprit:
    move, locks = dossier.moves[blame.package], inquiry.isolated.suite.locks
    culprit = record.Culprit(package=move.name, old=version_of(move.before), to=version_of(move.after), group=group)
    found: dict[str, object] = {"note": blame.note, "stays": move.name not in dossier.let_in}
    found |= {"is_named": locks.names(move.name), "limit_in": locks.place_to_limit(move.name)}
    if blame.release:
        found |= dict(zip(("last_good", "first_bad", "candidates"), releases_of(blame.release), strict=True))
    if blame.commit and (facts := blame.commit.commit):
        repository = blame.commit.details.get("repository")
        url = f"{repository.removesuffix('.git')}/commit/{facts.hash}" if repository else None
        found["commit"] = record.FirstBadCommit(hash=facts.hash, subject=facts.subject, url=url)
    return culprit.model_copy(update=found)


def _main_culprit(culprit: record.Culprit) -> Culprit:
    point = culprit.commit.hash if culprit.commit else culprit.first_bad or culprit.to or "removed"
    return Culprit(culprit.package, point)


def _changes(inquiry: Inquiry) -> tuple[Change, ...]:
    findings = (blame.commit or blame.release for blame in inquiry.blames)
    return tuple(dict.fromkeys(change for finding in findings if finding for change in changes_of(finding)))


def _finding(inquiry: Inquiry, moves: Moves, group: int, changes: tuple[Change, ...]) -> record.Finding:
    isolated = inquiry.isolated
    failures = _failures(inquiry)
    first = _earliest(inquiry)
    passed, failed = inquiry.passed, inquiry.failed
    for release in (blame.release for blame in inquiry.blames):
        if release and release.confidence == 1:
            passed, failed = max(passed, release.passing["good"]), max(failed, release.failing["bad"])
    return record.Finding(
        group=group,
        scenario=isolated.suite.scenario.name,
        failure=replace(failures[0], test=None).summary,
        tests=tuple(dict.fromkeys(failure.test for failure in (*failures, *isolated.hunt.failures) if failure.test)),
        output=output_of((first.found.bad if first else None) or isolated.trial),
        changed=tuple(grouped(changes)),
        carried=changes_among(moves, isolated.cause.applied - {blame.package for blame in inquiry.blames}),
        hidden=isolated.hidden,
        passed=passed,
        failed=failed,
    )


def safe_of(moves: Moves, applied: Changes) -> record.Safe:
    pins = (move.after if name in applied else move.before for name, move in sorted(moves.items()))
    texts = tuple(str(pin) if pin.url else f"{pin.name}=={version_of(pin)}" for pin in pins if pin)
    return record.Safe(pins=texts, held=changes_among(moves, frozenset(moves) - applied))


def _stages(blame: Blame, moves: Moves) -> list[StageSummary]:
    move = moves[blame.package]
    ends = version_of(move.before), version_of(move.after)
    package = StageSummary("package", move.name, "regression", *ends, tuple(sorted(blame.unit)), 1.0, "found")
    others = (each.found for each in blame.breaks if all(each.found is not known for known in blame.findings))
    return [package, *(described(finding).stage for finding in (*blame.findings, *others))]
