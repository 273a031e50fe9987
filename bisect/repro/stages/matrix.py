"""Runs every cell of a matrix, groups the failures, and says what separates them from the passes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from repro import progress
from repro.axes.axis import Setup
from repro.axes.points import is_release, release_at
from repro.engine.trials import Spot, Trial, Trials
from repro.envs import index
from repro.envs.anchor import Anchor, Candidate
from repro.errors import BadInput, Untestable
from repro.journal.result import Cell, Evidence, NextStep, Result, RunStatus
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.overrides import is_setting, with_requirements, with_settings
from repro.search.separation import flips_along, separating
from repro.stages.cells import ROW, SCENARIO, Planned, is_package
from repro.stages.explaining import diagnosis_of
from repro.stages.request import Request
from repro.stages.run import STATUS, hunt_for, judged, setup_at
from repro.verdict.failure import Failure
from repro.verdict.hunt import Judgement

# Cells that are resolved and installed while others run.
_AHEAD = 3
_MOST_FLIPS = 8
BisectCommand = Callable[[int, Sequence[str]], str]


def run_matrix(
    scenarios: Sequence[Scenario], planned: Sequence[Planned], trials: Trials, command: BisectCommand
) -> Result:
    """`command` gives the `repro bisect` line for a scenario's position and more arguments."""
    for scenario in scenarios:
        Request(scenario).check_requirements()
    tried = _run_all(planned, trials)
    groups: list[Failure] = []
    cells = []
    for plan, (trial, judgement) in zip(planned, tried, strict=True):
        group = _group_of(judgement.failure, groups) if judgement.verdict == "bad" and judgement.failure else None
        reason = "" if judgement.verdict == "good" else judgement.reason
        seconds = round(trial.outcome.seconds, 3)
        cells.append(Cell(plan.values, STATUS[judgement.verdict], reason, plan.scenario.name, group, trial.id, seconds))
    counts = Counter(cell.status for cell in cells)
    status: RunStatus = "failed" if counts["failed"] else "passed" if counts["passed"] else "skipped"
    evidence = []
    for number, failure in enumerate(groups, 1):
        first = next(trial for cell, (trial, _) in zip(cells, tried, strict=True) if cell.group == number)
        told = failure.summary + (f"\n{_when(cells, number)}" if len(groups) > 1 else "")
        evidence += [Evidence(f"FAIL {number}", told), *(row for row in diagnosis_of(first) if row.label != "ranks")]
    result = Result(
        "matrix",
        status,
        _headline(cells, counts, len(groups)),
        ", ".join(scenario.name for scenario in scenarios),
        failure=groups[0] if groups else None,
        evidence=tuple(evidence),
        next_steps=_flips(scenarios, planned, cells, command),
        cells=tuple(cells),
    )
    return trials.finish(result)


def _run_all(planned: Sequence[Planned], trials: Trials) -> list[tuple[Trial, Judgement]]:
    waiting, guard, stopped = iter(enumerate(planned)), threading.Lock(), threading.Event()
    done: dict[int, tuple[Trial, Judgement]] = {}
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


def _run_cell(plan: Planned, trials: Trials) -> tuple[Trial, Judgement]:
    spot = Spot("cell", "", " ".join(f"{key}={value}" for key, value in plan.values.items()) or plan.scenario.name)
    # Every failure counts in a grid, also one that `expect` does not describe.
    hunt = replace(hunt_for(plan.scenario, trials), expect=None)
    try:
        if plan.impossible:
            raise Untestable(plan.impossible)
        setup = _setup(plan, trials)
        trial = trials.run(trials.job(setup, "plain" if plan.scenario.metric else "warm"), spot)
        if trial.outcome.shortcut and judged(trial, hunt).verdict != "good":
            trials.report(trial, judged(trial, hunt))
            trial = trials.run(trials.job(setup, "plain"), spot)
    except Untestable as obstacle:
        trial = trials.untestable(spot, obstacle.cause)
    trials.report(trial, judgement := judged(trial, hunt))
    return trial, judgement


def _setup(plan: Planned, trials: Trials) -> Setup:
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
    if ROW in plan.values:
        return _in_row(plan, scenario, subject, trials)
    repo = scenario.bisect.repo if subject == own else None
    repo = str(scenario.folder / repo) if repo and (scenario.folder / repo).exists() else repo
    return setup_at(
        Request(scenario, subject or own or None, bool(subject), bad=packages.get(subject or ""), repo=repo), trials
    )[1]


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
    anchor = Anchor.around(lock, subject, tuple(asked), row.device == "cpu")
    candidate = Candidate.of(release_at(subject, plan.packages[subject])) if subject else None
    return Setup(scenario, anchor.widened(candidate), subject)


def _group_of(failure: Failure, groups: list[Failure]) -> int:
    if not any(map(failure.same_as, groups)):
        groups.append(failure)
    return next(number for number, known in enumerate(groups, 1) if failure.same_as(known) or failure is known)


def _headline(cells: Sequence[Cell], counts: Counter[RunStatus], groups: int) -> str:
    total = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
    skipped = f" ({counts['skipped']} skipped)" if counts["skipped"] else ""
    if counts["failed"]:
        if len(cells) == 1:
            return "The only cell fails. Give --vary to learn what matters"
        told = f". {(when := _when(cells, 1))[0].upper()}{when[1:]}" if groups == 1 else f", in {groups} ways"
        return f"{counts['failed']} of {total} fail{'s' * (counts['failed'] == 1)}{skipped}{told}"
    return (
        f"{counts['passed']} of {total} pass{'es' * (counts['passed'] == 1)}{skipped}"
        if counts["passed"]
        else f"None of the {total} could be tested"
    )


def _when(cells: Sequence[Cell], group: int) -> str:
    passing = [cell.values for cell in cells if cell.status == "passed"]
    conditions = separating([cell.values for cell in cells if cell.group == group], passing)
    if not passing:
        return "no cell passes, so none of these values explains it"
    if conditions is None:
        return "no single combination of values separates it from the cells that pass"
    return "it fails when " + " and ".join(f"{key} is {' or '.join(values)}" for key, values in conditions.items())


def _flips(
    scenarios: Sequence[Scenario], planned: Sequence[Planned], cells: Sequence[Cell], command: BisectCommand
) -> tuple[NextStep, ...]:
    decided = [(cell.values, cell.status == "passed") for cell in cells if cell.status != "skipped"]
    plans = {tuple(plan.values.items()): plan for plan in planned}
    keys = dict.fromkeys(key for plan in planned for key in plan.values if key not in (SCENARIO, ROW))
    steps = []
    for key in sorted(keys, key=is_setting):
        order = list(dict.fromkeys(plan.values[key] for plan in planned if key in plan.values))
        if is_package(key) and all(versions := [index.parse_version(value) for value in order]):
            order = [value for _, value in sorted(zip(versions, order, strict=True))]
        for good, bad in flips_along(key, order, decided):
            plan = plans[tuple(bad.items())]
            arguments = ["--package" if is_package(key) else "--setting", key, "--good", good[key], "--bad", bad[key]]
            arguments += _fixing(plan, key, scenarios[plan.source])
            steps.append(NextStep(f"Bisect {key}", command(plan.source, arguments)))
    return (*steps[:_MOST_FLIPS], *_row_flips(planned, decided, command))


def _row_flips(
    planned: Sequence[Planned], decided: Sequence[tuple[dict[str, str], bool]], command: BisectCommand
) -> list[NextStep]:
    """Between rows that differ in one of torch and transformers."""
    rows = list(dict.fromkeys(plan.values[ROW] for plan in planned if ROW in plan.values))
    steps = []
    for good, bad in flips_along(ROW, rows, decided):
        before, after = _row_versions(good[ROW]), _row_versions(bad[ROW])
        differing = [name for name in after if before.get(name) != after[name]]
        if len(differing) == 1 and (name := differing[0]) != "python" and name in before:
            plan = next(plan for plan in planned if plan.values == bad)
            arguments = ["--package", name, "--good", before[name], "--bad", after[name], *_fixing(plan, name, None)]
            steps.append(NextStep(f"Bisect {name}", command(plan.source, arguments)))
    return steps[:_MOST_FLIPS]


def _row_versions(name: str) -> dict[str, str]:
    from repro.runners.docker.rows import load_rows

    row = next(row for row in load_rows() if row.name == name)
    pins = filter(None, map(row.lock().get, ("torch", "transformers")))
    return {"python": row.python} | {pin.name: pin.version.partition("+")[0] for pin in pins}


def _fixing(plan: Planned, free: str, scenario: Scenario | None) -> list[str]:
    """The flags that hold a cell's other values."""
    arguments = []
    for key, value in ((_row_versions(plan.values[ROW]) if ROW in plan.values else {}) | plan.values).items():
        if key != free and is_package(key):
            arguments += ["--with", f"{key}=={value}"]
        elif key != free and is_setting(key) and str(getattr(scenario, key, None)) != value:
            arguments += ["--set", f"{key}={value}"]
    return arguments
