"""A trial's own folder: a writable copy of the project, its temporary files and its notes."""

import json
import os
import shutil
import stat
from contextlib import suppress
from typing import Any, Dict, List

_MOST_NOTE_BYTES = 16 << 20


def scratch_name() -> str:
    """The agent chooses it, so that it can clear up after a supervisor that was killed."""
    folders = (os.environ.get("TMPDIR"), "/tmp", "/var/tmp")
    usable = next((folder for folder in folders if folder and os.access(folder, os.W_OK | os.X_OK)), "/tmp")
    return os.path.join(os.path.realpath(usable), "repro-" + os.urandom(5).hex())


class Scratch:
    def __init__(self, root: str) -> None:
        os.mkdir(root, 0o700)
        self.root = root
        self.work, self.temporary, self.notes = (os.path.join(self.root, name) for name in ("work", "tmp", "notes"))
        for folder in (self.work, self.temporary, self.notes):
            os.mkdir(folder)

    def copy_project(self, source: str, hidden: List[str]) -> None:
        """`hidden` are the paths that would shadow the subject."""
        for folder, folders, files in os.walk(source):
            relative = os.path.relpath(folder, source)
            for name in folders + files:
                place = os.path.normpath(os.path.join(relative, name))
                original, copy = os.path.join(folder, name), os.path.join(self.work, place)
                if place in hidden:
                    folders[:] = [other for other in folders if other != name]
                elif os.path.islink(original):
                    os.symlink(os.readlink(original), copy)
                elif name in folders:
                    os.mkdir(copy)
                else:
                    shutil.copyfile(original, copy)
                    os.chmod(copy, os.stat(original).st_mode | stat.S_IWUSR)

    def environments_in(self, workdir: str) -> List[str]:
        """The virtual environments that the trial made there, as tox does. The copy of the project had none."""
        found = []
        for folder, folders, files in os.walk(os.path.join(self.work, workdir)):
            place = os.path.relpath(folder, os.path.join(self.work, workdir))
            found += [place] if "pyvenv.cfg" in files else []
            folders[:] = [] if "pyvenv.cfg" in files or os.sep in place else folders
        return found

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
        remove_tree(self.root)


def remove_tree(root: str) -> None:
    shutil.rmtree(root, ignore_errors=True)
    for folder, folders, _ in os.walk(root):  # Only what was made read-only is left.
        for name in folders:
            if not os.path.islink(os.path.join(folder, name)):
                with suppress(OSError):
                    os.chmod(os.path.join(folder, name), 0o700)
    shutil.rmtree(root, ignore_errors=True)
