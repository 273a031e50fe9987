"""Advice that follows from a failure alone."""

import re
import sys

from repro.describe.commands import CommandLine
from repro.engine.trials import Trial
from repro.errors import BadInput
from repro.journal.result import Evidence, NextStep
from repro.scenario.names import ONCE_STANDARD, WELL_KNOWN, package_name

_MISSING = re.compile(
    r"No module named '?([A-Za-z_]\w*)'?$|^(\w+): (?:command )?not found$|: (\w+): (?:command )?not found$"
    r"|^No package metadata was found for ([\w.-]+)$|^The '([\w.-]+)' distribution was not found"
)
_WITH_PROJECT = "--project installs the project and its dependencies"
_NAME_AN_AXIS = "Name a --package or a --setting, or give dates as --good and --bad."


def for_missing_module(trial: Trial | None, line: CommandLine) -> tuple[Evidence, NextStep | None] | None:
    """For a trial that lacks a whole package."""
    if not trial or not (module := _missing_in(trial)):
        return None
    package = "setuptools" if module in ("pkg_resources", "distutils") else package_name(module)
    if trial.setup.lock.get(package):
        return None
    if package != "setuptools" and _is_pythons(module):
        python = trial.setup.lock.target.minor
        told = f"Python {python} has no {module}. Name another with --python, or search with --package python."
        return Evidence("try", told), None
    if row := for_missing_project(trial):
        return row, NextStep("Install the project", line.changed("--project"))
    told = f"{module} is not installed. A trial has only the packages that you name, so add it with --with."
    if trial.setup.scenario.with_project:
        told = f"{module} is not among the project's usual dependencies. Add it with --with, or an extra as '.[NAME]'."
    if package not in WELL_KNOWN:
        told += f" Check first that {package} is its name on the index. If it is your own module, check `project`."
    told += f" If your project requires it, {_WITH_PROJECT}." * (_relation(module, trial) == "unknown")
    return Evidence("try", told), NextStep("Install it", line.changed("--with", package))


def for_missing_project(trial: Trial) -> Evidence | None:
    """For a trial that lacks the user's own package, or one that their project requires."""
    relation = _relation(module, trial) if trial.job and (module := _missing_in(trial)) else None
    if relation not in ("own", "required"):
        return None
    what = "part of your project" if relation == "own" else "a dependency of your project"
    return Evidence("try", f"{module} is {what}, and a trial has only the packages that you name. {_WITH_PROJECT}.")


def without_suspects(trial: Trial, has_suspects: bool) -> BadInput | None:
    """Why a search with no package named cannot start from this trial."""
    name, failure = trial.setup.scenario.name, next(iter(trial.reading.failures), None)
    if row := for_missing_project(trial):
        return BadInput(f"{name} cannot import {_missing_in(trial)}.", f"{row.text} Add that flag.")
    if has_suspects:
        return None
    if not failure:
        return BadInput(f"There is nothing to search: {name} passes, and imports no package.", _NAME_AN_AXIS)
    advice = for_missing_module(trial, CommandLine(["bisect"]))
    cause = f"There is nothing to search: {name} fails with {failure.summary}, which points to no package."
    return BadInput(cause, advice[0].text if advice else _NAME_AN_AXIS)


def _missing_in(trial: Trial) -> str:
    failure = next(iter(trial.reading.failures), None)
    missing = _MISSING.search(failure.message.partition("\n")[0]) if failure else None
    return next(filter(None, missing.groups())) if missing else ""


def _is_pythons(module: str) -> bool:
    return module in sys.stdlib_module_names or module in ONCE_STANDARD


def _relation(module: str, trial: Trial) -> str | None:
    """To a project that the trial was not given."""
    from repro.envs.lockfiles.projects import relation_of

    scenario = trial.setup.scenario
    is_given = scenario.with_project or trial.setup.lock.get(package_name(module))
    return None if is_given or _is_pythons(module) else relation_of(module, scenario)
