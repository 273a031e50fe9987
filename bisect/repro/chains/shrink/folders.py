"""Lays cases out in the cache, so that no trial runs an edit in the user's project."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from repro.axes.axis import Setup
from repro.chains.shrink.case import Case, Start
from repro.envs import cache
from repro.runners.inputs import Edited


class Folders:
    """A case's folder is named after what it holds, so that a later run can reuse its trials."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self._home = start.home
        self._laid: set[Path] = set()
        self._copied: set[str] = set()
        self.places: tuple[str, ...] = ("/tmp", "/var/tmp")
        """Outside the project, what the user's own code changes. Until that is known, no case is edited."""

    def setups(self, case: Case) -> tuple[Setup, Setup]:
        """The good side and the bad one."""
        if self._start.root is None:
            return case.good, case.bad
        folder = self.of(case)
        if folder not in self._laid:
            with cache.disk_errors():
                self._lay_out(case, folder)
        return self._moved(case.good, folder), self._moved(case.bad, folder)

    def of(self, case: Case) -> Path:
        texts = sorted((name, source.text) for name, source in case.program.sources.items())
        return self._home / cache.digest(texts, sorted(case.data), case.empty_folders)

    def clear(self, but: Case | None) -> None:
        """The result's folder stays for `repro export`."""
        for folder in (*(self._laid - {but and self.of(but)}), self._home / "copies"):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in self._laid:
            Edited.note_on(folder).unlink(missing_ok=True)

    def _lay_out(self, case: Case, folder: Path) -> None:
        self._laid.add(folder)
        shutil.rmtree(folder, ignore_errors=True)
        Edited(str(self._start.root), self._start.named, self.places).write(folder)
        for name in (self._start.workdir, *case.folders):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name in (*case.data, *case.program.sources):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            source = case.program.sources.get(name)
            if source and source.text != self._start.originals.get(name):
                (folder / name).write_text(source.text, encoding="utf-8")
            else:
                self._take(name, folder / name)

    def _take(self, name: str, place: Path) -> None:
        """The user's file is copied once, and each folder has a hard link to that copy."""
        assert self._start.root
        original, copy = self._start.root / name, self._home / "copies" / name
        if name in self._start.linked:
            return place.symlink_to(original)
        if name not in self._copied:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copy2(original, copy)
            self._copied.add(name)
        try:
            return os.link(copy, place)
        except OSError:
            shutil.copy2(copy, place)
        return None

    def _moved(self, side: Setup, folder: Path) -> Setup:
        def moved(text: str) -> str:
            return str(folder) if text == str(self._start.root) else text.replace(f"{self._start.root}/", f"{folder}/")

        scenario = side.scenario
        keys = {
            "folder": folder / self._start.workdir,
            "project": str(folder),
            "command": scenario.command and tuple(map(moved, scenario.command)),
            "args": tuple(map(moved, scenario.args)),
            "env": {name: moved(value) for name, value in scenario.env.items()},
        }
        return replace(side, scenario=scenario.model_copy(update={key: value for key, value in keys.items() if value}))
