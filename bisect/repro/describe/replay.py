"""The answer of `repro replay`."""

from collections.abc import Mapping

from repro.describe.trial import output_of
from repro.engine.single import Tried
from repro.journal.reproducer import Manifest, SideName
from repro.journal.result import Evidence, Result, RunStatus
from repro.verdict.metrics import Measured

_DID = {"good": "passes", "bad": "fails as recorded"}


def result_of(manifest: Manifest, seen: Mapping[SideName, Tried]) -> Result:
    labels, (first, *_) = {name: side.label for name, side in manifest.sides.items()}, seen
    setup, platform = seen[first].trial.setup, manifest.sides[first].platform
    wrong = next((name for name in seen if seen[name].judgement.verdict != name), None)
    evidence = [Evidence("expected", manifest.failure.summary)] if manifest.failure and wrong else []
    evidence += [Evidence(name, f"{labels[name]} {_told(tried)}") for name, tried in seen.items()]
    if platform.partition("_2_")[0] != setup.lock.target.platform.partition("_2_")[0]:
        evidence.append(
            Evidence("note", f"the locks were made for {platform}, and this is {setup.lock.target.platform}")
        )
    status: RunStatus = "passed" if wrong is None else "skipped" if seen[wrong].trial.reading.skip else "failed"
    told = " and ".join(f"{labels[name]} {_DID[name]}" for name in seen)
    return Result(
        "replay",
        status,
        f"Reproduced: {told}" if wrong is None else f"Not reproduced: {labels[wrong]} {_told(seen[wrong])}",
        setup.scenario.name,
        failure=seen["bad"].judgement.failure if wrong is None and "bad" in seen else None,
        evidence=tuple(evidence),
        output=output_of(seen[wrong].trial) if wrong else "",
        good_trial=seen["good"].trial.id if "good" in seen else None,
        bad_trial=seen["bad"].trial.id if "bad" in seen else None,
    )


def _told(tried: Tried) -> str:
    trial, judgement = tried
    if judgement.verdict != "skip":
        return _DID[judgement.verdict] + f" ({judgement.reason})" * isinstance(trial.reading, Measured)
    return f"{'could not be tested' if trial.reading.skip else 'fails in another way'}: {judgement.reason}"
