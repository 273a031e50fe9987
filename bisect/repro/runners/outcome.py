"""What a trial did: each rank's ending and output, and what the payload noted."""

from dataclasses import dataclass
from typing import Any

from repro.runners.seen import Seen


@dataclass(frozen=True)
class Rank:
    rank: int
    status: int | None
    """Negative for a signal. None if the rank was still running when the trial ended."""
    ended: float = 0
    """Seconds after the start."""
    stdout: str = ""
    stderr: str = ""
    stack: str = ""
    """Where its processes were when time ran out."""
    peak_memory: int | None = None
    """The bytes resident in its largest process."""


@dataclass(frozen=True)
class Machine:
    """Readings taken during the trial, in bytes."""

    memory_kills: int = 0
    """Above 0 if the kernel killed a process for want of memory."""
    shm_size: int | None = None
    shm_peak: int | None = None
    disk_free: int | None = None


@dataclass(frozen=True)
class Outcome:
    ranks: tuple[Rank, ...] = ()
    seconds: float = 0
    timed_out: bool = False
    notes: tuple[dict[str, Any], ...] = ()
    """The payload's records, each with `kind`, `rank` and `at`. The module that needs a kind parses it."""
    machine: Machine = Machine()
    shortcut: bool = False
    """Whether a warm parent, a shared container or a selection of tests was used."""
    offline: bool = False
    """Whether the trial was cut off from the network."""
    untestable: str | None = None
    """Why nothing could be run, if so."""
    seen: Seen | None = None
    """None if nothing ran, or if the release that recorded it did not watch."""

    @property
    def passed(self) -> bool:
        return self.untestable is None and not self.timed_out and all(rank.status == 0 for rank in self.ranks)

    def said(self, words: str) -> bool:
        return any(words in rank.stderr or words in rank.stdout for rank in self.ranks)

    def noted(self, kind: str) -> list[dict[str, Any]]:
        return [note for note in self.notes if note["kind"] == kind]
