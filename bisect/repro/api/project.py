"""What `upgrade` and `bounds` share: one project as it is now, and the run that tests it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name

from repro.api.bump import evident_in, for_bump, names_in
from repro.api.options import Duration, PathLike, Shared, Texts, at_least, check_names, command_line, seconds, texts
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.api.scenarios import scenario_from
from repro.chains.bump.request import BumpRequest
from repro.engine.trials import Options, Trials
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import side_in
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import Sides, named_sides, workspace_around
from repro.errors import BadInput
from repro.journal import result as record
from repro.journal.ranges import answer_in
from repro.reports import bump as report
from repro.scenario.requirements import Asked

Chain = Callable[[BumpRequest, Sequence[str], Trials], record.Result]


class OfProject(Shared, total=False):
    directory: PathLike | None
    group: Texts | None
    extra: Texts | None
    time_budget: Duration | None
    confirm: int | None
    write: bool
    patch: bool
    markdown: bool


def on_project(
    verb: record.Command,
    named: Sequence[Texts],
    own: Mapping[str, object],
    options: OfProject,
    chain: Chain,
) -> Result:
    """`own` are the command's options that its chain has been given already."""
    check_names(options, OfProject)
    packages, here = _packages(named), Path(options.get("directory") or "")
    budget = seconds(options.get("time_budget"), "--time-budget")
    confirm = at_least(0, options.get("confirm"), "--confirm")
    searching = Options(confirm=confirm, deadline=budget and time.monotonic() + budget)
    if not here.is_dir():
        raise BadInput(f"--directory {here}: there is no such folder.", "Check the path.")

    def work(trials: Trials) -> Result:
        stored = trials.finish(chain(request, packages, trials))
        found = answer_in({**stored.details, "status": stored.status, "evidence": list(map(asdict, stored.evidence))})
        render = report.markdown if options.get("markdown") else report.terminal
        return Result(stored, lambda _: render(found).rstrip("\n"))

    with one_call(options):
        selection = Selection(names_in(options.get("group")), names_in(options.get("extra")))
        sides = _present(here.resolve(), selection)
        evident = () if options.get("script") or options.get("command") else evident_in(here, sides)
        shared: OfProject = {**options, "command": evident} if evident else options
        scenario = for_bump(scenario_from(None, shared, here))
        forced = tuple(Asked.by(texts(options.get("packages")), here).requirements)
        request = BumpRequest((scenario,), sides, here.resolve(), selection, forced, evident=evident)
        request = replace(request, write=bool(options.get("write")), patch=bool(options.get("patch")))
        return Run(verb, command_line(verb, packages, own, options), [scenario], options, searching).do(work)


def _packages(named: Sequence[Texts]) -> list[str]:
    found = []
    for text in (word for each in named for word in texts(each)):
        try:
            found.append(str(canonicalize_name(text, validate=True)))
        except InvalidName:
            raise BadInput(
                f"{text!r} is not a package's name.",
                "Give names alone. --with limits a version, --directory names the project, and a command follows `--`.",
            ) from None
    return list(dict.fromkeys(found))


def _present(folder: Path, selection: Selection) -> Sides:
    """Both sides are the files as they are."""
    root = next((up for up in (folder, *folder.parents) if (up / ".git").exists()), folder)
    if workspace := workspace_around(folder, root):
        return Sides(workspace[0], workspace[0], member=workspace[1])
    if not side_in(Disk(), folder, (), selection):
        raise BadInput(f"{folder} holds no dependency file.", "Give the project's folder with --directory.")
    return named_sides(folder, folder, selection)
