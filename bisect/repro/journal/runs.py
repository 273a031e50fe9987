"""Finds the journal of the run that the user means."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from repro.envs import cache
from repro.errors import BadInput
from repro.journal.reading import NewerFormat, StoredJournal, journal_paths, start_of
from repro.journal.records import Start

# The area of the cache in which `repro export` replays a reproducer. Those runs are none of the user's.
CHECKS = "exports"
_MARKS = (".git", "pyproject.toml", "setup.py")


class Listed(NamedTuple):
    path: Path
    folder: str
    """Where the run was started."""
    is_ours: bool
    """Whether that is in the project of the working folder."""


def runs() -> Iterator[Listed]:
    """Newest first."""
    here = _project_around(Path.cwd())
    for path in journal_paths():
        try:
            start = start_of(path)
        except NewerFormat as refusal:
            yield Listed(path, refusal.folder, _is_in(refusal.folder, here))
        except BadInput:
            continue  # It was killed in its first line.
        else:
            if not Path(_scenario_folder(start)).is_relative_to(os.path.realpath(cache.root() / CHECKS)):
                folder = start.folder or _scenario_folder(start)
                yield Listed(path, folder, _is_in(folder, here))


def open_run(name: str | None = None) -> tuple[StoredJournal, str | None]:
    """The run with this path, or with a name that starts like this. With no name, this project's last run.

    Where the project has none, it is the newest of all, and comes with a sentence on whose that is.
    """
    if name and Path(name).is_file():
        return StoredJournal(Path(name)), None
    others = []
    for run in runs():
        if run.path.stem.startswith(name) if name else run.is_ours:
            return StoredJournal(run.path), None
        others.append(run)
    if others and not name:
        whose = f"This project has no run. Taking the newest of all, which was started in {others[0].folder}."
        return StoredJournal(others[0].path), whose
    recent = ", ".join(run.path.stem for run in others[:3])
    raise BadInput(
        f"There is no run named {name}." if name else f"There is no run in {cache.root()} yet.",
        f"The latest are {recent}." if recent else "Start one with `repro run` or `repro bisect`.",
    )


def _scenario_folder(start: Start) -> str:
    """Journals of release 0.1.0 have only this to tell where they were started."""
    folder = start.scenarios[0].get("folder") if start.scenarios else None
    with suppress(ValueError):
        return os.path.realpath(folder) if isinstance(folder, str) and folder else ""
    return ""


def _is_in(folder: str, project: Path) -> bool:
    return bool(folder) and _project_around(Path(folder)) == project


def _project_around(folder: Path) -> Path:
    """A repository of dotfiles does not make one project of all that is in the home folder."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    around = (up for up in (folder, *folder.parents) if not home.is_relative_to(up))
    return next((up for up in around if any(os.path.exists(up / mark) for mark in _MARKS)), folder)
