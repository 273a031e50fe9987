"""What a trial was seen to read and write, besides its lock."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# probed: it asked whether the path exists, or how large it is. named: its command or its script spells the path, so
# code that cannot be watched may have read it. copied: a variable that was only read along with all the others.
How = Literal["read", "listed", "probed", "named", "copied"]
World = Literal["overlay", "copy", "container"]
MISSING, FOLDER = "missing", "folder"
# The stamp of a file that changed while it may have been read. It matches nothing.
CHANGING = "changing"


class Look(NamedTuple):
    name: str
    """A path or a variable."""
    how: How
    stamp: str = ""
    """Differs when what the trial found there does."""


@dataclass(frozen=True)
class Seen:
    world: World
    project: tuple[Look, ...] = ()
    """By paths from the project's root. Files that the trial made itself are not among them."""
    outside: tuple[Look, ...] = ()
    """By absolute paths, without the environment and Python itself. A container has none."""
    shared: tuple[Look, ...] = ()
    """The same for the paths that trials share."""
    variables: tuple[Look, ...] = ()
    """Of those that name the terminal or the CI job. All others count whether they are read or not."""
    wrote: tuple[str, ...] = ()
    """The real files that it changed, outside its world and outside what is shared."""
    inherited: tuple[str, ...] = ()
    """The files that it read as an earlier trial had left them."""
    programs: tuple[str, ...] = ()
    """Those that it started, and whose reading cannot be watched."""
    is_complete: bool = True
    """False if it ran such programs, or compiled code that can open files by itself."""
    is_live: bool = False
    """Whether it read the user's project itself, and not a copy made when the run began."""
    project_digest: str | None = None
    """Of all the project's files, for a trial that is not complete."""
    why_copy: str = ""
    """Why a local trial had no overlay."""
    touched: tuple[str, ...] = ()
    """Of code that `repro shrink` has edited: the paths that it changed, or tried to, in its world or outside."""
    handed: tuple[str, ...] = ()
    """Of such code too: the words that it gave to the programs that cannot be watched."""

    @property
    def project_files(self) -> tuple[str, ...]:
        """The project's files that it read or asked after, its script and the modules that it imported among them."""
        files = (look for look in self.project if look.how != "listed" and not look.stamp.startswith((MISSING, FOLDER)))
        return tuple(sorted({look.name for look in files}))

    @property
    def outside_files(self) -> tuple[str, ...]:
        """The files outside the project that it read."""
        return tuple(look.name for look in self.outside if look.how == "read" and look.stamp not in (MISSING, FOLDER))
