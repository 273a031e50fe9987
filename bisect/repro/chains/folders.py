"""Completes `--with FOLDER` by building it: the package's name where no file gives it, and where `-e` imports from."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement

from repro.chains.anchoring import target_for
from repro.chains.bump.states.sources import _source_of
from repro.engine.trials import Trials
from repro.envs import local_packages
from repro.envs.index_settings import local_path
from repro.errors import Untestable
from repro.runners.project import project_of
from repro.scenario.model import Scenario
from repro.scenario.requirements import EDITABLE, marks_of


def completed(scenario: Scenario, trials: Trials, subject: str | None) -> Scenario:
    """A folder that does not build stays as it is, and its trial says why."""
    target, packages, sources = target_for(scenario, trials), list(scenario.packages), []
    for nth, requirement in enumerate(map(Requirement, scenario.packages)):
        if (marks := marks_of(packages[nth])) and (folder := local_path(requirement.url or "")):
            with suppress(Untestable):
                pin = local_packages.built(folder, target)
                requirement.name, requirement.url = pin.name, folder.as_uri()
                packages[nth] = str(requirement)
                if EDITABLE in marks and pin.name != subject:
                    sources.append(_source_of(local_packages.distribution_of(pin).folder.parent, folder.resolve()))
    return importing(scenario.model_copy(update={"packages": tuple(packages)}), list(filter(None, sources)))


def importing(scenario: Scenario, folders: Sequence[Path]) -> Scenario:
    """With these folders of a trial's own copy of the project on its import path. Those outside it are left out."""
    if scenario.model or not folders:
        return scenario
    project = project_of(scenario)
    inside = (each for each in folders if each.is_relative_to(project.root))
    entries = scenario.env.get("PYTHONPATH", "").split(":")
    entries += [os.path.relpath(each, project.root / project.workdir) for each in inside]
    path = ":".join(dict.fromkeys(filter(None, entries)))
    return scenario.model_copy(update={"env": scenario.env | {"PYTHONPATH": path}}) if path else scenario
