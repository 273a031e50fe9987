"""Says how each rank of a failed trial ended, the root cause first."""

from dataclasses import replace

from repro.runners.outcome import Outcome, Rank
from repro.verdict.failure import Failure, failures_of

_MOST_LINES = 8


def rank_lines(outcome: Outcome, failure: Failure) -> list[str]:
    """Empty where every rank ended alike, since the failure then says it all."""
    endings: dict[str, list[int]] = {}
    for rank in sorted(outcome.ranks, key=lambda rank: (rank.rank not in failure.ranks, not rank.status, rank.ended)):
        ending = f"{failure.summary} (the root cause)" if rank.rank in failure.ranks else _ending(rank, outcome)
        endings.setdefault(ending, []).append(rank.rank)
    lines = [f"{', '.join(map(str, sorted(ranks)))}: {ending}" for ending, ranks in endings.items()]
    return lines[:_MOST_LINES] if len(lines) > 1 else []


def _ending(rank: Rank, outcome: Outcome) -> str:
    if rank.status is None:
        return "still running when the trial ended"
    notes = tuple(note for note in outcome.notes if note["rank"] == rank.rank)
    own = failures_of(replace(outcome, ranks=(rank,), notes=notes, timed_out=False))
    return own[0].summary[:160] if own else "no failure"
