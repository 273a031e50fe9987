"""What shrinking found, as the answer and the reports read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from repro.verdict.failure import Failure

Pairs = Mapping[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Needed:
    settings: Pairs
    """Each with its value on the good side and on the bad one."""
    packages: Pairs
    """The same, with versions."""
    changed: Pairs
    """The settings that were lowered or returned to their defaults, before and after."""
    dropped: tuple[str, ...]
    """Packages."""


@dataclass(frozen=True)
class Summary:
    files: Mapping[str, str]
    """The text of each, the main one first."""
    lines: tuple[int, int]
    """Before and after."""
    needed: Needed
    failure: Failure | None
    trials: tuple[str, str]
    """Of the good side and of the bad one."""
    passed: int
    failed: int
    reads: tuple[str, ...] = ()
    """The project's other files that it needs."""
    command: tuple[str, ...] = ()
    """Empty for a script without arguments, and for the built-in workload."""
    ran_as: str | None = None
    """The name that the written file had in the trials."""
    folder: str | None = None
    """Where it has to be started, if that is not the current folder."""
    is_code: bool = True
    is_written: bool = True
    is_finished: bool = True
    is_earlier: bool = False
    """Whether a smaller case held once, and then not in new processes."""
    is_unparsed: bool = False
