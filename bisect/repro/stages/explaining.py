"""Gathers what differs between the two sides of a finding, with diagnostic runs where a script builds the models."""

from contextlib import suppress
from functools import partial

from repro.engine.trials import OutOfTime, Trial, Trials
from repro.explain.changes import Snapshot, model_changes, package_changes, ranked, snapshots_in
from repro.explain.environment import diagnosis_rows
from repro.journal.result import Change, Evidence, StageSummary
from repro.stages.finding import Finding
from repro.verdict.tracebacks import plain_text
from repro.verdict.trouble import NETWORK_ADVICE

_LINES_SHOWN = 25


def changes_of(finding: Finding, trials: Trials) -> tuple[Change, ...]:
    """From the older side to the newer."""
    good, bad = finding.good, finding.bad
    if not good or not bad or not good.job or not bad.job:
        return ()
    sides = (bad, good) if finding.summary.find == "fix" else (good, bad)
    changes = package_changes(sides[0].setup.lock, sides[1].setup.lock, finding.summary.subject)
    with suppress(OutOfTime):
        changes += model_changes(*trials.together(partial(_snapshots, side, trials) for side in sides))
    return ranked(changes, finding.failure)


def output_of(trial: Trial) -> str:
    """The end of what each rank that matters printed, and its stack if it hung."""
    outcome = trial.outcome
    failed = sorted((rank for rank in outcome.ranks if rank.status), key=lambda rank: rank.ended)
    first = trial.reading.failures[0].ranks[:1] if trial.reading.failures else ()
    chosen = (
        outcome.ranks
        if outcome.timed_out
        else [rank for rank in failed if rank.rank in first] or failed[:1] or outcome.ranks[:1]
    )
    blocks = []
    for rank in chosen:
        lines = plain_text(f"{rank.stdout.rstrip()}\n{rank.stderr.rstrip()}").strip().splitlines()[-_LINES_SHOWN:]
        lines += rank.stack.splitlines()[: 3 * _LINES_SHOWN]
        if lines:
            blocks.append("\n".join([f"rank {rank.rank}:"] * (len(outcome.ranks) > 1) + [line[:300] for line in lines]))
    return "\n\n".join(blocks)


def _snapshots(trial: Trial, trials: Trials) -> dict[str, Snapshot]:
    assert trial.job is not None
    job = trial.job
    if job.scenario.model or not job.lock.get("torch"):
        return snapshots_in(trial.outcome)
    diagnostic = trials.job(trial.setup, "plain" if job.start == "plain" else "warm", job.tests, record_models=True)
    return snapshots_in(trials.run(diagnostic, trial.spot).outcome)


def diagnosis_of(trial: Trial | None, answer: StageSummary | None = None) -> tuple[Evidence, ...]:
    """What a failed trial's evidence says about its environment."""
    if trial is None or trial.job is None or not trial.reading.failures or trial.reading.skip:
        return ()
    rows = diagnosis_rows(trial.outcome, trial.reading.failures[0], trial.setup.scenario, answer)
    return (*rows, Evidence("try", NETWORK_ADVICE)) if trial.reading.needs_network else rows
