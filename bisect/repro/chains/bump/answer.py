"""Composes a bump's answer from all that its stages gathered, however far they got."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from repro.chains.bump.culprits import Blame, Inquiry
from repro.chains.bump.isolating import Isolation
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.suite import Suite
from repro.chains.changes import changes_of
from repro.describe.findings import described
from repro.describe.trial import output_of
from repro.engine.trials import Trial
from repro.envs.lock import Move, Pin
from repro.explain.changes import grouped
from repro.journal import bump as record
from repro.journal.result import Change, Culprit, Result, StageSummary
from repro.search.subsets import Changes

Moves = dict[str, Move]
_WEAK = "The match is weak: there is no traceback, only an exit status and a last line."


@dataclass
class Dossier:
    suites: list[Suite] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    next_step: str = ""
    shown: Trial | None = None
    """The trial behind the first doubt."""
    no_old_state: str = ""
    """Why it has no lock. That matters only if the new state fails."""
    preexisting: Trial | None = None
    already_failing: list[str] = field(default_factory=list)
    isolation: Isolation | None = None
    inquiries: list[Inquiry] = field(default_factory=list)
    out_of_time: bool = False

    def doubt(self, reason: str, next_step: str, shown: Trial | None = None) -> None:
        if not self.doubts:
            self.next_step, self.shown = next_step, shown
        self.doubts.append(reason)


def result_of(dossier: Dossier, request: BumpRequest) -> tuple[record.Bump, Result]:
    moves = {move.name: move for suite in dossier.suites for move in suite.before.moves_to(suite.after)}
    named = [inquiry for inquiry in dossier.inquiries if inquiry.is_confirmed]
    changes = [_changes(inquiry) for inquiry in named]
    answer = _answer(dossier, moves, named, changes, request.sides.unread)
    blames = [blame for inquiry in named for blame in inquiry.blames]
    first = next((blame.commit or blame.release for blame in blames), None)
    failing = (first.bad if first else None) or (named[0].isolated.trial if named else None)
    shown = dossier.shown or dossier.preexisting
    failures = named[0].isolated.hunt.failures if named else shown.reading.failures if shown else ()
    return answer, Result(
        "bump",
        answer.status,
        "",
        ", ".join(scenario.name for scenario in request.scenarios),
        culprit=_main_culprit(answer.culprits[0]) if named else None,
        failure=next(iter(failures), None),
        stages=tuple(stage for inquiry in named for blame in inquiry.blames for stage in _stages(blame, moves)),
        changes=tuple(dict.fromkeys(change for each in changes for change in each)),
        commit=next((blame.commit.commit for blame in blames if blame.commit), None),
        output=answer.output,
        good_trial=first.good.id if first and first.good else None,
        bad_trial=failing.id if failing else None,
        details=answer.model_dump(mode="json", exclude={"status"}),
    )


def _answer(
    dossier: Dossier, moves: Moves, named: list[Inquiry], changes: list[tuple[Change, ...]], unread: Sequence[str]
) -> record.Bump:
    isolation, reasons = dossier.isolation, list(dossier.doubts)
    flaky = [inquiry.flaky for inquiry in dossier.inquiries if inquiry.flaky]
    reasons += [*flaky, *([isolation.obstacle] if isolation and isolation.obstacle else [])]
    suspects = _suspects(dossier, named)
    if isolation and any(not each.cause.blamed for each in isolation.causes):
        reasons.append("Some changes could not be tested apart.")
    next_step = dossier.next_step or (
        "Cure the flakiness, or use `repro bisect --flaky` on a suspect." if flaky else ""
    )
    if dossier.out_of_time or any(each.remark("time") for one in named for b in one.blames for each in b.findings):
        dossier.out_of_time = True
        reasons.append("The time budget ran out.")
        next_step = (
            next_step
            or "Raise the budget. Where the cache keeps this run's journal, the same command goes on from here."
        )
    if named or reasons or isolation:
        status = "found" if named else "inconclusive"
    else:
        status = "preexisting" if dossier.preexisting else "passed"
    if status == "preexisting" and dossier.preexisting and not dossier.preexisting.reading.failures[0].test:
        reasons.append("Whatever would run after that failure was not tested.")
        if dossier.preexisting.reading.failures[0].is_weak:
            reasons.append(_WEAK)
    if status == "passed" and dossier.no_old_state:
        reasons.append(f"The old state cannot be set up, so the changes are not listed: {dossier.no_old_state}")
    if any(failure.is_weak for inquiry in named for failure in inquiry.isolated.hunt.failures):
        reasons.append(_WEAK)
    if unread:
        reasons.append(f"Changed, and not tested: {', '.join(unread)}. Choose other files with --directory or --file.")
    shown = dossier.shown or (dossier.preexisting if status == "preexisting" else None)
    is_verified = isolation and isolation.safe is not None and not flaky and not dossier.doubts
    return record.Bump.model_validate(
        {
            "status": status,
            "reason": "\n".join(dict.fromkeys(reasons)),
            "next_step": next_step,
            "python": dossier.suites[0].after.target.minor if dossier.suites else "",
            "moves": _listed(moves, frozenset(moves)),
            "culprits": [_culprit(b, moves, group) for group, one in enumerate(named, 1) for b in one.blames],
            "findings": [_finding(one, moves, group, changes[group - 1]) for group, one in enumerate(named, 1)],
            "safe": _safe(moves, isolation.safe or frozenset()) if isolation and is_verified else None,
            "suspects": _listed(moves, suspects),
            "out_of_time": dossier.out_of_time,
            "already_failing": list(dict.fromkeys(dossier.already_failing)),
            "output": output_of(shown) if shown else "",
        }
    )


def _suspects(dossier: Dossier, named: list[Inquiry]) -> Changes:
    """What the search had left, and the causes that were not confirmed. Flaky evidence points at nobody."""
    if dossier.isolation is None:
        return frozenset()
    settled = [inquiry.isolated for inquiry in dossier.inquiries if inquiry in named or inquiry.flaky]
    left = (each.cause for each in dossier.isolation.causes if each not in settled)
    return dossier.isolation.suspects.union(*(unit for cause in left for unit in (*cause.blamed, *cause.unsure)))


def _shown(pin: Pin | None) -> str | None:
    """A CPU build stands in for the release that the project names."""
    if pin is None:
        return None
    return pin.url or pin.release


def _listed(moves: Moves, names: Changes) -> list[record.Change]:
    chosen = (moves[name] for name in sorted(names))
    return [record.Change(package=move.name, old=_shown(move.before), to=_shown(move.after)) for move in chosen]


def _culprit(blame: Blame, moves: Moves, group: int) -> record.Culprit:
    move = moves[blame.package]
    culprit = record.Culprit(package=move.name, old=_shown(move.before), to=_shown(move.after), group=group)
    found: dict[str, object] = {"note": blame.note}
    if blame.release:
        summary = described(blame.release).stage
        # In a downgrade the older release is the bad one.
        is_down = summary.find == "fix"
        good, bad = (summary.after, summary.before) if is_down else (summary.before, summary.after)
        between = summary.candidates[:-1]
        candidates = (*(reversed(between) if is_down else between), bad)
        found |= {"last_good": good, "first_bad": bad if summary.status == "found" else None, "candidates": candidates}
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
    failures = isolated.hunt.failures
    passed, failed = inquiry.passed, inquiry.failed
    for release in (blame.release for blame in inquiry.blames):
        if release and release.confidence == 1:
            passed, failed = max(passed, release.passing["good"]), max(failed, release.failing["bad"])
    return record.Finding(
        group=group,
        scenario=isolated.suite.scenario.name,
        failure=replace(failures[0], test=None).summary,
        tests=tuple(failure.test for failure in failures if failure.test),
        output=output_of(isolated.trial),
        changed=tuple(grouped(changes)),
        carried=tuple(_listed(moves, isolated.cause.applied - {blame.package for blame in inquiry.blames})),
        hidden=isolated.hidden,
        passed=passed,
        failed=failed,
    )


def _safe(moves: Moves, applied: Changes) -> record.Safe:
    pins = (move.after if name in applied else move.before for name, move in sorted(moves.items()))
    texts = tuple(str(pin) if pin.url else f"{pin.name}=={_shown(pin)}" for pin in pins if pin)
    return record.Safe(pins=texts, held=tuple(_listed(moves, frozenset(moves) - applied)))


def _stages(blame: Blame, moves: Moves) -> list[StageSummary]:
    move = moves[blame.package]
    ends = _shown(move.before), _shown(move.after)
    package = StageSummary("package", move.name, "regression", *ends, tuple(sorted(blame.unit)), 1.0, "found")
    return [package, *(described(finding).stage for finding in blame.findings)]
