"""What triage adds to an answer that stands already. Each part has a budget, and its failure costs only itself."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from repro import progress
from repro.chains.why import Budget, Pair, explain
from repro.engine.findings import Chain
from repro.errors import ReproError
from repro.explain.why import Proved

_THOROUGH = Budget(trials=40, seconds=300)
# Of the time that the answer took. With the rehearsal, that keeps a short report within twice the time of its search.
_SHARE_TO_EXPLAIN = 0.4
# Two runs that record what runs, which are slow, a few mixes, and the repeats that confirm one.
_TRIALS_OF_A_PROOF = 12
_SHARE_TO_SHRINK = 1.0
_TRIALS_TO_EXPLAIN = 20
_LINES_WORTH_SHRINKING = 25


@dataclass(frozen=True)
class Allowance:
    is_thorough: bool = False
    began: float = field(default_factory=time.monotonic)

    def to_explain(self, seconds_a_trial: float) -> Budget | None:
        """None where the time would run out before any proof."""
        if self.is_thorough:
            return _THOROUGH
        seconds = min(_SHARE_TO_EXPLAIN * (time.monotonic() - self.began), _THOROUGH.seconds or 0)
        return Budget(_TRIALS_TO_EXPLAIN, seconds) if seconds >= _TRIALS_OF_A_PROOF * seconds_a_trial else None

    def to_shrink(self, files: Mapping[str, str]) -> float | None:
        """In seconds. None for code that is short already."""
        lines = [line.strip() for name, text in files.items() if name.endswith(".py") for line in text.splitlines()]
        is_long = sum(bool(line) and not line.startswith("#") for line in lines) > _LINES_WORTH_SHRINKING
        seconds = min(_SHARE_TO_SHRINK * (time.monotonic() - self.began), _THOROUGH.seconds or 0)
        return _THOROUGH.seconds if self.is_thorough and lines else seconds if is_long else None


def explained(chain: Chain, allowance: Allowance) -> Chain:
    with dispensable("The search for the change that broke it"):
        pair = Pair.of(chain.main)
        if pair and (budget := allowance.to_explain(max(pair.good.outcome.seconds, pair.bad.outcome.seconds))):
            found = explain(pair, budget)
            # The suspects of a search that was cut short would send the reader of a public reply the wrong way.
            return replace(chain, why=found) if isinstance(found.proof, Proved) or allowance.is_thorough else chain
    return chain


@contextmanager
def dispensable(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if os.environ.get("REPRO_DEBUG") and not isinstance(error, ReproError):
            raise
        progress.note(f"{what} stopped, and the answer stands without it: {getattr(error, 'cause', repr(error))}")
