"""`repro matrix`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from repro.cli import options as shared
from repro.errors import BadInput


def command(
    context: typer.Context,
    scenario_files: Annotated[list[Path] | None, typer.Argument(metavar="SCENARIO...", show_default=False)] = None,
    script: shared.Script = None,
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
    python: shared.Python = None,
    requirements: shared.With = None,
    settings: shared.Settings = None,
    env: shared.Env = None,
    network: shared.Network = False,
    runner: shared.RunnerChoice = "auto",
    timeout: shared.Timeout = None,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    fresh: shared.Fresh = False,
    no_shortcuts: shared.NoShortcuts = False,
    as_json: shared.Json = False,
) -> None:
    """Run scenarios across versions, settings and image rows, and print a grid."""
    from repro.cli.running import answer, open_trials
    from repro.cli.scenarios import ScenarioFlags, scenario_from
    from repro.engine.trials import Options
    from repro.reports import grid
    from repro.stages.cells import plan
    from repro.stages.matrix import run_matrix

    if junit and (junit.is_dir() or not junit.absolute().parent.is_dir()):
        raise BadInput(f"--junit cannot write {junit}.", "Name a file in a folder that exists.")
    flags = ScenarioFlags(script, context.obj.command, python, requirements, timeout, env, network, settings)
    paths: Sequence[Path | None] = scenario_files or [None]
    scenarios = [scenario_from(path, flags) for path in paths]
    planned = plan(scenarios, _varied(vary or ()), [_pairs(text) for text in exclude or ()], _rows(images, row or ()))

    def bisect_command(source: int, arguments: Sequence[str]) -> str:
        words = [*map(str, filter(None, [paths[source]])), *flags.as_arguments(), *arguments]
        words += ["--runner", runner] * (runner != "auto")
        return shlex.join(["repro", "bisect", *words, *(["--", *flags.command] if flags.command else [])])

    distinct = list({id(cell.scenario): cell.scenario for cell in planned if cell.scenario.container_settings}.values())
    options = Options(jobs, not no_shortcuts)
    with open_trials("matrix", context.obj, scenarios, runner, scheduler, fresh, options, distinct) as trials:
        result = run_matrix(scenarios, planned, trials, bisect_command)
    if junit:
        from repro.reports.junit import render

        junit.write_text(render(result), encoding="utf-8")
    answer(result, as_json, grid.render)


def _varied(texts: Sequence[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for text in texts:
        key, _, listed = text.partition("=")
        if not (values := [value.strip() for value in listed.removeprefix("=").split(",") if value.strip()]):
            raise BadInput(f"--vary {text} has no values.", "Write it like --vary world_size=1,2.")
        varied.setdefault(key.strip(), []).extend(values)
    return varied


def _pairs(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in re.split(r"[,\s]+", text.strip())]
    if not all(key and value for key, _, value in parts):
        raise BadInput(
            f"--exclude {text} is not a list of values.", "Write it like --exclude strategy=ddp,precision=bf16."
        )
    return {key: value for key, _, value in parts}


def _rows(every: bool, named: Sequence[str]) -> list[str]:
    if not every and not named:
        return []
    from repro.runners.docker.rows import load_rows, rows_named

    return [row.name for row in rows_named(named, load_rows())]
