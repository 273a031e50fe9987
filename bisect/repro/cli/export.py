"""`repro export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from repro.cli.report import RunName

if TYPE_CHECKING:
    from repro.journal.result import Result

_SHRINKING_TIME = "5m"


def command(
    context: typer.Context,
    name: RunName = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="The folder to write.")] = Path(
        "reproducer"
    ),
    all_files: Annotated[
        bool, Option("--all-files", help="Take the whole project, not only what the trials read.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace an earlier reproducer in that folder.")] = False,
    no_check: Annotated[bool, Option("--no-check", help="Do not replay it. It then claims no result.")] = False,
    shrink: Annotated[bool, Option("--shrink", help="Make it as small as `repro shrink` can first.")] = False,
    max_time: Annotated[
        str | None, Option(metavar="TIME", help=f"How long --shrink may take. By default {_SHRINKING_TIME}.")
    ] = None,
    runner: Annotated[
        str | None, Option(metavar="auto|local|docker", help="Where it is replayed. By default as the run was.")
    ] = None,
) -> None:
    """Write a run's good and bad side as a folder that reproduces with only uv or only Docker, and replay it."""
    from repro.api.running import runner_name
    from repro.errors import BadInput
    from repro.journal.runs import open_run
    from repro.reports.export import summary
    from repro.reports.export.folder import export, refuse_to_replace
    from repro.reports.stored import StoredRun
    from repro.reports.terminal import inert

    if name and not name[0].isdigit() and not Path(name).is_file():
        raise BadInput(f"There is no run named {name}.", f"To write the last run there:  repro export -o {name}")
    if max_time and not shrink:
        raise BadInput("--max-time limits shrinking.", "Add --shrink.")
    journal, whose = open_run(name)
    if whose:
        print(inert(whose), end="\n\n", flush=True)
    run, chosen = StoredRun(journal), runner_name(runner or journal.start.runner)
    if shrink:
        refuse_to_replace(output, force)
        small = _shrunk(journal.name, max_time or _SHRINKING_TIME, chosen)
        print(inert(small.headline), end="\n\n", flush=True)
        run = StoredRun(open_run(small.run)[0]) if small.status == "shrunk" else run
    written = export(run, output, all_files, force, None if no_check else lambda at: _replayed(at, chosen, context))
    print(summary.render(run, written, output))
    raise typer.Exit(int(written.is_broken))


def _shrunk(name: str, max_time: str, runner: str) -> "Result":
    from repro.api.shrink import shrunk
    from repro.cli.progress import shown_progress

    with shown_progress() as shown:
        return shrunk(name, None, max_time, {"runner": runner, "on_progress": shown}, writes=False)


def _replayed(folder: Path, runner: str, context: typer.Context) -> "Result":
    from repro.api.replay import replayed
    from repro.cli.progress import shown_progress

    with shown_progress() as shown:
        return replayed(folder, {"runner": runner, "on_progress": shown, "command_line": context.obj.arguments})
