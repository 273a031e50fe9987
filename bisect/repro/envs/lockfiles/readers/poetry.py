"""Reads poetry.lock. From format 2.1 packages carry their groups and markers; before it, the edges are followed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated

from packaging.utils import canonicalize_name
from pydantic import BeforeValidator

from repro.envs.lockfiles.document import Document, Table, dashed
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.readers.poetry_versions import allows
from repro.envs.lockfiles.selection import normalised
from repro.envs.lockfiles.state import Reading, vcs_url, with_subdirectory


class File(Table):
    hash: str = ""


class Source(Table):
    type: str = "legacy"
    url: str
    reference: str | None = None
    resolved_reference: str | None = None
    subdirectory: str | None = None


class Package(Table):
    name: str
    version: str
    optional: bool = False
    python_versions: str = "*"
    groups: list[str] | None = None
    markers: str | dict[str, str] = ""
    category: str = "main"
    files: list[File] = []
    source: Annotated[Source | None, BeforeValidator(dashed)] = None
    dependencies: pyproject.Dependencies = {}
    extras: dict[str, list[str]] = {}


class Metadata(Table):
    lock_version: str = "1.0"
    files: dict[str, list[File]] = {}


class PoetryLock(Table):
    package: list[Package] = []
    extras: dict[str, list[str]] = {}
    metadata: Metadata


Wanted = tuple[str, str, frozenset[str]]
"""A package's name, the constraint on it, and its extras."""


def read(document: Document, reading: Reading) -> None:
    lock = document.parse(PoetryLock, document.toml)
    if lock.metadata.lock_version.partition(".")[0] not in ("1", "2"):
        raise document.at("lock-version").malformed(
            f"version {lock.metadata.lock_version} of poetry.lock is unknown",
            "Export it with `poetry export`, and name that file.",
        )
    beside = document.beside("pyproject.toml")
    project = pyproject.parse(beside) if beside else None
    extras = reading.choose_extras(lock.extras)
    defined = normalised(group for package in lock.package for group in package.groups or [package.category])
    optional = (
        normalised(name for name, group in project.tool.poetry.group.items() if group.optional) if project else ()
    )
    defined |= project.groups if project else frozenset()
    groups = reading.choose_groups(defined, defined.difference(optional)) | {"main"}
    if project and project.tool.poetry.package_mode and project.is_package:
        reading.local(".")
    if all(package.groups is not None for package in lock.package):
        chosen = list(_by_markers(document, lock, reading, extras, groups))
    elif beside and project and project.declares_requirements:
        roots = [
            (requirement.name, entry.version if entry else str(requirement.specifier), frozenset(requirement.extras))
            for requirement, entry, _ in pyproject.direct_requirements(beside, reading, extras, groups)
        ]
        chosen = _by_edges(document, lock, reading, roots)
    else:
        chosen = _by_edges(document, lock, reading, _likely_roots(lock, extras, groups))
    for position in chosen:
        _take(document, lock, position, reading)


def _by_markers(
    document: Document, lock: PoetryLock, reading: Reading, extras: frozenset[str], groups: frozenset[str]
) -> Iterator[int]:
    for position, package in enumerate(lock.package):
        for group in package.groups or ():
            marker = package.markers if isinstance(package.markers, str) else package.markers.get(group)
            place = document.at("package", position, "markers")
            if canonicalize_name(group) in groups and reading.holds(marker, place, extras):
                yield position
                break


def _likely_roots(lock: PoetryLock, extras: frozenset[str], groups: frozenset[str]) -> list[Wanted]:
    """Without pyproject.toml, a package that nothing in the file always needs is taken as the project's own."""
    needed = normalised(
        name
        for package in lock.package
        for name, entries in package.dependencies.items()
        if not all(entry.optional for entry in entries) and any(entry.markers for entry in entries)
    )
    wanted = normalised(name for extra, names in lock.extras.items() if extra in extras for name in names)
    return [
        (package.name, "*", frozenset())
        for package in lock.package
        if canonicalize_name(package.name) in wanted
        or (package.category in groups and not package.optional and canonicalize_name(package.name) not in needed)
    ]


def _by_edges(document: Document, lock: PoetryLock, reading: Reading, roots: Iterable[Wanted]) -> list[int]:
    positions: dict[str, list[int]] = defaultdict(list)
    for position, package in enumerate(lock.package):
        positions[canonicalize_name(package.name)].append(position)
    chosen: dict[str, int] = {}
    seen: set[tuple[str, frozenset[str]]] = set()
    waiting = list(roots)
    while waiting:
        name, constraint, extras = waiting.pop()
        name = canonicalize_name(name)
        if not positions[name] or (name, extras) in seen:
            continue
        seen.add((name, extras))
        position = chosen.setdefault(name, _fitting(document, lock, positions[name], constraint, reading))
        package = lock.package[position]
        listed = (text for extra, texts in package.extras.items() if extra in extras for text in texts)
        optional = normalised(text.partition(" ")[0].partition("[")[0] for text in listed)
        for needed, entries in package.dependencies.items():
            for entry in entries:
                asked = not entry.optional or canonicalize_name(needed) in optional
                if asked and entry.applies(reading, document.at("package", position, needed), extras):
                    waiting.append((needed, entry.version, frozenset(entry.extras)))
    return sorted(chosen.values())


def _fitting(document: Document, lock: PoetryLock, positions: list[int], constraint: str, reading: Reading) -> int:
    """Of one name's entries, which are sorted by version, the newest that suits the constraint and the Python."""
    for position in reversed(positions) if len(positions) > 1 else ():
        package, place = lock.package[position], document.at("package", position)
        if allows(package.python_versions, reading.target.python, place) and allows(constraint, package.version, place):
            return position
    return positions[-1]


def _take(document: Document, lock: PoetryLock, position: int, reading: Reading) -> None:
    package, place = lock.package[position], document.at("package", position, "version")
    source = package.source
    if source is None or source.type == "legacy":
        files = package.files or lock.metadata.files.get(package.name, [])
        reading.pin(package.name, package.version, place, (file.hash for file in files), source.url if source else None)
    elif source.type == "git":
        url = vcs_url("git", source.url, source.resolved_reference or source.reference, source.subdirectory)
        reading.reference(package.name, url, place, package.version)
    elif source.type == "url":
        reading.reference(package.name, with_subdirectory(source.url, source.subdirectory), place, package.version)
    elif source.type in ("directory", "file"):
        reading.local(source.url)
    else:
        raise document.at("package", position, "type").malformed(f"a source of type `{source.type}` is unknown")
