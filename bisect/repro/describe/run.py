"""The answer of `repro run`."""

from repro.describe.advice import for_missing_module
from repro.describe.commands import CommandLine
from repro.describe.trial import diagnosis_of, output_of
from repro.engine.request import Request
from repro.engine.single import Tried
from repro.engine.trials import Trial
from repro.journal.result import Evidence, NextStep, Result, RunStatus
from repro.scenario.model import requirement_name
from repro.verdict.oracle import Oracle

STATUS: dict[str, RunStatus] = {"good": "passed", "bad": "failed", "skip": "skipped"}


def result_of(tried: Tried, oracle: Oracle, request: Request, line: CommandLine) -> Result:
    (trial, judgement), scenario = tried, request.scenario
    status = STATUS[judgement.verdict]
    told = {"passed": "passes", "failed": "fails", "skipped": f"could not be tested: {judgement.reason}"}[status]
    if status == "skipped" and judgement.failure and not trial.reading.skip:
        told = "fails, but not in the way that `expect` describes"
    rows = [*diagnosis_of(trial), *([Evidence("ran", _versions(trial))] if trial.job else [])]
    if "outputs_match" in scenario.checks and oracle.reference is None:
        rows.append(Evidence("note", "outputs were not compared, because the scenario has no good end that passes"))
    advice, step = for_missing_module(trial, line) or (None, None)
    steps = [step]
    if status == "failed" and request.package and trial.spot.axis == "release":
        steps.append(
            NextStep("Find the release", line.changed("--bad", trial.spot.point, verb="bisect", drop=["--at"]))
        )
    return Result(
        "run",
        status,
        f"{scenario.name} with {trial.spot} {told}" if trial.spot.subject else f"{scenario.name} {told}",
        scenario.name,
        failure=judgement.failure,
        evidence=(*rows, *filter(None, [advice])),
        output=output_of(trial) if status != "passed" else "",
        next_steps=tuple(filter(None, steps)),
        good_trial=trial.id if status == "passed" else None,
        bad_trial=trial.id if status == "failed" else None,
    )


def _versions(trial: Trial) -> str:
    setup = trial.setup
    names = {setup.subject, *map(requirement_name, setup.scenario.requirements)}
    pins = [f"{pin.name} {pin.version}" for pin in setup.lock.pins if pin.name in names]
    took = f"{trial.outcome.seconds:.1f} s" + (", in an earlier run (--fresh runs it again)" if trial.cached else "")
    image = f"{setup.scenario.image}, with " * bool(setup.scenario.image)
    return f"{image}Python {', '.join([setup.lock.target.python, *pins[:8]])}; {took}"
