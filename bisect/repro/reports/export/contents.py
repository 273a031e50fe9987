"""Copies into a reproducer what its sides run: the project's files, built packages, the workload and weights."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from repro.journal.reproducer import SideName
from repro.reports.export.locks import is_built_here, pack_layer
from repro.reports.export.needed import MOST_BYTES, is_whole, needed_files
from repro.reports.export.sides import Exported
from repro.reports.public import without_private
from repro.runners.place import PAYLOAD
from repro.runners.project import Project
from repro.runners.seen import Seen
from repro.scenario.text import decoded
from repro.secrets import redact

# Every machine has its own.
_OF_THE_SYSTEM = re.compile(r"/(?:private/)?(?:etc|usr|lib\w*|s?bin|proc|sys|dev|run|var/db|System|Library)/")


@dataclass
class Contents:
    """Fills a folder, and keeps count of what is the user's in it."""

    folder: Path
    project_files: int = 0
    weight_files: int = 0
    packages: dict[str, int] = field(default_factory=dict)
    """Those that were built from a folder or a repository, with the number of files of each."""
    outside: tuple[str, ...] = ()
    """The files outside the project that the trials read."""
    tied: tuple[str, ...] = ()
    """The files that spell out where the project is on this machine."""
    lacks_credentials: bool = False
    notices: list[str] = field(default_factory=list)
    """What the user should know before they share the folder."""

    def put(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def add_project(
        self, project: Project, side: Exported, seen: Sequence[Seen | None], everything: bool, destination: Path
    ) -> None:
        needed = needed_files(project, side.scenario, seen, everything)
        subject = side.record.subject
        # The subject's own checkout would be imported in place of the lock's.
        shadow = re.compile(rf"(?:src/)?{re.escape(subject.replace('-', '_'))}(?:/|\.py$|$)")

        def belongs(name: str) -> bool:
            is_shadow = name != project.script and side.lock.get(subject) and shadow.match(name)
            return not is_shadow and not (project.root / name).is_relative_to(destination)

        files = list(filter(belongs, needed.files))
        for name in (str(project.workdir), *filter(belongs, needed.folders)):
            (self.folder / "project" / name).mkdir(parents=True, exist_ok=True)
        altered = [name for name in files if _copy(project.root / name, self.folder / "project" / name)]
        outside = {name for each in seen if each for name in each.outside_files if not _OF_THE_SYSTEM.match(name)}
        self.project_files, self.lacks_credentials = len(files), bool(needed.credentials)
        self.outside = tuple(sorted(outside))
        self.tied = tuple(
            name for name in files if os.fsencode(f"{project.root}/") in (project.root / name).read_bytes()
        )
        self._notice("Secrets or home folders were taken out of", altered)
        self._notice("Taken through links that lead out of the project:", needed.beyond)
        self._notice("Left out as credentials:", needed.credentials)
        self._notice("Left out as too large:", needed.too_large)
        self._notice("Left out as outside the project, though the trials read them:", self.outside)
        if not everything and not side.scenario.command and not is_whole(seen):
            self._count_unseen(project, {*needed.files, *needed.credentials, *needed.too_large})

    def restore_script(self, project: Project, side: Exported, then: str | None) -> None:
        if project.script and then is not None:
            now = (project.root / project.script).read_text(encoding="utf-8-sig", errors="replace")
            if redact(now, side.scenario.env) != then:
                self.put(f"project/{project.script}", without_private(then))
                self.notices.append(
                    f"{project.script} has changed since the run. The reproducer has it as it was then."
                )

    def add_built(self, name: SideName, side: Exported) -> None:
        for pin in filter(is_built_here, side.lock.pins):
            count = pack_layer(pin, side.lock, self.folder / "built" / name / f"{pin.name}.zip")
            self.packages[pin.name] = max(count, self.packages.get(pin.name, 0))

    def add_workload(self, side: Exported) -> None:
        for module in workload_modules():
            self.put(f"builtin/{module.relative_to(PAYLOAD)}", module.read_text(encoding="utf-8"))
        self.put("builtin/__init__.py", '"""The workload that builds the model and trains it."""\n')
        files = [file for file in side.local_weights.iterdir() if file.is_file()] if side.local_weights else []
        if sum(file.stat().st_size for file in files) > MOST_BYTES:
            self.notices.append("The model's weights are too large. Copy them into weights/ yourself.")
            return
        for file in files:
            _copy(file, self.folder / "weights" / file.name)
        self.weight_files = len(files)

    def _count_unseen(self, project: Project, accounted: set[str]) -> None:
        data = (name for name in project.copied if name not in accounted and not name.endswith((".py", ".yaml")))
        if count := sum((project.root / name).is_file() for name in data):
            told = f"{count} other file{'s' * (count > 1)}, which the script is not seen to use"
            self.notices.append(f"Left out: {told}. --all-files takes them.")

    def _notice(self, opening: str, names: Sequence[str]) -> None:
        if names:
            more = f" and {len(names) - 8} more" if len(names) > 8 else ""
            self.notices.append(f"{opening} {', '.join(names[:8])}{more}.")


def _copy(original: Path, copy: Path) -> bool:
    """Says whether the copy differs. A text keeps its encoding and its byte-order mark."""
    data = clean = original.read_bytes()
    text, encoding = decoded(data)
    if "\0" not in text and (cleaned := without_private(text)) != text:
        clean = data.removesuffix(text.encode(encoding)) + cleaned.encode(encoding)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(clean)
    copy.chmod(0o755 if original.stat().st_mode & 0o100 else 0o644)
    return clean != data


def workload_modules() -> list[Path]:
    """The workload's own, and those of the payload that they import."""
    modules = sorted((PAYLOAD / "workload").glob("*.py"))
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        dots = r"\." if module.parent == PAYLOAD else r"\.\."
        named = re.findall(rf"^\s*from {dots}(\w+) import", module.read_text(encoding="utf-8"), re.M)
        found = [PAYLOAD / f"{name}.py" for name in dict.fromkeys(named) if PAYLOAD / f"{name}.py" not in modules]
        modules += found
        waiting += found
    return modules
