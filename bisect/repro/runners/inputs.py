"""What a trial reads besides its lock: the project, real weights and other hub files."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from repro.envs import cache
from repro.errors import BadInput
from repro.runners import hub
from repro.runners.project import Project, project_of
from repro.scenario.model import HubFiles, Scenario
from repro.scenario.scripts.reading import stand_in_for

EDITED_AREA = "shrunk"


@dataclass(frozen=True)
class Edited:
    """Of a project in the cache that holds code which `repro shrink` has edited. It is noted beside that folder."""

    original: str = "/"
    """The user's own project."""
    named: tuple[str, ...] = ()
    """The paths outside it that the user's own code spells out."""
    places: tuple[str, ...] = ()
    """Those that it changes."""

    @classmethod
    def of(cls, root: Path) -> "Edited | None":
        if not root.is_relative_to((cache.root() / EDITED_AREA).resolve()):
            return None
        try:
            noted = json.loads(cls.note_on(root).read_bytes())
        except (OSError, ValueError):
            return cls()
        return cls(noted["original"], tuple(noted["named"]), tuple(noted["places"]))

    @staticmethod
    def note_on(root: Path) -> Path:
        return root.with_suffix(".json")

    def write(self, root: Path) -> None:
        cache.write_whole(self.note_on(root), json.dumps(asdict(self)))


@dataclass(frozen=True)
class Inputs:
    project: Project | None
    script: str | None
    """The script, relative to the project's `workdir`."""
    weights: Path | None
    """The folder of the model's real weights, or under `tiny` that of the stand-ins."""
    hub: tuple[Path, ...]
    """The snapshots of the scenario's `hub` files."""
    digest: str
    """Changes when any of them does, but for the files that git ignores. Those count if a trial reads them."""
    code: str | None = None
    """The Python that stands for a script which is a notebook or a transcript."""
    edited: Edited | None = None


def inputs_key(scenario: Scenario) -> str:
    """Equal for scenarios that have the same inputs."""
    model = scenario.model and (scenario.model.name, scenario.model.revision, scenario.reads_files)
    return cache.digest(scenario.folder, scenario.project, scenario.script, scenario.leave_out, model, scenario.hub)


def inputs_of(scenario: Scenario) -> Inputs:
    project = project_of(scenario) if not scenario.model or scenario.reads_files else None
    weights = _weights(scenario)
    snapshots = tuple(map(hub.fetch, scenario.hub))
    folders = [_listing(folder) for folder in (weights, *snapshots) if folder]
    digest = cache.digest(project and (project.root, project.sources), folders)
    script = _script(scenario, project) if project else None
    edited = Edited.of(project.root) if project else None
    return Inputs(project, script, weights, snapshots, digest, stand_in_for(scenario), edited)


def _script(scenario: Scenario, project: Project) -> str | None:
    if scenario.script is None:
        return None
    path = (scenario.folder / scenario.script).resolve()
    if not path.is_relative_to(project.root):
        raise BadInput(f"{scenario.script} is outside the project, {project.root}.", "Widen `project`, or remove it.")
    return os.path.relpath(path, project.root / project.workdir)


def _weights(scenario: Scenario) -> Path | None:
    if not scenario.model or not scenario.model.name:
        return None
    folder = scenario.folder / Path(scenario.model.name).expanduser()
    if not folder.is_dir():
        return hub.fetch(HubFiles(name=scenario.model.name, revision=scenario.model.revision))
    if not (folder / "config.json").is_file():
        raise BadInput(f"{folder} has no config.json.", "Name a folder that save_pretrained wrote.")
    return folder.resolve()


def _listing(folder: Path) -> list[tuple[str, int, int]]:
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
