"""Reads pylock.toml, the standard lock file."""

import re

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.pylock import Package, Pylock, PylockValidationError

from repro.envs.lockfiles.document import Document, Place
from repro.envs.lockfiles.state import Reading, vcs_url, with_subdirectory
from repro.envs.metadata import marker_values


def read(document: Document, reading: Reading) -> None:
    try:
        lock = Pylock.from_dict(document.toml)
    except PylockValidationError as error:
        words = re.findall(r"[\w-]+", error.context or "")
        keys = [int(word) if word.isdecimal() and position else word for position, word in enumerate(words)]
        raise document.at(*keys).malformed(str(error).partition("\n")[0]) from None
    defaults = lock.default_groups or ()
    # The default groups stand for the project's own dependencies, so naming a group adds to them.
    groups = reading.choose_groups(lock.dependency_groups or ()) | frozenset(defaults)
    variables: dict[str, str | frozenset[str]] = {
        **marker_values(reading.target),
        "extras": reading.choose_extras(lock.extras or ()),
        "dependency_groups": groups,
    }
    for position, package in enumerate(lock.packages):
        try:
            wanted = package.marker is None or package.marker.evaluate(variables, context="lock_file")
        except (KeyError, UndefinedComparison, UndefinedEnvironmentName):
            raise document.at("packages", position, "marker").malformed(f"`{package.marker}` is not a marker") from None
        if wanted:
            _take(package, document.at("packages", position), reading)


def _take(package: Package, place: Place, reading: Reading) -> None:
    version = str(package.version) if package.version else None
    if vcs := package.vcs:
        address = vcs.url or (place.document.path.parent / (vcs.path or "")).absolute().as_uri()
        reading.reference(package.name, vcs_url(vcs.type, address, vcs.commit_id, vcs.subdirectory), place, version)
    elif directory := package.directory:
        reading.local(f"{directory.path}/{directory.subdirectory or ''}")
    elif (archive := package.archive) and archive.url:
        reading.reference(package.name, with_subdirectory(archive.url, archive.subdirectory), place, version)
    elif archive:
        reading.local(archive.path or "")
    else:
        files = [*(package.wheels or ()), *([package.sdist] if package.sdist else ())]
        if version is None:
            name = files[0].filename
            version = name.split("-")[1] if package.wheels else re.sub(r"\.(zip|tar\.gz)$", "", name).rpartition("-")[2]
        hashes = (f"{kind}:{value}" for file in files for kind, value in file.hashes.items())
        reading.pin(package.name, version, place, hashes, package.index)
