"""How much a search that may find nothing is allowed to cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    trials: int = 40
    seconds: float | None = None
