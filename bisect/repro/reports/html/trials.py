"""Lists a run's trials in order, each with its place on the axis and with as many logs as a page can bear."""

from dataclasses import dataclass

from repro.journal.result import TrialSummary
from repro.reports.stored import StoredRun
from repro.runners.outcome import Outcome, Rank

MOST_ROWS = 2000
_LOG_BUDGET = 2_000_000


@dataclass(frozen=True)
class Log:
    rank: int
    ending: str
    failed: bool
    text: str


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """Counted from 1, in the order of the run."""
    trial: TrialSummary
    place: float | None
    """From 0 at the stage's oldest point to 100 at its newest."""
    logs: tuple[Log, ...]
    like: int | None
    """The earlier trial of this point that ended the same way, whose logs stand for this one's."""


def trial_rows(run: StoredRun) -> list[Row]:
    places = {
        (stage.axis, stage.subject, point): 100 * position / max(len(stage.points) - 1, 1)
        for stage in reversed(run.result.stages)
        for position, point in enumerate(stage.points)
    }
    rows, budget = [], _LOG_BUDGET
    firsts: dict[tuple[str, ...], int] = {}
    for number, trial in enumerate(run.result.trials[:MOST_ROWS], 1):
        spot = (trial.axis, trial.subject, trial.point)
        first = firsts.setdefault((*spot, trial.verdict, trial.reason), number)
        record = run.journal.trial(trial.id) if first == number and budget > 0 else None
        logs = logs_of(record.outcome) if record else ()
        budget -= sum(len(log.text) for log in logs)
        rows.append(Row(number, trial, places.get(spot), logs, first if first != number else None))
    return rows


def logs_of(outcome: Outcome) -> tuple[Log, ...]:
    return tuple(Log(rank.rank, _ending(rank, outcome), rank.status != 0, _text(rank)) for rank in outcome.ranks)


def _ending(rank: Rank, outcome: Outcome) -> str:
    if rank.status is None:
        return "hung" if outcome.timed_out else "stopped after another rank failed"
    return f"killed by signal {-rank.status}" if rank.status < 0 else f"exit status {rank.status}"


def _text(rank: Rank) -> str:
    return "\n".join(part.rstrip() for part in (rank.stdout, rank.stderr, rank.stack) if part.strip())
