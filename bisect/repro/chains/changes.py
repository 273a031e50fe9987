"""Gathers what differs between the two sides of a finding, with diagnostic runs where a script builds the models."""

from contextlib import suppress
from functools import partial

from repro.engine.findings import Finding, OnAxis
from repro.engine.trials import OutOfTime, Trial, Trials
from repro.explain.changes import Snapshot, model_changes, package_changes, ranked, snapshots_in
from repro.journal.result import Change


def changes_of(finding: Finding) -> tuple[Change, ...]:
    """From the older side to the newer."""
    good, bad, trials = finding.good, finding.bad, finding.context.trials
    if not good or not bad or finding.status not in ("found", "range"):
        return ()
    sides = (bad, good) if isinstance(finding, OnAxis) and finding.ends.is_fix else (good, bad)
    changes = package_changes(sides[0].setup.lock, sides[1].setup.lock, finding.subject)
    with suppress(OutOfTime):
        changes += model_changes(*trials.together(partial(_snapshots, side, trials) for side in sides))
    return ranked(changes, finding.failure)


def _snapshots(trial: Trial, trials: Trials) -> dict[str, Snapshot]:
    assert trial.job is not None
    job = trial.job
    if job.scenario.model or not job.lock.get("torch"):
        return snapshots_in(trial.outcome)
    diagnostic = trials.job(trial.setup, "plain" if job.start == "plain" else "warm", job.tests, record_models=True)
    return snapshots_in(trials.run(diagnostic, trial.spot).outcome)
