"""The answer of `repro matrix`: its failures in groups, and what separates them from the passes."""

from collections import Counter
from collections.abc import Callable, Sequence

from repro.axes.cells import ROW, SCENARIO, Planned, is_package
from repro.describe.advice import for_missing_project
from repro.describe.run import STATUS
from repro.describe.trial import diagnosis_of
from repro.engine.single import Tried
from repro.envs import index
from repro.journal.result import Cell, Evidence, NextStep, Result, RunStatus
from repro.scenario.model import Scenario
from repro.scenario.overrides import is_setting
from repro.search.separation import flips_along, separating
from repro.verdict.failure import Failure
from repro.verdict.wording import same_wording

_MOST_FLIPS = 8
BisectCommand = Callable[[int, Sequence[str]], str]


def result_of(
    scenarios: Sequence[Scenario], planned: Sequence[Planned], tried: Sequence[Tried], command: BisectCommand
) -> Result:
    """`command` gives the `repro bisect` line for a scenario's position and more arguments."""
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
        evidence += filter(None, [for_missing_project(first)])
    return Result(
        "matrix",
        status,
        _headline(cells, counts, len(groups)),
        ", ".join(scenario.name for scenario in scenarios),
        failure=groups[0] if groups else None,
        evidence=tuple(evidence),
        next_steps=_flips(scenarios, planned, cells, command),
        cells=tuple(cells),
    )


def _group_of(failure: Failure, groups: list[Failure]) -> int:
    """The cells' own values change the numbers in a message, so those do not count."""
    for number, known in enumerate(groups, 1):
        if failure.same_as(known) or (failure.resembles(known) and same_wording(failure.message, known.message)):
            return number
    groups.append(failure)
    return len(groups)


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
