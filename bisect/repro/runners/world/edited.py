"""The world of code that `repro shrink` has edited. Nobody has read that code, so it may change no real file."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from repro.runners.inputs import Edited
from repro.runners.world.plan import Plan

_TEMPORARY = ("/tmp", "/var/tmp")
_OF_THE_KERNEL = ("/dev", "/proc")
_WORD = re.compile(r"""[^\s"'=;&|<>()]+""")


def at_stake(plan: Plan, edited: Edited) -> list[str]:
    """The real paths that it has reason to write to, and that an overlay should cover."""
    return [edited.original, *edited.named, *edited.places, *plan.shared, *_folders_in_memory()]


def _folders_in_memory() -> list[str]:
    """Ranks need /dev/shm itself, but a folder in it is somebody's data."""
    return [str(path) for path in Path("/dev/shm").glob("*") if path.is_dir()]


def fenced(plan: Plan, edited: Edited) -> Plan:
    """Nothing is shared with it. Without an overlay it keeps the temporary files that the user's own code changes."""
    temporary = {os.path.realpath(folder) for folder in _TEMPORARY}
    places = () if plan.covers else map(os.path.realpath, edited.places)
    kept = {path: folder for path in places for folder in temporary if f"{path}/".startswith(f"{folder}/")}
    real = ("/", *([] if plan.covers else [edited.original, *plan.shared, *_folders_in_memory()]))
    return replace(
        plan,
        shared=(),
        guarded=(*plan.guarded, *real),
        own=(*plan.own, "/dev", *(path for path in kept if path not in real)),
        fence=(*_OF_THE_KERNEL, *plan.covers, *sorted(set(kept.values()))),
    )


def words_in(commands: Iterable[str]) -> list[str]:
    """Any of them may be a path that the program changes."""
    return [word for command in commands for word in _WORD.findall(command)]
