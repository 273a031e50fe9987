"""`repro bounds`."""

from typing import Annotated

import typer
from typer import Argument, Option

from repro.cli import options, projects
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    names: Annotated[
        list[str] | None, Argument(metavar="[PACKAGE]...", help="Check only these.", show_default=False)
    ] = None,
    write: Annotated[bool, Option("--write", help="Correct the floors in the project's files.")] = False,
    patch: projects.Patch = False,
    directory: projects.Directory = None,
    group: projects.Group = None,
    extra: projects.Extra = None,
    time_budget: projects.TimeBudget = None,
    confirm: options.Confirm = None,
    markdown: projects.Markdown = False,
    **shared: object,
) -> None:
    """Run the tests at the lowest release that each requirement allows, and find the lowest that passes."""
    answer("bounds", **projects.positional(locals()))
