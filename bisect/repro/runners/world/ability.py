"""Finds out whether this machine gives a process an overlay of its own, by trying."""

import functools
import os
import subprocess
import sys
from typing import NamedTuple

from repro.envs import cache
from repro.payload.scratch import remove_tree, scratch_name, temporary_folder
from repro.runners.place import PAYLOAD

PROGRAM = (sys.executable, "-IS", str(PAYLOAD / "startup/_repro_world.py"))


class Ability(NamedTuple):
    scratch_in: str | None
    """A folder whose file system can hold an overlay's changes."""
    why_not: str = ""


def overlay_ability() -> Ability:
    if os.environ.get("REPRO_OVERLAY", "").strip().lower() in ("0", "false", "no", "off"):
        return Ability(None, "REPRO_OVERLAY turns it off")
    if sys.platform != "linux":
        return Ability(None, "only Linux has one")
    # In a container the temporary folder is an overlay itself, and the cache may be on a volume.
    if not (why_not := _obstacle(temporary_folder())):
        return Ability(temporary_folder())
    spare = os.path.realpath(cache.area("projects"))
    return Ability(None, f"the kernel refused it ({why_not})") if _obstacle(spare) else Ability(spare)


@functools.cache
def _obstacle(folder: str) -> str:
    scratch = scratch_name(folder)
    try:
        tried = subprocess.run([*PROGRAM, "try", scratch], capture_output=True, text=True, start_new_session=True)
    except OSError as error:
        return str(error)
    finally:
        remove_tree(scratch)
    last_words = tried.stderr.strip().rpartition("\n")[2] or f"status {tried.returncode}"
    return last_words if tried.returncode else tried.stdout.strip()
