"""`repro bisect`."""

from typing import Annotated

import typer
from typer import Option

from repro.cli import options
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    scenario: options.ScenarioFile = None,
    package: options.Package = None,
    setting: Annotated[
        str | None, Option(metavar="KEY", help="The setting that varies, in place of a package.")
    ] = None,
    good: Annotated[
        str | None, Option(metavar="POINT", help="A point that passes. If it is newer than --bad, the fix is searched.")
    ] = None,
    bad: Annotated[
        str | None, Option(metavar="POINT", help="A point that fails. By default the newest release.")
    ] = None,
    commits: Annotated[bool, Option("--commits", help="Go on from the release to the commit.")] = False,
    repo: options.Repo = None,
    hold: options.HeldTests = None,
    find_fix: Annotated[bool, Option("--find-fix", help="Go on to the first release that passes again.")] = False,
    both_sides: Annotated[
        bool, Option("--both-sides", help="After transformers search torch too, or the other way round.")
    ] = False,
    why: Annotated[bool, Option("--why", help="Go on to the function that broke it, and prove it.")] = False,
    all: Annotated[bool, Option("--all", help="Try every point, and list every flip.")] = False,
    confirm: options.Confirm = None,
    flaky: Annotated[bool, Option("--flaky", help="The failure comes only sometimes: weigh repeated trials.")] = False,
    confidence: Annotated[str, Option(metavar="P", help="Where a flaky or metric search stops.")] = "0.95",
    max_trials: Annotated[int | None, Option(metavar="N", min=2, help="Its budget in trials.")] = None,
    max_time: Annotated[str | None, Option(metavar="SECONDS", help="Its budget in time, such as 90 or 10m.")] = None,
    project: options.Project = False,
    **shared: object,
) -> None:
    """Find the first release, commit, date or value of a setting that fails, and what changed.

    A POINT is a version, latest, a git ref, a PR, a working folder, a date (2023-02-27) or a setting's value.
    """
    answer("bisect", **locals())
