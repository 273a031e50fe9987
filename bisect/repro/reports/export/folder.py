"""Exports a run: drafts the reproducer in the cache, replays it there, and then puts it in place, whole."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from repro.envs import cache
from repro.errors import BadInput, ReproError
from repro.journal.reproducer import Reproducer, SideName
from repro.journal.result import Result
from repro.journal.runs import CHECKS
from repro.reports.export.contents import Contents
from repro.reports.export.draft import Draft
from repro.reports.export.instructions import write_instructions
from repro.reports.export.sides import Exported
from repro.reports.stored import StoredRun

Replay = Callable[[Path], Result]


@dataclass(frozen=True)
class Written:
    contents: Contents
    replayed: Result | None
    """None if the folder was not replayed."""
    obstacle: str = ""
    """Why a replay that was asked for says nothing about the folder."""

    @property
    def is_broken(self) -> bool:
        """Whether it was given all that it needs, and still did not reproduce."""
        return self.replayed is not None and self.replayed.status != "passed"


def export(run: StoredRun, folder: Path, everything: bool, force: bool, replay: Replay | None) -> Written:
    """`everything` takes the whole project along, not only what the trials read. `force` replaces a reproducer."""
    refuse_to_replace(folder, force)
    if not run.sides:
        raise BadInput("That run has no trial that passed or failed.", "`repro report --list` shows the other runs.")
    names: tuple[SideName, ...] = ("good", "bad")
    sides = {name: Exported.of(run, run.sides[name]) for name in names if name in run.sides}
    with cache.temporary_folder(CHECKS) as scratch:
        contents = Contents(scratch / "reproducer")
        with cache.disk_errors():
            contents.folder.mkdir()
            manifest = Draft(run, sides, contents).write(everything, folder.resolve())
        written = _checked(contents, [*sides.values()][-1], replay) if replay else Written(contents, None)
        write_instructions(contents, run.result, manifest, sides, written.replayed)
        refuse_to_replace(folder, force)  # A replay may have taken hours.
        _put_in_place(contents.folder, folder.resolve())
    return written


def refuse_to_replace(folder: Path, force: bool) -> None:
    if Path.cwd().is_relative_to(folder.resolve()):
        raise BadInput(f"{folder} is or holds the current folder.", "Name a new one with -o.")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        try:
            Reproducer.open(folder)
        except BadInput:
            raise BadInput(f"{folder} exists, and is not a reproducer.", "Name a new folder with -o.") from None
        if not force:
            raise BadInput(f"{folder} exists.", "Name a new folder with -o, or replace it with --force.")


def _checked(contents: Contents, side: Exported, replay: Replay) -> Written:
    try:
        result = replay(contents.folder)
    except ReproError as error:
        return Written(contents, None, error.cause)
    if result.status == "skipped":
        return Written(contents, None, result.headline.removeprefix("Not reproduced: "))
    if result.status == "passed" and contents.tied:
        why = f"{contents.tied[0]} names the project by its absolute path, so the replay may have read your own files."
        return Written(contents, None, why)
    lacking = [name for name in side.variables if name not in os.environ]
    lacking += ["the credentials that were left out"] * contents.lacks_credentials
    if result.status != "passed" and lacking:
        return Written(contents, None, f"It did not reproduce without {', '.join(lacking)}.")
    return Written(contents, result)


def _put_in_place(draft: Path, folder: Path) -> None:
    """The cache may be on another disk, so a copy beside the folder takes its name."""
    beside = folder.with_name(f".{folder.name}.repro-draft")
    try:
        shutil.rmtree(beside, ignore_errors=True)  # An export that was killed here left it.
        shutil.copytree(draft, beside / "new")
        if folder.is_dir():
            folder.rename(beside / "old")
        (beside / "new").rename(folder)
    finally:
        shutil.rmtree(beside, ignore_errors=True)
