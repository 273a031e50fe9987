"""Reads uv.lock by following its dependency edges, since one name may stand there with several versions."""

from collections import defaultdict
from urllib.parse import parse_qs

from packaging.utils import canonicalize_name
from pydantic import Field

from repro.envs.lockfiles import pyproject
from repro.envs.lockfiles.document import Document, Place, Table
from repro.envs.lockfiles.state import Reading, normalised, vcs_url, with_subdirectory


class Source(Table):
    registry: str | None = None
    git: str | None = None
    url: str | None = None
    subdirectory: str | None = None
    path: str | None = None
    directory: str | None = None
    editable: str | None = None
    virtual: str | None = None


class Edge(Table):
    name: str
    version: str | None = None
    source: Source | None = None
    marker: str | None = None
    extra: list[str] = []
    extras: list[str] = []
    """How the manifest spells `extra`."""


class File(Table):
    hash: str = ""


class Package(Table):
    name: str
    version: str | None = None
    source: Source
    resolution_markers: list[str] = []
    dependencies: list[Edge] = []
    optional_dependencies: dict[str, list[Edge]] = {}
    dev_dependencies: dict[str, list[Edge]] = {}
    sdist: File | None = None
    wheels: list[File] = []


class Manifest(Table):
    members: list[str] = []
    requirements: list[Edge] = []
    dependency_groups: dict[str, list[Edge]] = {}


class Choice(Table):
    package: str
    extra: str | None = None
    group: str | None = None


class UvLock(Table):
    version: int
    package: list[Package] = []
    manifest: Manifest = Field(default_factory=Manifest)
    conflicts: list[list[Choice]] = []


def read(document: Document, reading: Reading) -> None:
    lock = document.parse(UvLock, document.toml)
    if lock.version != 1:
        raise document.at("version").malformed(
            f"version {lock.version} of uv.lock is unknown", "Export it with `uv export`, and name that file."
        )
    _Walk(document, lock, reading).run()


def _flag(kind: str, package: str, name: str) -> str:
    """The value of `extra` by which uv's markers tell conflicting extras and groups apart."""
    return f"{kind}-{len(package)}-{package}-{name}"


class _Walk:
    def __init__(self, document: Document, lock: UvLock, reading: Reading) -> None:
        self.document = document
        self.lock = lock
        self.reading = reading
        self.positions: dict[str, list[int]] = defaultdict(list)
        for position, package in enumerate(lock.package):
            self.positions[canonicalize_name(package.name)].append(position)
        self.flags: set[str] = set()
        self.seen: set[tuple[int, str | None]] = set()
        self.waiting: list[tuple[list[Edge], Place]] = []

    def run(self) -> None:
        beside = self.document.beside("pyproject.toml")
        defaults = pyproject.parse(beside).default_groups if beside else frozenset()
        manifest = self.lock.manifest
        groups = self.reading.choose_groups(manifest.dependency_groups, defaults)
        for edges in (manifest.requirements, *(manifest.dependency_groups.get(name, []) for name in groups)):
            self.waiting.append((edges, self.document.at("manifest")))
        for position in self._roots():
            root = self.lock.package[position]
            self._visit(position, sorted(self.reading.choose_extras(root.optional_dependencies)))
            for group in sorted(self.reading.choose_groups(root.dev_dependencies, defaults)):
                self.flags.add(_flag("group", root.name, group))
                self.waiting.append((root.dev_dependencies.get(group, []), self.document.at("package", position)))
        self._refuse_conflicts()
        while self.waiting:
            edges, place = self.waiting.pop()
            for edge in edges:
                at = self.document.at(*place.keys, edge.name)
                if self.reading.holds(edge.marker, at, self.flags):
                    self._visit(self._end_of(edge, at), [*edge.extra, *edge.extras])

    def _roots(self) -> list[int]:
        """Every member of a workspace counts, since its tests may be among those that run."""
        members = normalised(self.lock.manifest.members)
        roots = [
            position
            for position, package in enumerate(self.lock.package)
            if package.name in members or "." in (package.source.editable, package.source.virtual)
        ]
        if not roots and self.lock.package and self.lock.manifest == Manifest():
            raise self.document.line(1).malformed("no package is the project itself")
        return roots

    def _refuse_conflicts(self) -> None:
        for choices in self.lock.conflicts:
            chosen = [
                choice.extra or choice.group or ""
                for choice in choices
                if _flag("extra" if choice.extra else "group", choice.package, choice.extra or choice.group or "")
                in self.flags
            ]
            if len(chosen) > 1:
                raise self.document.at("conflicts").malformed(
                    f"{' and '.join(chosen)} conflict", "Choose one of them with --extra or --group."
                )

    def _end_of(self, edge: Edge, place: Place) -> int:
        fitting = [
            position
            for position in self.positions[canonicalize_name(edge.name)]
            if edge.version in (None, self.lock.package[position].version)
            and edge.source in (None, self.lock.package[position].source)
        ]
        for position in fitting:
            markers = self.lock.package[position].resolution_markers
            if len(fitting) == 1 or any(self.reading.holds(marker, place, self.flags) for marker in markers):
                return position
        raise place.malformed(f"the dependency {edge.name} matches no single package of the file")

    def _visit(self, position: int, extras: list[str]) -> None:
        package, place = self.lock.package[position], self.document.at("package", position)
        for extra in (None, *extras):
            if (position, extra) in self.seen:
                continue
            self.seen.add((position, extra))
            if extra is None:
                self._take(package, place)
                self.waiting.append((package.dependencies, place))
            else:
                self.flags.add(_flag("extra", package.name, extra))
                self.waiting.append((package.optional_dependencies.get(extra, []), place))

    def _take(self, package: Package, place: Place) -> None:
        source = package.source
        if source.registry:
            hashes = [file.hash for file in (package.sdist, *package.wheels) if file]
            at_version = self.document.at(*place.keys, "version") if package.version else place
            self.reading.pin(package.name, package.version or "", at_version, hashes, source.registry)
        elif source.git:
            address, _, commit = source.git.partition("#")
            address, _, query = address.partition("?")
            url = vcs_url("git", address, commit, parse_qs(query).get("subdirectory", [""])[0])
            self.reading.reference(package.name, url, place, package.version)
        elif source.url:
            url = with_subdirectory(source.url, source.subdirectory)
            self.reading.reference(package.name, url, place, package.version)
        elif path := source.editable or source.directory or source.path:
            self.reading.local(path)
        elif not source.virtual:
            raise place.malformed(f"the source of {package.name} is of an unknown kind")
