"""`repro upgrade`."""

from typing import Annotated

import typer
from typer import Argument, Option

from repro.cli import options, projects
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    names: Annotated[
        list[str] | None, Argument(metavar="[PACKAGE]...", help="Upgrade only these.", show_default=False)
    ] = None,
    latest: Annotated[bool, Option("--latest", help="Go beyond the caps that the project declares.")] = False,
    write: Annotated[bool, Option("--write", help="Put the newest set that passes into the project's files.")] = False,
    patch: projects.Patch = False,
    directory: projects.Directory = None,
    group: projects.Group = None,
    extra: projects.Extra = None,
    time_budget: projects.TimeBudget = None,
    confirm: Annotated[
        int | None, Option(metavar="N", min=0, max=10_000, help="How often a last good release must pass.")
    ] = None,
    markdown: projects.Markdown = False,
    **shared: object,
) -> None:
    """List every break between the project's present state and the newest releases, and the newest set that passes."""
    answer("upgrade", **projects.positional(locals()))
