"""`repro bump`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from repro.cli import options, projects
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    scenarios: options.ScenarioFiles = None,
    base: Annotated[str | None, Option(metavar="REF", help="Compare with the commit where HEAD left this ref.")] = None,
    before: Annotated[Path | None, Option(metavar="FILE", help="The old dependency file, or its folder.")] = None,
    after: Annotated[Path | None, Option(metavar="FILE", help="The new dependency file, or its folder.")] = None,
    directory: projects.Directory = None,
    file: Annotated[
        list[Path] | None, Option("--file", metavar="FILE", help="With --base, read this dependency file. Repeatable.")
    ] = None,
    group: projects.Group = None,
    extra: projects.Extra = None,
    commits: Annotated[bool, Option("--commits", help="Go on from each release to its commit.")] = False,
    repo: Annotated[
        list[str] | None, Option("--repo", metavar="[PACKAGE=]URL_OR_PATH", help="A culprit's repository. Repeatable.")
    ] = None,
    why: Annotated[bool, Option("--why", help="Go on to the function that broke it, and prove it.")] = False,
    time_budget: projects.TimeBudget = None,
    confirm: options.Confirm = None,
    write: Annotated[bool, Option("--write", help="Apply the part that is verified to the project's files.")] = False,
    patch: projects.Patch = False,
    markdown: projects.Markdown = False,
    **shared: object,
) -> None:
    """Find which of a dependency bump's changes broke the project, its first bad release, and what is safe to merge."""
    answer("bump", **locals())
