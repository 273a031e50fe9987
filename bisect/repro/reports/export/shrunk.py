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
        if len(sources) > 1 or self._needs_its_place(case):
            folder = self._free(path.with_suffix(""))
            return {
                folder / name: sources[name].text
                for name in sorted(sources, key=lambda name: name != case.program.main)
            }
        path = self._free(path)
        return {path: next(iter(sources.values())).text if sources else self.scenario_text(case, path.parent)}

    def command(self, case: Case, files: dict[Path, str] | None) -> tuple[str, ...]:
        """Empty where that goes without saying."""
        scenario, folder = case.scenario, files and self.place_to_run(case, files)
        if scenario.command or not scenario.script or not (scenario.args or folder):
            return scenario.command or ()
        script = os.path.relpath(next(iter(files)), folder or ".") if files and case.program.main else scenario.script
        return ("python", script, *scenario.args)

    def reads(self, case: Case) -> tuple[str, ...]:
        """What it needs of the project besides its code. A folder's name ends with a slash."""
        folders = (f"{name}/" for name in self.start.folders_of(case))
        return tuple(sorted({*case.data, *folders} - {case.scenario.script or ""}))

    def place_to_run(self, case: Case, files: dict[Path, str]) -> str | None:
        """None for the current folder, and where any will do."""
        root = self._root_of(case, files) or (self.start.root if self.reads(case) and case.program.main else None)
        folder = os.path.relpath(root / self.start.workdir) if root else "."
        return None if folder == "." else folder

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
            if root := self._root_of(case, files):
                self._add_data(case, root)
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

    def _needs_its_place(self, case: Case) -> bool:
        """A command finds its file by name, and `__file__` is another one elsewhere."""
        sources, wanted = case.program.sources, (self.wanted or Path("any")).parent.resolve()
        if not sources or not self.start.root or not case.program.main or case.scenario.command:
            return bool(sources)
        is_moved = (self.start.root / case.program.main).parent != wanted
        return is_moved and any("__file__" in source.names.spelt for source in sources.values())

    def _root_of(self, case: Case, files: dict[Path, str]) -> Path | None:
        """The folder that stands for the project, if the files go into one."""
        sources = case.program.sources
        if len(sources) < 2 and not self._needs_its_place(case):
            return None
        first = case.program.main or next(iter(sources))
        return next(iter(files)).parents[len(Path(first).parts) - 1]

    def _add_data(self, case: Case, root: Path) -> None:
        """What is too large or too private to copy is linked."""
        assert self.start.root
        for name in (self.start.workdir, *case.folders):
            (root / name).mkdir(parents=True, exist_ok=True)
        for name in (name for name in case.data if not os.path.lexists(root / name)):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if name in self.start.linked:
                (root / name).symlink_to(self.start.root / name)
            else:
                shutil.copy(self.start.root / name, root / name)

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
