"""Advice that follows from a failure alone."""

import re
import sys

from repro.describe.commands import CommandLine
from repro.engine.trials import Trial
from repro.journal.result import Evidence, NextStep
from repro.scenario.names import WELL_KNOWN, package_name

_MISSING = re.compile(
    r"No module named '?([A-Za-z_]\w*)'?$|^(\w+): (?:command )?not found$|: (\w+): (?:command )?not found$"
)
_ONCE_STANDARD = ("distutils", "imp", "asyncore", "asynchat", "smtpd", "cgi", "cgitb", "imghdr", "pipes", "audioop")


def for_missing_module(trial: Trial | None, line: CommandLine) -> tuple[Evidence, NextStep | None] | None:
    """For a trial that lacks a whole package."""
    failure = next(iter(trial.reading.failures), None) if trial else None
    missing = _MISSING.search(failure.message.partition("\n")[0]) if failure else None
    if not trial or not missing:
        return None
    module = next(filter(None, missing.groups()))
    package = "setuptools" if module in ("pkg_resources", "distutils") else package_name(module)
    if trial.setup.lock.get(package):
        return None
    if package != "setuptools" and (module in sys.stdlib_module_names or module in _ONCE_STANDARD):
        return Evidence(
            "try", f"Python {trial.setup.lock.target.minor} has no {module}. Name another with --python."
        ), None
    told = f"{module} is not installed. A trial has only the packages that you name, so add it with --with."
    if package not in WELL_KNOWN:
        told += f" Check first that {package} is its name on the index. If it is your own module, check `project`."
    return Evidence("try", told), NextStep("Install it", line.changed("--with", package))
