"""`repro bisect`."""

from typing import Annotated

import typer
from typer import Option

from repro.cli import options as shared
from repro.errors import BadInput


def command(
    context: typer.Context,
    scenario_file: shared.ScenarioFile = None,
    script: shared.Script = None,
    package: shared.Package = None,
    setting: Annotated[
        str | None, Option(metavar="KEY", help="The setting that varies, in place of a package.")
    ] = None,
    good: Annotated[
        str | None, Option(metavar="POINT", help="A point that passes. If it is newer than --bad, the fix is searched.")
    ] = None,
    bad: Annotated[
        str | None, Option(metavar="POINT", help="A point that fails. By default the newest release.")
    ] = None,
    commits: Annotated[bool, Option("--commits", help="Go on from the release to the commit.")] = False,
    repo: shared.Repo = None,
    hold: shared.HeldTests = None,
    find_fix: Annotated[bool, Option("--find-fix", help="Go on to the first release that passes again.")] = False,
    both_sides: Annotated[
        bool, Option("--both-sides", help="After transformers search torch too, or the other way round.")
    ] = False,
    every_point: Annotated[bool, Option("--all", help="Try every point, and list every flip.")] = False,
    confirm: Annotated[
        int | None, Option(metavar="N", min=0, max=10_000, help="How often the good side must pass. By default 5.")
    ] = None,
    flaky: Annotated[bool, Option("--flaky", help="The failure comes only sometimes: weigh repeated trials.")] = False,
    confidence: Annotated[str, Option(metavar="P", help="Where a flaky or metric search stops.")] = "0.95",
    max_trials: Annotated[int | None, Option(metavar="N", min=2, help="Its budget in trials.")] = None,
    max_time: Annotated[str | None, Option(metavar="SECONDS", help="Its budget in time, such as 90 or 10m.")] = None,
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
    """Find the first release, commit, date or value of a setting that fails, and what changed.

    A POINT is a version, latest, a git ref, a PR, a working folder, a date (2023-02-27) or a setting's value.
    """
    from repro.cli.running import answer, open_trials
    from repro.cli.scenarios import ScenarioFlags, request_from, scenario_from
    from repro.engine.trials import Options
    from repro.stages.bisect import bisect

    flags = ScenarioFlags(script, context.obj.command, python, requirements, timeout, env, network, settings)
    scenario = scenario_from(scenario_file, flags)
    chain = {
        "commits": commits or bool(repo),
        "find_fix": find_fix,
        "both_sides": both_sides,
        "held_tests": tuple(hold or ()),
    }
    request = request_from(context.obj, scenario_file, scenario, package, setting, good, bad, repo, **chain)
    options = Options(
        jobs, not no_shortcuts, confirm, every_point, flaky, _probability(confidence), max_trials, _seconds(max_time)
    )
    with open_trials(
        "bisect", context.obj, [scenario], runner, scheduler, fresh, options, setting=request.setting
    ) as trials:
        result = bisect(request, trials)
    answer(result, as_json)


def _probability(typed: str) -> float:
    try:
        value = float(typed.strip().removesuffix("%"))
    except ValueError:
        value = 0
    value = value / 100 if value > 1 else value
    if not 0.5 <= value < 1:
        raise BadInput(f"--confidence cannot be {typed}.", "Give a probability from 0.5 to below 1, such as 0.95.")
    return value


def _seconds(typed: str | None) -> float | None:
    from repro.scenario.values import parse_seconds

    try:
        return parse_seconds(typed) if typed else None
    except ValueError as error:
        raise BadInput(f"--max-time: {error}.") from None
