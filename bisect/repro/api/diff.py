"""`repro.diff`."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from repro.api.bump import evident_in, for_bump, names_in, repositories_in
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
    texts,
)
from repro.api.result import Result
from repro.api.running import Run, one_call, runner_name
from repro.api.scenarios import scenario_from
from repro.chains.bump.request import BumpRequest
from repro.chains.diff import chain
from repro.chains.diff.sides import sides_of
from repro.describe.diff import Names
from repro.engine.budget import Budget
from repro.engine.trials import Options
from repro.envs.lockfiles.selection import Selection
from repro.errors import BadInput
from repro.scenario.requirements import Asked
from repro.secrets import redact


def diff(
    good: PathLike,
    bad: PathLike,
    scenario: Source | None = None,
    *,
    directory: PathLike | None = None,
    group: Texts | None = None,
    extra: Texts | None = None,
    commits: bool = False,
    repo: PathLike | Sequence[str] | Mapping[str, PathLike] | None = None,
    why: bool = False,
    time_budget: Duration | None = None,
    confirm: int | None = None,
    **options: Unpack[Shared],
) -> Result:
    """Finds which difference between two environments makes one of them fail, and its first bad release."""
    own = {name: value for name, value in locals().items() if name not in ("good", "bad", "scenario", "options")}
    check_names(options, Shared)
    here, budget = Path(directory or ""), seconds(time_budget, "--time-budget")
    searching = Options(confirm=at_least(0, confirm, "--confirm"), deadline=budget and time.monotonic() + budget)
    if not here.is_dir():
        raise BadInput(f"--directory {directory}: there is no such folder.", "Check the path.")
    with one_call(options):
        selection, names = Selection(names_in(group), names_in(extra)), Names(redact(str(good)), redact(str(bad)))
        sides = sides_of(str(good), str(bad), here.resolve(), selection)
        evident = () if scenario or options.get("script") or options.get("command") else evident_in(here, sides)
        shared: Shared = {**options, "command": evident} if evident else options
        ready = for_bump(scenario_from(scenario, shared, here))
        if ready.image:
            raise BadInput("The two sides decide the environment, and so no other image can.", "Give it as a side.")
        forced = tuple(Asked.by(texts(options.get("packages")), here).requirements)
        request = BumpRequest(
            (ready,), sides, here.resolve(), selection, forced,
            commits or bool(repo), repositories_in(repo, here), evident=evident, why=Budget() if why else None,
        )  # fmt: skip
        listings = [side.listing for side in (sides.before, sides.after) if side.listing]
        has_image, runner = any(each.image for each in listings), runner_name(options.get("runner"))
        is_here = runner != "docker" and not options.get("scheduler") and not ready.container_settings
        running: Shared = {**options}
        if is_here and not has_image and any(each.interpreter for each in listings):
            running["runner"] = "local"  # An environment of this machine is rebuilt on this machine.
        words = command_line("diff", [str(good), str(bad), scenario], own, options)
        run = Run("diff", words, [ready], running, searching, settings=["image"] * has_image)
        return run.do(lambda trials: Result(trials.finish(chain.diff(request, names, trials, is_here))))
