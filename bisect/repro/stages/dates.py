"""The search over time, for when it is not known which package moved."""

from dataclasses import replace

from repro.axes.dates import DateAxis, floating
from repro.axes.points import parse_date
from repro.engine.trials import Trials
from repro.envs import index
from repro.errors import BadInput, Untestable
from repro.journal.result import StageSummary
from repro.scenario.model import requirement_name
from repro.stages.anchoring import target_for
from repro.stages.finding import Finding
from repro.stages.request import Request
from repro.stages.search import search
from repro.stages.stage import Stage
from repro.verdict.hunt import Hunt


def search_dates(request: Request, trials: Trials) -> Finding:
    """A finding that points to the packages that moved at the moment of the flip."""
    scenario = request.scenario
    ends = []
    for typed in (request.good or "", request.bad or "today"):
        if (moment := parse_date(typed)) is None:
            raise BadInput("A search over time needs two dates.", "Give --good YYYY-MM-DD, or name a --package.")
        ends.append((typed.strip(), moment))
    good, bad = ends
    if good[1] == bad[1]:
        raise BadInput("The good date and the bad date are the same.", "Give two different dates.")
    check_dated(request)
    first, last = sorted(ends, key=lambda end: end[1])
    try:
        axis = DateAxis(scenario, target_for(scenario, trials, date=first[1]), first, last)
    except Untestable as obstacle:
        return Finding(
            StageSummary("date", "packages"), f"The packages of one date cannot be tested: {obstacle}", Hunt()
        )
    newest = len(axis.labels) - 1
    positions = (0, newest) if good is first else (newest, 0)
    finding = search(Stage(axis, scenario, trials), *positions, confirm=False)
    if finding.flip is None or finding.good is None or finding.bad is None:
        return finding
    old, new = ("passes", "fails") if good is first else ("fails", "passes")
    headline = f"it {old} {axis.shown(finding.flip.before)} and {new} {axis.shown(finding.flip.after)}"
    differ = bool(finding.good.setup.lock.moves_to(finding.bad.setup.lock))
    if not differ:
        summary = replace(finding.summary, status="inconclusive")
        return replace(
            finding, summary=summary, culprit=None, headline="The same packages both passed and failed: try --flaky"
        )
    return replace(finding, headline=headline, culprit=None, companions=True)


def check_dated(request: Request) -> None:
    names = [requirement_name(text) for text in floating(request.scenario)]
    if not names:
        raise BadInput("No package is free to move between the dates.", "Name the script's packages with --with.")
    known = index.releases(names[0])
    if known and not any(release.date for release in known):
        raise BadInput(
            "The index does not say when files were uploaded.", "Give versions and --package in place of dates."
        )
