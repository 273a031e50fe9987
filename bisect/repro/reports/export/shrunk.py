"""Writes a shrunk case for the user, and never over a file of theirs."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from repro.chains.shrink.case import Case, Start
from repro.envs import cache
from repro.errors import BadInput
from repro.reports.export.sides import ends_between
from repro.reports.stored import scenario_yaml

_OF_THE_RUN = {"folder", "matrix", "exclude", "project", "share", "leave_out", "description"}


@dataclass(frozen=True)
class Output:
    start: Start
    wanted: Path | None
    """As it was typed."""

    def check(self) -> None:
        """Before any trial, so that no work is lost to a name."""
        if self.wanted and self.wanted.is_dir():
            raise BadInput(f"{self.wanted} is a folder.", "Give -o the name of a file.")
        if self.wanted and not self._is_free(self.wanted):
            raise BadInput(f"{self.wanted} exists.", "Name a new file with -o. `repro shrink` overwrites none.")
        path = self.wanted or Path(self._usual_name())
        above = next(folder for folder in path.absolute().parents if os.path.exists(folder))
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise BadInput(
                f"Cannot write {path}: {above} is no folder that you can write in.", "Choose another with -o."
            )

    def files(self, case: Case) -> dict[Path, str]:
        """The main file first. Several go into a folder, in their places."""
        path, sources = self.wanted or Path(self._usual_name()), case.program.sources
        if len(sources) > 1:
            folder = self._free(path.with_suffix(""))
            return {
                folder / name: sources[name].text
                for name in sorted(sources, key=lambda name: name != case.program.main)
            }
        path = self._free(path)
        return {path: next(iter(sources.values())).text if sources else self.scenario_text(case, path.parent)}

    def write(self, case: Case, files: dict[Path, str], is_final: bool) -> None:
        """What is not final may be replaced by a later shrink of the same run, if nobody has touched it."""
        try:
            for path, text in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                if self._is_free(path):
                    path.unlink(missing_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
                self._mark(path).unlink(missing_ok=True) if is_final else cache.write_whole(self._mark(path), text)
            if len(files) > 1:
                self._add_data(case, files)
        except OSError as error:
            raise BadInput(
                f"Cannot write {error.filename}: {error.strerror}.", "Choose another place with -o."
            ) from None

    def scenario_text(self, case: Case, folder: Path) -> str:
        """With its paths leading from that folder."""
        scenario = case.scenario
        form = scenario.model_dump(mode="json", exclude_unset=True, exclude=_OF_THE_RUN)
        form |= {"python": case.bad.lock.target.minor, **ends_between(*self.start.spots)}
        weights = form.get("model") or {}
        for section, key in (
            (form, "script"),
            (form, "accelerate"),
            (weights, "name"),
            (form.get("bisect", {}), "repo"),
        ):
            if section.get(key) and (place := scenario.folder / Path(section[key]).expanduser()).exists():
                section[key] = os.path.relpath(place, folder)
        return scenario_yaml({key: value for key, value in form.items() if value not in ([], None)})

    def _add_data(self, case: Case, files: dict[Path, str]) -> None:
        assert self.start.root
        main = next(iter(files))
        depth = len(Path(case.program.main or next(iter(case.program.sources))).parts)
        for name in case.data - self.start.linked:
            (place := main.parents[depth - 1] / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.start.root / name, place)

    def _usual_name(self) -> str:
        case = self.start.case
        stem = Path(case.program.main or "").stem or "".join(c if c.isalnum() else "_" for c in case.scenario.name)
        return f"{stem}_shrunk.{'py' if case.program.sources else 'yaml'}"

    def _free(self, path: Path) -> Path:
        names = (path.with_stem(f"{path.stem}_{nth}") if nth > 1 else path for nth in count(1))
        return next(filter(self._is_free, names))

    def _is_free(self, path: Path) -> bool:
        with suppress(OSError):
            return not os.path.lexists(path) or (
                not path.is_symlink() and path.read_bytes() == self._mark(path).read_bytes()
            )
        return False

    def _mark(self, path: Path) -> Path:
        return self.start.home / f"{cache.digest(path.absolute())}.written"
