"""`repro.bump`."""

import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from packaging.utils import canonicalize_name

from repro import progress
from repro.api.options import (
    Duration,
    PathLike,
    Shared,
    Source,
    Texts,
    at_least,
    check_names,
    command_line,
    seconds,
    sources,
    texts,
)
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.api.scenarios import repository, scenario_from
from repro.chains.bump import chain
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.testing import evident_command
from repro.engine.budget import Budget
from repro.engine.trials import Options, Trials
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import Sides, named_sides, sides_since
from repro.errors import BadInput
from repro.journal.bump import Bump
from repro.reports import bump as report
from repro.runners.project import project_of
from repro.scenario.model import Scenario
from repro.scenario.requirements import Asked


def bump(
    *scenarios: Source | Sequence[Source],
    base: str | None = None,
    before: PathLike | None = None,
    after: PathLike | None = None,
    directory: PathLike | None = None,
    file: PathLike | Sequence[PathLike] | None = None,
    group: Texts | None = None,
    extra: Texts | None = None,
    commits: bool = False,
    repo: PathLike | Sequence[str] | Mapping[str, PathLike] | None = None,
    why: bool = False,
    time_budget: Duration | None = None,
    confirm: int | None = None,
    write: bool = False,
    patch: bool = False,
    markdown: bool = False,
    **options: Unpack[Shared],
) -> Result:
    """Finds which changes of a dependency bump broke the project, its first bad release, and what is safe."""
    own = {name: value for name, value in locals().items() if name not in ("scenarios", "options")}
    check_names(options, Shared)
    named, here, budget = sources(scenarios), Path(directory or ""), seconds(time_budget, "--time-budget")
    searching = Options(confirm=at_least(0, confirm, "--confirm"), deadline=budget and time.monotonic() + budget)
    if not here.is_dir():
        raise BadInput(f"--directory {directory}: there is no such folder.", "Check the path.")

    def work(trials: Trials) -> Result:
        stored = trials.finish(chain.bump(request, trials))
        found = Bump.model_validate(
            {**stored.details, "status": stored.status, "evidence": list(map(asdict, stored.evidence))}
        )
        return Result(stored, lambda _: (report.markdown if markdown else report.terminal)(found).rstrip("\n"))

    with one_call(options):
        selection = Selection(names_in(group), names_in(extra))
        states = (here / each if each else None for each in (before, after))
        sides = _sides(base, *states, files=list(map(Path, texts(file))), selection=selection, here=here)
        evident = () if any(named) or options.get("script") or options.get("command") else evident_in(here, sides)
        shared: Shared = {**options, "command": evident} if evident else options
        ready = tuple(for_bump(scenario_from(source, shared, here)) for source in named)
        forced, repositories = (
            tuple(Asked.by(texts(options.get("packages")), here).requirements),
            repositories_in(repo, here),
        )
        request = BumpRequest(
            ready, sides, here.resolve(), selection, forced, commits or bool(repo), repositories, write, patch, evident
        )
        request = replace(request, why=Budget() if why else None)
        return Run("bump", command_line("bump", named, own, options), ready, options, searching).do(work)


def evident_in(here: Path, sides: Sides) -> tuple[str, ...]:
    """A project that the changed files show to be in a folder below is tested there."""
    folder = sides.after.directory if sides.base and not sides.member else here.resolve()
    command = evident_command(folder)
    if folder != here.resolve():
        command = ("sh", "-c", f"cd {shlex.quote(os.path.relpath(folder, here))} && {shlex.join(command)}")
    progress.note(f"No command was given, so the tests run with `{shlex.join(command)}`.")
    return command


def names_in(given: Texts | None) -> tuple[str, ...]:
    return tuple(name.lower() for text in texts(given) for name in text.replace(",", " ").split())


def _sides(base: str | None, *states: Path | None, files: list[Path], selection: Selection, here: Path) -> Sides:
    before, after = states
    if base is not None and not (before or after):
        return sides_since(base, here, selection, files)
    if before and after and base is None and not files:
        return named_sides(before, after, selection)
    raise BadInput(
        "The two states of the bump are not clear.",
        "Give either --base REF, with --file if needed, or both --before FILE and --after FILE.",
    )


def for_bump(scenario: Scenario) -> Scenario:
    """Any new failure counts, whatever `expect` says, and tests get the whole repository where that can be copied."""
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
        return scenario if project_of(widened).is_personal else widened
    return scenario


def repositories_in(given: object, here: Path) -> dict[str, str]:
    named = (re.fullmatch(r"(?:([\w.-]+)=)?(.+)", text, re.S) for text in texts(given))
    return {canonicalize_name(each[1] or ""): repository(each[2], here) or "" for each in named if each}
