"""Looks up the commit that a search found: its pull request, its original, and the hunks that bear on the failure."""

from contextlib import suppress
from dataclasses import replace

from repro.axes.commits import CommitAxis
from repro.axes.history import origins
from repro.axes.history.addresses import Site, site_of
from repro.axes.history.log import Commit, message_of, patch
from repro.axes.history.mirror import Mirror
from repro.chains.changes import changes_of
from repro.chains.commits.lines import Searched
from repro.chains.commits.repositories import repository_of
from repro.engine.findings import Boundary, OnAxis
from repro.errors import BadInput, Untestable
from repro.explain.hunks import Clues, hunks_in, telling
from repro.journal.result import CommitFacts, Hunk
from repro.scenario.model import Scenario
from repro.scenario.text import read_text


def with_facts(searched: Searched) -> OnAxis:
    finding = searched.finding
    if not isinstance(finding, Boundary) or not isinstance(axis := finding.axis, CommitAxis):
        return finding
    mirror, site = axis.layouts.mirror, _site(finding, axis)
    finding = replace(finding, details={"repository": site.url} if site else {})
    for merge in searched.merges[:1]:
        finding = finding.remarking("merged by", hash=merge.hash, title=merge.subject)
    if searched.pair is None:
        return finding
    parent, commit = searched.pair
    original = origins.cherry_picked_from(mirror, commit)
    sources = (commit, original and origins.known(mirror, original), *reversed(searched.merges))
    number = next(filter(None, (_pull_request(mirror, source) for source in sources if source)), None)
    link, hunks = site.pull_request(number) if site and number else None, _hunks(finding, axis, parent, commit)
    facts = CommitFacts(commit.hash, commit.subject, commit.committed.isoformat(), link, original, hunks)
    details = {**finding.details, "parent": parent.hash, "merges": [merge.hash for merge in searched.merges]}
    return replace(finding, details=details, commit=facts)


def _pull_request(mirror: Mirror, commit: Commit) -> int | None:
    return origins.pull_request_in(message_of(mirror, commit.hash))


def _site(finding: Boundary, axis: CommitAxis) -> Site | None:
    """The metadata's comes first: the numbers in a fork's messages are those of the upstream project."""
    locks = [trial.setup.lock for trial in (finding.bad, finding.good)]
    if axis.anchor.bad and axis.anchor.bad.release:
        with suppress(Untestable):
            locks.append(axis.anchor.lock())
    urls = (repository_of(pin, lock.target) for lock in locks if (pin := lock.get(axis.subject)))
    url = next(filter(None, urls), None) or axis.layouts.mirror.url
    return site_of(url) if url else None


def _hunks(finding: Boundary, axis: CommitAxis, parent: Commit, commit: Commit) -> tuple[Hunk, ...]:
    every = list(hunks_in(patch(axis.layouts.mirror, parent.hash, commit.hash)))
    failure = finding.failure
    clues = Clues(
        failure.frames if failure else (),
        failure.message if failure else "",
        [(change.name, change.before or "", change.after or "") for change in changes_of(finding)],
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
