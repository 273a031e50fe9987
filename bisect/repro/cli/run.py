"""`repro run`."""

from typing import Annotated

import typer

from repro.cli import options as shared


def command(
    context: typer.Context,
    scenario_file: shared.ScenarioFile = None,
    script: shared.Script = None,
    package: shared.Package = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="POINT", help="A version, latest, a date, a git ref, a PR or a working folder."),
    ] = None,
    repo: shared.Repo = None,
    hold: shared.HeldTests = None,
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
    as_json: shared.Json = False,
) -> None:
    """Run a scenario, a script or a command once. The status is 0 for a pass, 1 for a failure, 125 for a skip."""
    from repro.cli.running import answer, open_trials
    from repro.cli.scenarios import ScenarioFlags, request_from, scenario_from
    from repro.engine.trials import Options
    from repro.stages.run import run

    flags = ScenarioFlags(script, context.obj.command, python, requirements, timeout, env, network, settings)
    scenario = scenario_from(scenario_file, flags)
    request = request_from(
        context.obj, scenario_file, scenario, package, bad=at, repo=repo, held_tests=tuple(hold or ())
    )
    with open_trials("run", context.obj, [scenario], runner, scheduler, fresh, Options(jobs)) as trials:
        result = run(request, trials)
    answer(result, as_json)
