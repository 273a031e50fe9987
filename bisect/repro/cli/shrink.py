"""`repro shrink`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from repro.cli import options
from repro.cli.report import RunName
from repro.cli.running import answer


@options.with_shared("python", "packages", "timeout", "jobs", "scheduler", "fresh", "no_shortcuts", "as_json")
def command(
    context: typer.Context,
    run: RunName = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A new file. By default NAME_shrunk.py or .yaml.")
    ] = None,
    max_time: Annotated[
        str | None, Option(metavar="TIME", help="Stop after this long, such as 10m, with the smallest so far.")
    ] = None,
    runner: Annotated[
        str | None, Option(metavar="auto|local|docker", help="Where trials run. By default where the run's did.")
    ] = None,
    **shared: object,
) -> None:
    """Make a run's script or scenario as small as it can be while its good side passes and its bad side fails."""
    answer("shrink", **locals())
