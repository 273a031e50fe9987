"""`repro bump`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from repro.cli import options
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    scenarios: options.ScenarioFiles = None,
    base: Annotated[str | None, Option(metavar="REF", help="Compare with the commit where HEAD left this ref.")] = None,
    before: Annotated[Path | None, Option(metavar="FILE", help="The old dependency file, or its folder.")] = None,
    after: Annotated[Path | None, Option(metavar="FILE", help="The new dependency file, or its folder.")] = None,
    directory: Annotated[
        Path | None, Option("--directory", "-C", metavar="FOLDER", help="Work in this folder. Other paths start there.")
    ] = None,
    file: Annotated[
        list[Path] | None, Option("--file", metavar="FILE", help="With --base, read this dependency file. Repeatable.")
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
    write: Annotated[bool, Option("--write", help="Apply the part that is verified to the project's files.")] = False,
    patch: Annotated[bool, Option("--patch", help="Show what --write would change, as a patch.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the answer as Markdown.")] = False,
    **shared: object,
) -> None:
    """Find which of a dependency bump's changes broke the project, its first bad release, and what is safe to merge."""
    answer("bump", **locals())
