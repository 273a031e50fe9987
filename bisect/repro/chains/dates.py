"""The search over time, for when it is not known which package moved."""

from datetime import datetime

from repro.axes.dates import DateAxis, floating
from repro.axes.points import parse_date
from repro.chains.anchoring import device_of, target_for
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, Finding, NotSearched
from repro.engine.request import Request
from repro.engine.search import search
from repro.envs import index
from repro.errors import BadInput, Untestable
from repro.scenario.model import Scenario, requirement_name


def search_dates(request: Request, context: Context) -> Finding:
    """The search over the packages that moved at its boundary is what confirms it."""
    scenario, trials = request.scenario, context.trials
    good, bad = [(typed.strip(), _moment(typed)) for typed in (request.good or "", request.bad or "today")]
    if good[1] == bad[1]:
        raise BadInput("The good date and the bad date are the same.", "Give two different dates.")
    _check_dated(scenario)
    first, last = sorted((good, bad), key=lambda end: end[1])
    try:
        axis = DateAxis(scenario, target_for(scenario, trials, date=first[1]), first, last, device_of(scenario, trials))
    except Untestable as obstacle:
        return NotSearched(context=context, subject="packages", axis="date", find="regression", cause=str(obstacle))
    newest = len(axis.labels) - 1
    match search(axis, Ends(0, newest) if good is first else Ends(newest, 0), context, confirms=False):
        case Boundary() as found if not found.good.setup.lock.moves_to(found.bad.setup.lock):
            return found.withdrawn("same lock")
        case finding:
            return finding


def _moment(typed: str) -> datetime:
    if (moment := parse_date(typed)) is None:
        raise BadInput("A search over time needs two dates.", "Give --good YYYY-MM-DD, or name a --package.")
    return moment


def _check_dated(scenario: Scenario) -> None:
    names = [requirement_name(text) for text in floating(scenario)]
    if not names:
        raise BadInput("No package is free to move between the dates.", "Name the script's packages with --with.")
    known = [release for name in names for release in index.releases(name)]
    if known and not any(release.date for release in known):
        raise BadInput(
            "The index does not say when files were uploaded.",
            "Give versions and --package in place of dates, or set REPRO_TIMES_INDEX to an index that has the times.",
        )
