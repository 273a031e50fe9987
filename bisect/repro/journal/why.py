"""Why one release or commit broke the job, and what to do about it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodeChange:
    file: str
    """As it is installed, such as packaging/version.py."""
    name: str
    """The qualified name of the function, or of what the statement defines."""
    diff: str
    """From the older side to the newer."""


@dataclass(frozen=True)
class Why:
    subject: str
    good: str
    bad: str
    verified: bool = False
    changes: tuple[CodeChange, ...] = ()
    """Those that were proved, or else the suspects, likeliest first."""
    advice: tuple[str, ...] = ()
    proof: str = ""
    """What was run, or why nothing was proved. Empty if no proof was asked for."""
    trials: int = 0
    """How many the proof took."""
    patch: str = ""
    """Makes the bad side pass. Its paths start in site-packages."""
