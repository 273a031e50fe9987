"""`repro shell`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from repro.cli import options
from repro.cli.progress import shown_progress
from repro.errors import BadInput

if TYPE_CHECKING:
    from repro.engine.request import Request
    from repro.engine.trials import Trials
    from repro.runners.docker.rows import Row
    from repro.runners.job import Job


@options.with_shared("python", "packages", "image", "env", "network", "gpus", "runner")
def command(
    context: typer.Context,
    scenario_file: options.ScenarioFile = None,
    script: Annotated[
        Path | None, typer.Option("--script", metavar="FILE", help="A Python file whose project the shell gets.")
    ] = None,
    package: options.Package = None,
    at: options.At = None,
    row: Annotated[str | None, typer.Option("--row", metavar="ROW", help="A row of `repro images list`.")] = None,
    repo: options.Repo = None,
    project: options.Project = False,
    **shared: Any,
) -> None:
    """Open a shell in a point's environment, or end with -- COMMAND to run that there. The status is the shell's."""
    from repro.api.options import Shared
    from repro.api.running import Run, one_call
    from repro.api.scenarios import request_from, scenario_from
    from repro.engine.request import Request
    from repro.runners.docker.rows import load_rows, rows_named
    from repro.runners.shell import open_shell

    if row and (package or at or shared["python"] or shared["packages"] or shared["image"] or project):
        raise BadInput("A row fixes the Python and every package.", "Leave out --row, or the flags that choose them.")
    chosen = rows_named([row], load_rows())[0] if row else None
    shared |= {"script": script, "command": () if scenario_file or script else ("shell",), "fresh": True}
    shared |= {"project": project}
    given = cast(Shared, shared | ({"python": chosen.python} if chosen else {}))
    with shown_progress() as shown, one_call({"on_progress": shown}):
        scenario = scenario_from(scenario_file, given)
        if chosen and chosen.device == "cuda" and scenario.gpus is None:
            scenario = scenario.model_copy(update={"gpus": scenario.gpu_count or 1})
        request = request_from(scenario_file, Request(scenario, package, bad=at, repo=repo), is_search=False)
        runner, job = Run("run", context.obj.arguments, [scenario], given).do(lambda t: _prepared(request, chosen, t))
    if not context.obj.command:
        named = {job.subject, "torch", "transformers"}
        parts = [f"Python {job.lock.target.python}", *(str(pin) for pin in job.lock.pins if pin.name in named)]
        where = "a container, on a copy of the project" if runner == "docker" else "this folder"
        print(f"A shell in {where}, with {', '.join(parts)}. `exit` leaves it.", file=sys.stderr)
    raise typer.Exit(open_shell(runner, job, context.obj.command))


def _prepared(request: "Request", row: "Row | None", trials: "Trials") -> tuple[str, "Job"]:
    from repro.axes.axis import Setup
    from repro.chains.points import checked, setup_at
    from repro.runners.inputs import inputs_of
    from repro.runners.job import Job
    from repro.runners.project import project_of

    scenario = request.scenario
    if row:
        setup = Setup(scenario, replace(row.lock(), target=trials.runner.target(row.python, scenario)), None)
    else:
        setup = setup_at(checked(request, trials), trials)[1]
    inputs = inputs_of(setup.scenario)
    job = Job(
        setup.scenario, setup.lock, replace(inputs, project=inputs.project or project_of(scenario)), setup.subject
    )
    # A shell is of use without the GPUs that a trial would need.
    trials.runner.prepare(replace(job, scenario=job.scenario.model_copy(update={"emulate_devices": True})))
    return trials.runner.name, job
