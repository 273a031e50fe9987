"""Finds the project around a scenario, and says whether a module is its own or one that it requires."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from repro.envs.lockfiles import inventory
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import project_in, side_in
from repro.envs.lockfiles.formats import Side
from repro.envs.lockfiles.selection import Selection
from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.names import package_name

Relation = Literal["own", "required", "unknown"]


def project_around(scenario: Scenario) -> Side | None:
    """The nearest folder with dependency files, from the scenario's folder up, and then from the script's.

    A folder of source alone has a side with no documents.
    """
    folders = list(_folders(scenario))
    sides = (side for folder in folders if (side := side_in(Disk(), folder, (), Selection())))
    bare = (Side((), folder) for folder in folders if (folder / "src").is_dir())
    return next(sides, None) or next(bare, None)


def _folders(scenario: Scenario) -> Iterator[Path]:
    here = scenario.folder.resolve()
    top = (here / scenario.project).resolve() if scenario.project else None
    starts = (here, (here / (scenario.script or "any")).resolve().parent, *filter(None, [top]))
    # What lies in a home or a temporary folder belongs to no project below it.
    limits = {Path.home().resolve(), Path("/tmp").resolve(), Path("/")}
    for start in dict.fromkeys(start for start in starts if not top or start.is_relative_to(top)):
        for folder in (start, *start.parents):
            if folder in limits and folder != here:
                break
            yield folder
            if folder == top or (folder / ".git").exists():
                break


def relation_of(name: str, scenario: Scenario) -> Relation | None:
    """Of a module or a package that is missing. None if there is no project, or it cannot be read."""
    with suppress(BadInput, OSError):
        if (side := project_around(scenario)) is None:
            return None
        module = name.replace("-", "_")
        places = (side.directory / folder / module for folder in (".", "src", "lib", "python"))
        if any(any(place.glob("*.py")) or place.with_suffix(".py").is_file() for place in places):
            return "own"
        own = project_in(Disk(), side.directory)
        documents = (*side.documents, *(own.documents if own else ()))
        texts = "\n".join(each.text for each in (own.documents if own else ()))
        names = inventory.packages_in(documents) | set(map(package_name, re.findall(r"""["'\s]([\w.-]+)""", texts)))
        return "required" if any(_provides(package, package_name(name)) for package in names) else "unknown"
    return None


def _provides(package: str, module: str) -> bool:
    """By the usual ways to name a package after its module: PyJWT, python-dotenv, GitPython, attrs, psycopg2-binary."""
    return re.fullmatch(rf"(?:py(?:thon)?-?)?{re.escape(module)}(?:s|-?py(?:thon)?|-binary)?", package) is not None
