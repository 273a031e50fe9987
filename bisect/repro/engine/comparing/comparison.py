"""What comparing two sides has shown, for the answer."""

from dataclasses import dataclass

from repro.payload.showing.items import Item
from repro.verdict.showing.separating import Separating


@dataclass(frozen=True)
class Comparison:
    hunted: Separating | None = None
    others: tuple[Separating, ...] = ()
    is_hinted: bool = False
    """Whether `expected` or `actual` describes the hunted one."""
    noise: tuple[Item, ...] = ()
    """What varied between the runs of one side."""
    unsteady: tuple[Item, ...] = ()
    """What seemed to differ, until a later point disagreed with itself."""
    erratic: tuple[Item, ...] = ()
    """What varied at the bad side alone."""
    slight: Separating | None = None
    """Floats that differ within the tolerance."""
    is_empty: bool = False
    """Whether neither side showed anything."""
    is_cut: bool = False
    unwritten: tuple[str, ...] = ()
    """The patterns of `files` that neither side wrote."""
