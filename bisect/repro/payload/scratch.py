"""A trial's own folder: what it changed, its temporary files and its notes."""

import json
import os
import shutil
from contextlib import suppress
from typing import Any, Dict, List, Optional

_MOST_NOTE_BYTES = 16 << 20
# A Unix socket's path has 103 bytes on macOS. multiprocessing and DataLoader workers put theirs under TMPDIR.
_LONGEST_TEMPORARY = 50


def scratch_name(folder: Optional[str] = None) -> str:
    """The agent chooses it, so that it can clear up after a supervisor that was killed."""
    return os.path.join(folder or temporary_folder(), "repro-" + os.urandom(5).hex())


def temporary_folder() -> str:
    folders = (os.environ.get("TMPDIR"), "/tmp", "/var/tmp")
    usable = next((folder for folder in folders if folder and os.access(folder, os.W_OK | os.X_OK)), "/tmp")
    return os.path.realpath(usable)


class Scratch:
    def __init__(self, root: str) -> None:
        os.mkdir(root, 0o700)
        self.root = root
        folders = [os.path.join(root, name) for name in ("work", "tmp", "notes", "home")]
        self.work, self.temporary, self.notes, self.home = folders
        for folder in folders:
            os.mkdir(folder)
        if len(os.fsencode(self.temporary)) > _LONGEST_TEMPORARY:
            with suppress(OSError):
                os.symlink(root, _short_name(root))
                self.temporary = os.path.join(_short_name(root), "tmp")

    def read_notes(self) -> List[Dict[str, Any]]:
        """In order of time, with only the last record of each model."""
        notes, budget = [], _MOST_NOTE_BYTES
        for name in os.listdir(self.notes):
            if name.endswith(".notes"):
                text = self.read(name, budget)
                budget -= len(text)
                for line in text.splitlines():
                    with suppress(ValueError):
                        notes.append(json.loads(line))
        notes = [note for note in notes if isinstance(note, dict) and {"kind", "rank", "at"} <= set(note)]
        if os.path.isfile(os.path.join(self.notes, "ran.log")):
            from .why import tracing

            notes.append(tracing.summary(self.notes))
        notes.sort(key=lambda note: float(note["at"]))
        models = {note["label"]: note for note in notes if note["kind"] == "model"}
        return [note for note in notes if note["kind"] != "model"] + list(models.values())

    def read(self, name: str, limit: int) -> str:
        try:
            with open(os.path.join(self.notes, name), "rb") as file:
                return file.read(max(limit, 0)).decode("utf-8", "replace")
        except OSError:
            return ""

    def remove(self) -> None:
        remove_scratch(self.root)


def remove_tree(root: str) -> None:
    shutil.rmtree(root, ignore_errors=True)
    for folder, folders, _ in os.walk(root):  # Only what was made read-only is left.
        for name in folders:
            if not os.path.islink(os.path.join(folder, name)):
                with suppress(OSError):
                    os.chmod(os.path.join(folder, name), 0o700)
    shutil.rmtree(root, ignore_errors=True)


def remove_scratch(root: str) -> None:
    remove_tree(root)
    if os.path.islink(_short_name(root)):
        os.unlink(_short_name(root))


def environments_in(start: str) -> List[str]:
    """The virtual environments that the trial made there, as tox does. It saw none of the project's."""
    found = []
    for folder, folders, files in os.walk(start):
        place = os.path.relpath(folder, start)
        found += [place] if "pyvenv.cfg" in files else []
        folders[:] = [] if "pyvenv.cfg" in files or os.sep in place else folders
    return found


def _short_name(root: str) -> str:
    return os.path.join("/tmp", os.path.basename(root))
