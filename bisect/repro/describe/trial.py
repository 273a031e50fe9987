"""What one trial printed, and what its evidence says about its environment."""

from repro.engine.trials import Trial
from repro.explain.environment import Diagnosis, diagnose, diagnosis_rows
from repro.journal.result import Evidence, StageSummary
from repro.verdict.tracebacks import plain_text
from repro.verdict.trouble import NETWORK_ADVICE

_LINES_SHOWN = 25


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


def diagnosis_of(trial: Trial | None, answer: StageSummary | None = None) -> tuple[Evidence, ...]:
    """What a failed trial's evidence says about its environment."""
    if trial is None or trial.job is None or not trial.reading.failures or trial.reading.skip:
        return ()
    rows = diagnosis_rows(trial.outcome, trial.reading.failures[0], trial.setup.scenario, answer)
    return (*rows, Evidence("try", NETWORK_ADVICE)) if trial.reading.needs_network else rows


def diagnosed(trial: Trial) -> Diagnosis | None:
    if trial.job is None or trial.reading.skip or not trial.reading.failures:
        return None
    return diagnose(trial.outcome, trial.reading.failures[0], trial.setup.scenario)
