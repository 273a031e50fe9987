"""`repro bump`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from repro.cli import options as shared
from repro.errors import BadInput

if TYPE_CHECKING:
    from repro.envs.lockfiles.sides import Sides
    from repro.envs.lockfiles.state import Selection
    from repro.scenario.model import Scenario


def command(
    context: typer.Context,
    scenario_files: Annotated[
        list[Path] | None, Argument(metavar="[SCENARIO]...", help="Scenario files to run.", show_default=False)
    ] = None,
    script: shared.Script = None,
    base: Annotated[str | None, Option(metavar="REF", help="Compare with the commit where HEAD left this ref.")] = None,
    before: Annotated[Path | None, Option(metavar="FILE", help="The old dependency file, or its folder.")] = None,
    after: Annotated[Path | None, Option(metavar="FILE", help="The new dependency file, or its folder.")] = None,
    directory: Annotated[
        Path | None, Option("--directory", "-C", metavar="FOLDER", help="Work in this folder. Other paths start there.")
    ] = None,
    files: Annotated[
        list[Path] | None, Option("--file", metavar="FILE", help="With --base, read this dependency file. Repeatable.")
    ] = None,
    groups: Annotated[
        list[str] | None, Option("--group", metavar="NAME", help="Install this dependency group, or all. Repeatable.")
    ] = None,
    extras: Annotated[
        list[str] | None, Option("--extra", metavar="NAME", help="Install this extra, or all. Repeatable.")
    ] = None,
    commits: Annotated[bool, Option("--commits", help="Go on from each release to its commit.")] = False,
    repos: Annotated[
        list[str] | None, Option("--repo", metavar="[PACKAGE=]URL_OR_PATH", help="A culprit's repository. Repeatable.")
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="SECONDS", help="After this long, such as 20m, report the range so far.")
    ] = None,
    confirm: Annotated[
        int | None, Option(metavar="N", min=0, max=10_000, help="How often the good side must pass. By default 5.")
    ] = None,
    python: shared.Python = None,
    requirements: shared.With = None,
    env: shared.Env = None,
    network: shared.Network = False,
    runner: shared.RunnerChoice = "auto",
    timeout: shared.Timeout = None,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    fresh: shared.Fresh = False,
    no_shortcuts: shared.NoShortcuts = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print the answer as Markdown.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Find which of a dependency bump's changes broke the project, its first bad release, and what is safe to merge."""
    import os
    from dataclasses import replace

    from repro.chains.bump.chain import bump
    from repro.chains.bump.request import BumpRequest
    from repro.cli.running import answer, open_trials
    from repro.cli.scenarios import ScenarioFlags, scenario_from
    from repro.engine.trials import Options
    from repro.envs.lockfiles.state import Selection
    from repro.reports import bump as report
    from repro.scenario.values import parse_requirement

    deadline = _deadline(time_budget)
    if directory:
        if not directory.is_dir():
            raise BadInput(f"--directory {directory}: there is no such folder.", "Check the path.")
        os.chdir(directory)
    selection = Selection(_names(groups), _names(extras))
    sides = _sides(base, before, after, files or [], selection)
    flags = ScenarioFlags(script, context.obj.command, python, requirements, timeout, env, network)
    paths: list[Path | None] = [*scenario_files] if scenario_files else [None]
    scenarios = tuple(_for_bump(scenario_from(path, flags)) for path in paths)
    forced = tuple(map(parse_requirement, requirements or ()))
    request = BumpRequest(scenarios, sides, Path.cwd(), selection, forced, commits or bool(repos), _repositories(repos))
    options = Options(jobs, not no_shortcuts, confirm, deadline=deadline)
    with open_trials("bump", context.obj, scenarios, runner, scheduler, fresh, options) as trials:
        found, result = bump(request, trials)
        result = trials.finish(replace(result, headline=report.headline(found)))
    answer(result, as_json, lambda _: (report.markdown if as_markdown else report.terminal)(found).rstrip("\n"))


def _deadline(typed: str | None) -> float | None:
    from repro.scenario.values import parse_seconds

    try:
        return time.monotonic() + parse_seconds(typed) if typed else None
    except ValueError as error:
        raise BadInput(f"--time-budget: {error}.") from None


def _names(given: list[str] | None) -> tuple[str, ...]:
    return tuple(name.lower() for text in given or () for name in text.replace(",", " ").split())


def _sides(
    base: str | None, before: Path | None, after: Path | None, files: list[Path], selection: "Selection"
) -> "Sides":
    from repro.envs.lockfiles.sides import named_sides, sides_since

    if base is not None and not (before or after):
        return sides_since(base, Path.cwd(), selection, files)
    if before and after and base is None and not files:
        return named_sides(before, after, selection)
    raise BadInput(
        "The two states of the bump are not clear.",
        "Give either --base REF, with --file if needed, or both --before FILE and --after FILE.",
    )


def _for_bump(scenario: "Scenario") -> "Scenario":
    """Any new failure counts, whatever `expect` says, and tests get the whole repository where that can be copied."""
    from repro.runners.project import project_of

    if scenario.metric:
        raise BadInput(
            f"{scenario.name} hunts a metric, and a bump is judged by failures.",
            "Make the script fail above a threshold, or search the metric with `repro bisect`.",
        )
    scenario, folder = scenario.model_copy(update={"expect": None}), scenario.folder.resolve()
    if scenario.project:
        return scenario.model_copy(update={"project": str((folder / scenario.project).resolve())})
    root = next((up for up in (folder, *folder.parents) if (up / ".git").exists() and up != Path.home()), None)
    if root and not scenario.model and (folder / (scenario.script or "")).resolve().is_relative_to(root):
        widened = scenario.model_copy(update={"project": str(root)})
        return widened if project_of(widened).digest else scenario
    return scenario


def _repositories(given: list[str] | None) -> dict[str, str]:
    import re

    from packaging.utils import canonicalize_name

    found: dict[str, str] = {}
    for text in given or ():
        named = re.fullmatch(r"([\w.-]+)=(.+)", text)
        package, place = (canonicalize_name(named[1]), named[2]) if named else ("", text)
        is_remote = "://" in place or ("@" in place and ":" in place)
        found[package] = place if is_remote else str(Path(place).expanduser().absolute())
    return found
