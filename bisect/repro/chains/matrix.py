"""`repro matrix`: runs every cell."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from repro import progress
from repro.axes.axis import Setup
from repro.axes.cells import ROW, Planned
from repro.axes.points import is_release, release_at
from repro.chains.points import checked, setup_at
from repro.chains.run import compared, oracle_for
from repro.engine.request import Request
from repro.engine.single import Tried, try_once
from repro.engine.trials import Spot, Trials
from repro.envs.anchor import Anchor, Candidate
from repro.envs.gpus import ANY_CUDA, CPU
from repro.errors import BadInput, Untestable
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.overrides import with_requirements, with_settings
from repro.scenario.requirements import marks_of

# Cells that are resolved and installed while others run.
_AHEAD = 3


def matrix(planned: Sequence[Planned], trials: Trials) -> list[Tried]:
    for scenario in {plan.source: plan.scenario for plan in planned}.values():
        checked(Request(scenario.model_copy(update={"with_project": False})), trials)
    waiting, guard, stopped = iter(enumerate(planned)), threading.Lock(), threading.Event()
    done: dict[int, Tried] = {}
    started = time.monotonic()

    def work() -> None:
        while not stopped.is_set():
            with guard:
                position, plan = next(waiting, (0, None))
            if plan is None:
                return
            try:
                done[position] = _run_cell(plan, trials)
            except BaseException:
                stopped.set()
                raise
            left = len(planned) - len(done)
            progress.narrowed(f"{len(done)} of {len(planned)} cells", (time.monotonic() - started) / len(done) * left)

    trials.together([work] * min(trials.capacity(planned[0].scenario) + _AHEAD, len(planned)))
    return [done[position] for position in range(len(planned))]


def _run_cell(plan: Planned, trials: Trials) -> Tried:
    spot = Spot("cell", "", " ".join(f"{key}={value}" for key, value in plan.values.items()) or plan.scenario.name)
    # Every failure counts in a grid, also one that `expect` does not describe.
    oracle = replace(oracle_for(plan.scenario, trials), expect=None)
    tried = try_once(
        spot, lambda: (spot, _setup(plan, trials)), oracle, trials, "plain" if plan.scenario.metric else "warm"
    )
    return compared(tried, trials)


def _setup(plan: Planned, trials: Trials) -> Setup:
    if plan.impossible:
        raise Untestable(plan.impossible)
    packages = plan.packages
    own = plan.scenario.bisect.package and requirement_name(plan.scenario.bisect.package)
    refs = [name for name, point in packages.items() if not is_release(point)]
    if len(refs) > 1 or (refs and ROW in plan.values):
        raise BadInput(
            f"{refs[-1]}={packages[refs[-1]]} is not a release.", "Only one package of a cell may be a git ref."
        )
    subject = next(iter(refs), own if own in packages else next(iter(packages), None))
    scenario = with_requirements(
        plan.scenario, [f"{name}=={point}" for name, point in packages.items() if name != subject]
    )
    if scenario.with_project and ROW in plan.values:
        raise BadInput("--project and an image row each decide the packages.", "Keep one of them.")
    if scenario.with_project or any(map(marks_of, scenario.packages)):
        scenario = _ready(Request(scenario, subject), plan, trials)
    if ROW in plan.values:
        return _in_row(plan, scenario, subject, trials)
    repo = scenario.bisect.repo if subject == own else None
    repo = str(scenario.folder / repo) if repo and (scenario.folder / repo).exists() else repo
    return setup_at(
        Request(scenario, subject or own or None, bool(subject), bad=packages.get(subject or ""), repo=repo), trials
    )[1]


def _ready(request: Request, plan: Planned, trials: Trials) -> Scenario:
    """A Python that the project does not allow is a skip."""
    try:
        return checked(request, trials).scenario
    except BadInput as refusal:
        if "python" not in plan.values:
            raise
        raise Untestable(refusal.cause.removesuffix(".")) from None


def _in_row(plan: Planned, scenario: Scenario, subject: str | None, trials: Trials) -> Setup:
    """The row's lock, which overrides the scenario's Python and pins. What varies or is missing moves it least."""
    from repro.runners.docker.rows import load_rows

    row = next(row for row in load_rows() if row.name == plan.values[ROW])
    lock = row.lock()
    scenario = with_settings(scenario, {"python": row.python})
    lock = replace(lock, target=trials.runner.target(row.python, scenario))
    asked = [
        text
        for text in scenario.requirements
        if (name := requirement_name(text)) in plan.packages or not lock.get(name)
    ]
    if not asked and not subject:
        return Setup(scenario, lock)
    anchor = Anchor.around(lock, subject, tuple(asked), CPU if row.device == "cpu" else ANY_CUDA)
    candidate = Candidate.of(release_at(subject, plan.packages[subject])) if subject else None
    return Setup(scenario, anchor.widened(candidate), subject)
