"""Runs both sides of an exported reproducer, and checks that the bad one fails in the recorded way."""

from dataclasses import replace

from repro.axes.axis import Setup
from repro.envs.lock import Lock
from repro.journal.result import Evidence, Result, RunStatus
from repro.stages.explaining import output_of
from repro.stages.reproducer import Reproducer, SideName
from repro.stages.trials import Spot, Trial, Trials
from repro.verdict.hunt import Hunt, Judgement

_DID = {"good": "passes", "bad": "fails as recorded"}


def replay(reproducer: Reproducer, trials: Trials) -> Result:
    manifest = reproducer.manifest
    names = [name for name in ("good", "bad") if name in manifest.sides]
    setups = {name: _setup(reproducer, name, trials) for name in manifest.sides}
    hunt = Hunt(failures=(manifest.failure,) if manifest.failure else ())
    seen: dict[str, tuple[Trial, Judgement]] = {}
    evidence = []
    for name in sorted(manifest.sides, key=names.index):
        side, setup = manifest.sides[name], setups[name]
        for nth in range(manifest.tries if name == "bad" else 1):
            trial = trials.run(trials.job(setup, "plain"), Spot(side.axis, side.subject, side.point), nth)
            judgement = hunt.judge(replace(trial.reading, needs_network=False))
            trials.report(trial, judgement)
            if judgement.verdict != "good":
                break
        if name == "good" and "outputs_match" in setup.scenario.checks:
            hunt = replace(hunt, reference=trial.reading.outputs)
        seen[name] = trial, judgement
        evidence.append(Evidence(name, f"{side.label} {_told(trial, judgement)}" + f", in run {nth + 1}" * (nth > 0)))
    evidence += [
        Evidence("note", f"the locks were made for {side.platform}, and this is {setups[name].lock.target.platform}")
        for name, side in list(manifest.sides.items())[:1]
        if side.platform.partition("_2_")[0] != setups[name].lock.target.platform.partition("_2_")[0]
    ]
    wrong = next((name for name in names if seen[name][1].verdict != name), None)
    status: RunStatus = "passed" if wrong is None else "skipped" if seen[wrong][0].reading.skip else "failed"
    labels = {str(name): side.label for name, side in manifest.sides.items()}
    told = " and ".join(f"{labels[name]} {_DID[name]}" for name in names)
    result = Result(
        "replay",
        status,
        f"Reproduced: {told}" if wrong is None else f"Not reproduced: {labels[wrong]} {_told(*seen[wrong])}",
        next(iter(setups.values())).scenario.name,
        failure=seen["bad"][1].failure if wrong is None and "bad" in seen else None,
        evidence=(*[Evidence("expected", f.summary) for f in hunt.failures if wrong], *evidence),
        output=output_of(seen[wrong][0]) if wrong else "",
        good_trial=seen["good"][0].id if "good" in seen else None,
        bad_trial=seen["bad"][0].id if "bad" in seen else None,
    )
    return trials.finish(result)


def _setup(reproducer: Reproducer, name: SideName, trials: Trials) -> Setup:
    side, scenario = reproducer.manifest.sides[name], reproducer.scenario(name)
    target = trials.runner.target(".".join(side.python.split(".")[:2]), scenario)
    lock = Lock.of(target, reproducer.pins(name))
    return Setup(scenario, lock, side.subject if lock.get(side.subject) else None)


def _told(trial: Trial, judgement: Judgement) -> str:
    if judgement.verdict != "skip":
        return _DID[judgement.verdict]
    return f"{'could not be tested' if trial.reading.skip else 'fails in another way'}: {judgement.reason}"
