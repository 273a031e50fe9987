"""Writes a reproducer's scenario, locks, manifest and contents into a folder."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.engine.trials import Spot
from repro.journal.reproducer import MANIFEST, Manifest
from repro.reports.export.contents import Contents
from repro.reports.export.locks import lock_text
from repro.reports.export.showing import add_showing
from repro.reports.export.sides import Exported, Pair, ends_between
from repro.reports.export.stand_ins import add_stand_ins
from repro.reports.public import without_private
from repro.reports.stored import scenario_yaml
from repro.runners.place import PAYLOAD
from repro.runners.project import project_of

_OF_THIS_MACHINE = {"folder", "matrix", "exclude", "project", "share", "leave_out"}


@dataclass(frozen=True)
class Draft(Pair):
    contents: Contents

    def write(self, everything: bool, destination: Path) -> Manifest:
        main, contents = [*self.sides.values()][-1], self.contents
        scenario = main.scenario
        project = project_of(scenario) if not scenario.model or scenario.reads_files else None
        script = None
        if project:
            # A shrunk project holds only what it was confirmed with, and may need that without being seen to.
            is_shrunk = self.run.result.command == "shrink" and self.run.result.status == "shrunk"
            contents.add_project(project, main, self.seen(), everything or is_shrunk, destination)
            if self.run.result.command != "shrink":
                contents.restore_script(project, main, self.run.journal.start.script)
            script = project.script and os.path.relpath(project.script, project.workdir)
        if scenario.model:
            contents.add_workload(main)
        if scenario.tiny:
            add_stand_ins(contents, self.sides.values())
        for name, side in self.sides.items():
            contents.put(f"{name}.txt", without_private(lock_text(side.lock)))
            contents.add_built(name, side)
        shutil.copyfile(PAYLOAD / "reproducer.py", contents.folder / "run.py")
        return self._describe(str(project.workdir) if project else ".", script, project is not None)

    def _describe(self, workdir: str, script: str | None, has_project: bool) -> Manifest:
        # From the top of the folder, a trial would start beside the script.
        at_top = workdir == "." and not os.path.dirname(script or "")
        place = "." if at_top else os.path.normpath(f"project/{workdir}")
        scenario_file = "scenario.yaml" if at_top else f"{place}/reproducer-scenario.yaml"
        forms = {name: _form(side, place, workdir, script, has_project) for name, side in self.sides.items()}
        form = [*forms.values()][-1]
        self.contents.put(scenario_file, without_private(scenario_yaml(form | self._ends())))
        failure, red = self.failures()
        described, showing = {}, add_showing(self.contents, [*self.sides.values()][-1].scenario, workdir, script)
        for name, side in self.sides.items():
            changed = {key: forms[name].get(key) for key in form | forms[name] if forms[name].get(key) != form.get(key)}
            described[name] = side.side(changed, workdir, script, red, self.number(side))
            described[name].job.update(showing)
        manifest = Manifest(scenario=scenario_file, failure=failure, tries=self.tries(), sides=described)
        self.contents.put(MANIFEST, json.dumps(_without_private(manifest.model_dump(mode="json")), indent=1) + "\n")
        return manifest

    def _ends(self) -> dict[str, Any]:
        spots = [Spot(side.record.axis, side.record.subject, side.record.point) for side in self.sides.values()]
        return ends_between(*spots) if len(spots) == 2 else {}


def _form(side: Exported, place: str, workdir: str, script: str | None, has_project: bool) -> dict[str, Any]:
    """The side's scenario, with its paths leading into the reproducer from the folder `place`."""
    form = side.scenario.model_dump(mode="json", exclude_unset=True, exclude=_OF_THIS_MACHINE)
    form["python"] = side.lock.target.minor
    form["packages"] = [text for text in form.get("packages", ()) if "file:" not in text]
    form.get("bisect", {}).pop("repo", None)
    if has_project:
        form["project"] = os.path.relpath("project", place)
    if script:
        form["script"] = os.path.relpath(f"project/{workdir}/{script}", place)
    if side.local_weights:
        form["model"]["name"] = os.path.relpath("weights", place)
    return {key: value for key, value in _without_private(form).items() if value not in ([], None) or key == "env"}


def _without_private(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_private(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_private(item) for item in value]
    return without_private(value) if isinstance(value, str) else value
