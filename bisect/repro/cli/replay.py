"""`repro replay`."""

from pathlib import Path
from typing import Annotated

import typer

from repro.cli import options
from repro.cli.running import answer


@options.with_shared("runner", "scheduler", "as_json")
def command(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder that `repro export` wrote.")],
    **shared: object,
) -> None:
    """Run both sides of a reproducer. Exits with 0 if the good one passes and the bad one fails as recorded."""
    answer("replay", **locals())
