"""The ways in which a command stops early. Each names its cause and the next step."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class ReproError(Exception):
    """A stop that is shown as a message, never as a traceback."""

    exit_status = 1

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}\n{self.next_step}" if self.next_step else self.cause


class BadInput(ReproError):
    """The user has to change a file or a flag."""

    exit_status = 2


class MachineTrouble(ReproError):
    """The disk, the memory, a daemon or an index failed. It is never a verdict, and never cached."""

    exit_status = 3


class Untestable(ReproError):
    """One point cannot be resolved, built or run here. It becomes a skip with this reason."""

    exit_status = 125


def as_trouble(error: OSError | MemoryError) -> ReproError:
    if isinstance(error, MemoryError):
        return MachineTrouble("The machine ran out of memory.", "Free some. The same command then resumes.")
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if error.errno in (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG):
        return BadInput(cause, "Check the path.")
    return MachineTrouble(cause, "Once that is put right, the same command resumes.")


def nearest_choice(typed: str, choices: Iterable[str]) -> str:
    """The next step for a word that is not among the choices."""
    known = list(choices)
    if close := get_close_matches(typed.lower(), known, n=1, cutoff=0.55):
        return f"Did you mean {close[0]}?"
    return f"Choose from {', '.join(known)}." if known else ""
