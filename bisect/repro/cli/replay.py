"""`repro replay`."""

from pathlib import Path
from typing import Annotated

import typer

from repro.cli import options as shared


def command(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder that `repro export` wrote.")],
    runner: shared.RunnerChoice = "auto",
    scheduler: shared.Scheduler = None,
    as_json: shared.Json = False,
) -> None:
    """Run both sides of a reproducer. Exits with 0 if the good one passes and the bad one fails as recorded."""
    from repro.cli.running import answer, open_trials
    from repro.engine.trials import Options
    from repro.journal.reproducer import Reproducer
    from repro.stages.replay import replay

    reproducer = Reproducer.open(folder)
    scenarios = [reproducer.scenario(name) for name in reproducer.manifest.sides]
    with open_trials("replay", context.obj, scenarios[::-1], runner, scheduler, True, Options()) as trials:
        result = replay(reproducer, trials)
    answer(result, as_json)
