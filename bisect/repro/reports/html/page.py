"""Fills the page's template from a run."""

from textwrap import dedent
from typing import Any

from markupsafe import Markup

from repro import __version__
from repro.explain.changes import grouped
from repro.reports import bump, why
from repro.reports.cells import grids_of
from repro.reports.html.plots import plots_of
from repro.reports.html.strips import tiles_of
from repro.reports.html.trials import logs_of, trial_rows
from repro.reports.public import public
from repro.reports.rows import hunks_of
from repro.reports.shrunk import listings_of
from repro.reports.stored import StoredRun, label_of, scenario_yaml, short_point
from repro.reports.templating import templates_of

_MOST_CHANGES = 300


def render(run: StoredRun) -> str:
    result, start = run.result, run.journal.start
    templates = templates_of("repro.reports.html", autoescape=True, finalize=_public)
    templates.filters["short"] = short_point
    templates.filters["link"] = why.link_in
    paragraphs = bump.terminal(run.bump, diffs=False).rstrip().split("\n\n")[1:] if run.bump else []
    return templates.get_template("page.html").render(
        run=run,
        result=result,
        start=start,
        version=__version__,
        headline=result.headline,
        bump_parts=[_titled(paragraph) for paragraph in paragraphs],
        rows=[] if run.bump else run.rows(most_changes=3),
        stages=[(stage, tiles_of(stage, result.trials), plots_of(stage, result.trials)) for stage in result.stages],
        hunks=hunks_of(result),
        listings=listings_of(result),
        grids=grids_of(result.cells),
        changes=grouped(result.changes)[:_MOST_CHANGES],
        sides=[(name, label_of(side), logs_of(side.outcome), run.lock_of(side)) for name, side in run.sides.items()][
            ::-1
        ],
        trials=trial_rows(run),
        numbers={trial.id: number for number, trial in enumerate(result.trials, 1)},
        scenarios=[scenario_yaml(form) for form in start.scenarios],
    )


def _titled(paragraph: str) -> tuple[str, str]:
    """A list under a title is folded, so that the strip stays near the answer."""
    first, _, rest = paragraph.partition("\n")
    is_list = bool(rest) and first.endswith(":") and not first.startswith(" ")
    return (first[:-1], dedent(rest)) if is_list else ("", dedent(paragraph))


def _public(value: Any) -> Any:
    """Every value passes here on its way into the page. Markup is the template's own."""
    return public(value) if isinstance(value, str) and not isinstance(value, Markup) else value
