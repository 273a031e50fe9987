"""`repro triage`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from repro.cli import options
from repro.cli.running import answer

_SHARED = ("python", "packages", "set", "env", "network", "gpus", "timeout", "jobs", "scheduler", "fresh", "as_json")


@options.with_shared(*_SHARED, "no_shortcuts")
def command(
    context: typer.Context,
    report: Annotated[str, Argument(metavar="REPORT", help="A file, - for standard input, or a GitHub issue's URL.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="A new folder for the scenario, code and reply.")
    ] = None,
    package: Annotated[str | None, Option(metavar="NAME", help="The subject, in place of the suspects.")] = None,
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="When the report was written. An issue's URL gives that.")
    ] = None,
    commits: Annotated[bool, Option("--commits", help="Go on from the release to the commit.")] = False,
    thorough: Annotated[
        bool, Option("--thorough", help="Take minutes, if need be, to explain the failure and shrink the script.")
    ] = False,
    # No variable stands in for this one: leaving the sandbox has to be typed.
    runner: Annotated[
        str, Option(metavar="docker|local", help="Where the report's code runs. local has no sandbox.")
    ] = "docker",
    **shared: object,
) -> None:
    """Take a bug report as it is: run its code, find the release that broke it, and write the reply."""
    answer("triage", **locals())
