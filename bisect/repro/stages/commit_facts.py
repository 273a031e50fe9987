"""Describes the commit that a search found: its pull request, its original, and the hunks that bear on the failure."""

import re
from contextlib import suppress
from dataclasses import replace

from repro.axes.commits import CommitAxis, Released, label_of
from repro.axes.history import origins
from repro.axes.history.addresses import Site, site_of
from repro.axes.history.log import Commit, message_of, patch
from repro.axes.history.mirror import Mirror
from repro.engine.trials import Trials
from repro.errors import BadInput, Untestable
from repro.explain.hunks import Clues, hunks_in, telling
from repro.journal.result import CommitFacts, Evidence, Hunk
from repro.scenario.model import Scenario
from repro.scenario.text import read_text
from repro.stages.commit_lines import Searched
from repro.stages.explaining import changes_of
from repro.stages.finding import Finding
from repro.stages.repositories import repository_of


def described(searched: Searched, trials: Trials) -> Finding:
    finding = searched.finding
    if finding.flip is None or finding.stage is None or not isinstance(axis := finding.stage.axis, CommitAxis):
        return finding
    mirror, site = axis.layouts.mirror, _site(finding, axis)
    releases = {label_of(point) for point in searched.points if isinstance(point, Released)}
    details = finding.summary.details | ({"repository": site.url} if site else {})
    candidates = tuple(label for label in finding.summary.candidates if label not in releases)
    rows = [_counted(row, searched) if row.label == "checked" else row for row in finding.evidence]
    rows += [Evidence("merged by", f"{merge.hash}\n{merge.subject}") for merge in searched.merges[:1]]
    finding = replace(finding, summary=replace(finding.summary, candidates=candidates, details=details))
    if searched.pair is None:
        return replace(finding, evidence=tuple(rows))
    parent, commit = searched.pair
    original = origins.cherry_picked_from(mirror, commit)
    sources = (commit, original and origins.known(mirror, original), *reversed(searched.merges))
    number = next(filter(None, (_pull_request(mirror, source) for source in sources if source)), None)
    facts = CommitFacts(
        commit.hash,
        commit.subject,
        commit.committed.isoformat(),
        site.pull_request(number) if site and number else None,
        original,
        _hunks(finding, trials, axis, parent, commit),
    )
    details |= {"parent": parent.hash, "merges": [merge.hash for merge in searched.merges]}
    return replace(finding, summary=replace(finding.summary, details=details), commit=facts, evidence=tuple(rows))


def _pull_request(mirror: Mirror, commit: Commit) -> int | None:
    return origins.pull_request_in(message_of(mirror, commit.hash))


def _site(finding: Finding, axis: CommitAxis) -> Site | None:
    """The metadata's comes first: the numbers in a fork's messages are those of the upstream project."""
    locks = [trial.setup.lock for trial in (finding.bad, finding.good) if trial and trial.job]
    if axis.anchor.bad and axis.anchor.bad.release:
        with suppress(Untestable):
            locks.append(axis.anchor.lock())
    urls = (repository_of(pin, lock.target) for lock in locks if (pin := lock.get(axis.subject)))
    url = next(filter(None, urls), None) or axis.layouts.mirror.url
    return site_of(url) if url else None


def _counted(row: Evidence, searched: Searched) -> Evidence:
    """The general sentence counts points, among them the releases at the ends."""
    assert searched.finding.stage is not None
    runs = {position: point for position, point in enumerate(searched.points) if not isinstance(point, Released)}
    total = sum(map(len, runs.values()))
    told = f"{len(runs.keys() & searched.finding.stage.seen.keys())} of {total} commits"
    told += f" ({total - len(runs)} leave the package unchanged)" if total > len(runs) else ""
    return Evidence(row.label, re.sub(r"^\d+ of \d+ commits", told, row.text))


def _hunks(finding: Finding, trials: Trials, axis: CommitAxis, parent: Commit, commit: Commit) -> tuple[Hunk, ...]:
    every = list(hunks_in(patch(axis.layouts.mirror, parent.hash, commit.hash)))
    failure = finding.failure
    clues = Clues(
        failure.frames if failure else (),
        failure.message if failure else "",
        [(change.name, change.before or "", change.after or "") for change in changes_of(finding, trials)],
        _text_of(axis.scenario),
    )
    chosen = telling([hunk for hunk in every if axis.scope(hunk.path)] or every, clues)
    titles = (f"@@ line {hunk.start}{f': {hunk.why}' if hunk.why else ''} @@ {hunk.header}".rstrip() for hunk in chosen)
    return tuple(Hunk(hunk.path, "\n".join((title, *hunk.lines))) for hunk, title in zip(chosen, titles, strict=True))


def _text_of(scenario: Scenario) -> str:
    if scenario.model:
        return " ".join(filter(None, (scenario.model.type, scenario.model.name, scenario.model.architecture)))
    with suppress(BadInput):
        if scenario.script:
            return read_text(scenario.folder / scenario.script, 1)
    return " ".join(scenario.command or ())
