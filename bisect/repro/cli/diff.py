"""`repro diff`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from repro.cli import options
from repro.cli.running import answer

_FORMS = "an environment's folder or interpreter, an image, a freeze or an export, a lock file, a git ref or a date"


@options.with_shared()
def command(
    context: typer.Context,
    good: Annotated[str, Argument(metavar="GOOD", help=f"Where it works: {_FORMS}.", show_default=False)],
    bad: Annotated[str, Argument(metavar="BAD", help="Where it fails, in any of those forms.", show_default=False)],
    scenario: options.ScenarioFile = None,
    directory: Annotated[
        Path | None, Option("--directory", "-C", metavar="FOLDER", help="Work in this folder. Other paths start there.")
    ] = None,
    group: Annotated[
        list[str] | None, Option("--group", metavar="NAME", help="Install this dependency group, or all. Repeatable.")
    ] = None,
    extra: Annotated[
        list[str] | None, Option("--extra", metavar="NAME", help="Install this extra, or all. Repeatable.")
    ] = None,
    commits: Annotated[bool, Option("--commits", help="Go on from each release to its commit.")] = False,
    repo: Annotated[
        list[str] | None, Option("--repo", metavar="[PACKAGE=]URL_OR_PATH", help="A culprit's repository. Repeatable.")
    ] = None,
    why: Annotated[bool, Option("--why", help="Go on to the function that broke it, and prove it.")] = False,
    time_budget: Annotated[
        str | None, Option(metavar="SECONDS", help="After this long, such as 20m, report the range so far.")
    ] = None,
    confirm: options.Confirm = None,
    **shared: object,
) -> None:
    """Find which difference between two environments makes one of them fail, and its first bad release."""
    answer("diff", **locals())
