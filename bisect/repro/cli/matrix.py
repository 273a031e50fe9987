"""`repro matrix`."""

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
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="A package or a setting, with its values. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,KEY=B", help="Leave out the cells that have all these values. Repeatable."),
    ] = None,
    images: Annotated[bool, Option("--images", help="Run in every row of the image matrix.")] = False,
    row: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run in this row of the image matrix. Repeatable.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    project: options.Project = False,
    **shared: object,
) -> None:
    """Run scenarios across versions, settings and image rows, and print a grid."""
    answer("matrix", **locals())
