"""`repro shell`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from repro.cli import options as shared
from repro.errors import BadInput


def command(
    context: typer.Context,
    scenario_file: shared.ScenarioFile = None,
    script: Annotated[
        Path | None, typer.Option("--script", metavar="FILE", help="A Python file whose project the shell gets.")
    ] = None,
    package: shared.Package = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="POINT", help="A version, latest, a date, a git ref, a PR or a working folder."),
    ] = None,
    row: Annotated[str | None, typer.Option("--row", metavar="ROW", help="A row of `repro images list`.")] = None,
    repo: shared.Repo = None,
    python: shared.Python = None,
    requirements: shared.With = None,
    env: shared.Env = None,
    network: shared.Network = False,
    runner: shared.RunnerChoice = "auto",
) -> None:
    """Open a shell in a point's environment, or end with -- COMMAND to run that there. The status is the shell's."""
    from repro.axes.axis import Setup
    from repro.cli.running import open_trials
    from repro.cli.scenarios import ScenarioFlags, request_from, scenario_from
    from repro.engine.trials import Options
    from repro.runners.docker.rows import load_rows, rows_named
    from repro.runners.inputs import inputs_of
    from repro.runners.job import Job
    from repro.runners.project import project_of
    from repro.runners.shell import open_shell
    from repro.stages.run import setup_at

    if row and (package or at or python or requirements):
        raise BadInput("A row fixes the Python and every package.", "Leave out --row, or the flags that choose them.")
    chosen = rows_named([row], load_rows())[0] if row else None
    program = () if scenario_file or script else ("shell",)
    flags = ScenarioFlags(script, program, chosen.python if chosen else python, requirements, None, env, network)
    scenario = scenario_from(scenario_file, flags)
    if chosen and chosen.device == "cuda" and scenario.gpus is None:
        scenario = scenario.model_copy(update={"gpus": scenario.gpu_count or 1})
    request = request_from(context.obj, scenario_file, scenario, package, bad=at, repo=repo)
    with open_trials("run", context.obj, [scenario], runner, None, True, Options()) as trials:
        if chosen:
            setup = Setup(scenario, replace(chosen.lock(), target=trials.runner.target(chosen.python, scenario)), None)
        else:
            request.check_requirements()
            setup = setup_at(request, trials)[1]
        inputs = inputs_of(setup.scenario)
        job = Job(
            setup.scenario, setup.lock, replace(inputs, project=inputs.project or project_of(scenario)), setup.subject
        )
        # A shell is of use without the GPUs that a trial would need.
        trials.runner.prepare(replace(job, scenario=job.scenario.model_copy(update={"emulate_devices": True})))
    if not context.obj.command:
        named = {job.subject, "torch", "transformers"}
        parts = [f"Python {job.lock.target.python}", *(str(pin) for pin in job.lock.pins if pin.name in named)]
        where = "a container, on a copy of the project" if trials.runner.name == "docker" else "this folder"
        print(f"A shell in {where}, with {', '.join(parts)}. `exit` leaves it.", file=sys.stderr)
    raise typer.Exit(open_shell(trials.runner.name, job, context.obj.command))
