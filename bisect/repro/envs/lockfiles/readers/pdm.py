"""Reads pdm.lock. Its packages carry their groups and markers, unless it is older than PDM 2.11."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from repro.envs.lockfiles.document import Document, Place, Table, dashed
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.selection import normalised
from repro.envs.lockfiles.state import Reading, parse_requirement, vcs_url, with_subdirectory


class Package(Table):
    name: str
    version: str = ""
    groups: list[str] | None = None
    marker: str | None = None
    files: list[dict[str, str]] = []
    git: str | None = None
    ref: str | None = None
    revision: str | None = None
    subdirectory: str | None = None
    url: str | None = None
    path: str | None = None


class Metadata(Table):
    lock_version: str


class PdmLock(Table):
    metadata: Annotated[Metadata, BeforeValidator(dashed)]
    package: list[Package] = []


def read(document: Document, reading: Reading) -> None:
    """Every locked group and extra is taken by default, as `pdm install` does."""
    lock = document.parse(PdmLock, document.toml)
    if lock.metadata.lock_version.partition(".")[0] not in ("2", "3", "4"):
        raise document.at("lock_version").malformed(
            f"version {lock.metadata.lock_version} of pdm.lock is unknown",
            "Export it with `pdm export`, and name that file.",
        )
    beside = document.beside("pyproject.toml")
    project = pyproject.parse(beside) if beside else pyproject.Pyproject()
    entries = [(package, document.at("package", position)) for position, package in enumerate(lock.package)]
    if beside and any(package.groups is None for package in lock.package):
        _limit(entries, reading)
        pyproject.read(beside, reading)
        return
    locked = normalised(group for package in lock.package for group in package.groups or ()) - {"default"}
    chosen = reading.choose_extras(project.extras, locked) | reading.choose_groups(locked - project.extras, locked)
    if project.is_package:
        reading.local(".")
    for source in project.tool.pdm.source:
        if source.url:
            reading.index(source.url)
    for package, place in entries:
        if normalised(package.groups or ["default"]) & {"default", *chosen} and reading.holds(package.marker, place):
            _take(package, place, reading)


def _limit(entries: list[tuple[Package, Place]], reading: Reading) -> None:
    """The resolver then finds which of the locked versions the project needs on this target."""
    for package, place in entries:
        if package.git or package.url or package.path:
            _take(package, place, reading)
        else:
            reading.constrain(parse_requirement(f"{package.name}=={package.version}", place), place)


def _take(package: Package, place: Place, reading: Reading) -> None:
    inside = re.fullmatch(r"file:///\$\{PROJECT_ROOT\}/(.*)", package.url or "")
    if package.git:
        url = vcs_url("git", package.git, package.revision or package.ref, package.subdirectory)
        reading.reference(package.name, url, place, package.version)
    elif path := package.path or (inside and inside[1]):
        reading.local(path.replace("${PROJECT_ROOT}", "."))
    elif package.url:
        reading.reference(package.name, with_subdirectory(package.url, package.subdirectory), place, package.version)
    else:
        reading.pin(package.name, package.version, place, (file.get("hash", "") for file in package.files))
