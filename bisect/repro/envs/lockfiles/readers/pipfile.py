"""Reads Pipfile.lock."""

from pydantic import RootModel

from repro.envs.lockfiles.document import Document, Table
from repro.envs.lockfiles.selection import normalised
from repro.envs.lockfiles.state import Reading, vcs_url, with_subdirectory


class Source(Table):
    name: str = ""
    url: str


class Meta(Table):
    sources: list[Source] = []
    requires: dict[str, str] = {}


class Package(Table):
    version: str | None = None
    hashes: list[str] = []
    markers: str | None = None
    index: str | None = None
    git: str | None = None
    hg: str | None = None
    ref: str | None = None
    subdirectory: str | None = None
    file: str | None = None
    path: str | None = None


Category = RootModel[dict[str, Package]]


def meta(document: Document) -> Meta:
    if not isinstance(document.json, dict) or "_meta" not in document.json:
        raise document.line(1).malformed("`_meta` is missing")
    return document.parse(Meta, document.json["_meta"], "_meta")


def read(document: Document, reading: Reading) -> None:
    indexes = {source.name: source.url for source in meta(document).sources}
    groups = {key: "dev" if key == "develop" else key for key in document.json if key not in ("_meta", "default")}
    chosen = reading.choose_groups(groups.values())
    taken: set[str] = set()
    for key in ("default", *(key for key, group in groups.items() if normalised([group]) <= chosen)):
        for name, package in document.parse(Category, document.json.get(key, {}), key).root.items():
            place = document.at(key, name)
            # Pipenv locks each category apart, and installs the version in `default` where they differ.
            if name in taken or not reading.holds(package.markers, place):
                continue
            taken.add(name)
            if repository := package.git or package.hg:
                address = repository.removesuffix(f"@{package.ref}")
                url = vcs_url("git" if package.git else "hg", address, package.ref, package.subdirectory)
                reading.reference(name, url, place)
            elif package.file and "://" in package.file and not package.file.startswith("file:"):
                reading.reference(name, with_subdirectory(package.file, package.subdirectory), place)
            elif path := package.path or package.file:
                reading.local(path.removeprefix("file://"))
            elif package.version:
                reading.pin(name, package.version.lstrip("="), place, package.hashes, indexes.get(package.index or ""))
            else:
                raise place.malformed(f"{name} has no version")
