"""All that the stages of a diff have gathered."""

from dataclasses import dataclass, field

from repro.chains.bump.dossier import Dossier
from repro.chains.diff.pairs import AsTheyAre, Rebuilt
from repro.describe.diff import Unlike
from repro.engine.trials import Trial
from repro.envs.lock import Move


@dataclass
class Inquest(Dossier):
    real: AsTheyAre | None = None
    """Set once the sides, as they are, have been seen to differ."""
    unlike: Unlike | None = None
    """How the rebuilt pair behaves otherwise."""
    unlike_trial: Trial | None = None
    runs: dict[str, int] = field(default_factory=dict)
    """How often the real good side passed and the real bad side failed."""
    good_fails: bool = False
    """Though the bad side passes."""
    passes_on: str | None = None
    """A Python on which both sides pass, where neither says which it had."""
    unexplained: list[str] = field(default_factory=list)
    """Tests that fail only in the bad side as it is."""

    @property
    def moves(self) -> dict[str, Move]:
        return {move.name: move for suite in self.suites if isinstance(suite, Rebuilt) for move in suite.moves}
