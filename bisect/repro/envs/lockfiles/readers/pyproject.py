"""Reads the dependencies in pyproject.toml: the standard tables, and uv's and Poetry's."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BeforeValidator, Field

from repro.envs.lockfiles.document import Document, Place, Table, Tree
from repro.envs.lockfiles.readers.poetry_versions import allows, alternatives
from repro.envs.lockfiles.selection import normalised
from repro.envs.lockfiles.state import Reading, parse_requirement, vcs_url, without_marker


class Dependency(Table):
    """One entry of Poetry's dependency tables or of uv's sources."""

    version: str = "*"
    extras: list[str] = []
    optional: bool = False
    python: str = "*"
    platform: str | None = None
    markers: str | None = None
    marker: str | None = None
    git: str | None = None
    rev: str | None = None
    tag: str | None = None
    branch: str | None = None
    subdirectory: str | None = None
    url: str | None = None
    path: str | None = None
    workspace: bool = False

    def applies(self, reading: Reading, place: Place, extras: Iterable[str] = ()) -> bool:
        return (
            allows(self.python, reading.target.python, place)
            and reading.holds(self.platform and f"sys_platform == '{self.platform}'", place)
            and reading.holds(self.markers or self.marker, place, extras)
        )

    @property
    def reference(self) -> str | None:
        revision = self.rev or self.tag or self.branch
        return vcs_url("git", self.git, revision, self.subdirectory) if self.git else self.url


def _entries(value: Any) -> Any:
    return [{"version": value}] if isinstance(value, str) else [value] if isinstance(value, dict) else value


Dependencies = dict[str, Annotated[list[Dependency], BeforeValidator(_entries)]]


class Group(Table):
    optional: bool = False
    dependencies: Dependencies = {}


class Index(Table):
    url: str | None = None


class Poetry(Table):
    name: str | None = None
    package_mode: bool = True
    dependencies: Dependencies = {}
    dev_dependencies: Dependencies = {}
    group: dict[str, Group] = {}
    extras: dict[str, list[str]] = {}
    source: list[Index] = []


class Workspace(Table):
    members: list[str] = []


class Uv(Table):
    package: bool | None = None
    default_groups: list[str] | str = ["dev"]
    dev_dependencies: list[str] = []
    constraint_dependencies: list[str] = []
    override_dependencies: list[str] = []
    sources: Dependencies = {}
    index: list[Index] = []


class Pdm(Table):
    distribution: bool = True
    dev_dependencies: dict[str, list[str]] = {}
    source: list[Index] = []


class Tools(Table):
    pdm: Pdm = Field(default_factory=Pdm)
    poetry: Poetry = Field(default_factory=Poetry)
    uv: Uv = Field(default_factory=Uv)


class Project(Table):
    name: str | None = None
    requires_python: str | None = None
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}
    dynamic: list[str] = []


class Include(Table):
    include_group: str


class Pyproject(Table):
    project: Project = Field(default_factory=Project)
    dependency_groups: dict[str, list[str | Include]] = {}
    build_system: dict[str, Any] | None = None
    tool: Tools = Field(default_factory=Tools)

    @property
    def name(self) -> str:
        return canonicalize_name(self.project.name or self.tool.poetry.name or "")

    @property
    def declares_requirements(self) -> bool:
        """False where only a build tells them, as with setup.py."""
        dynamic = {"dependencies", "optional-dependencies"} & set(self.project.dynamic)
        return bool(self.tool.poetry.dependencies or (self.project.name and not dynamic))

    @property
    def is_package(self) -> bool:
        if self.tool.uv.package is not None:
            return self.tool.uv.package
        return self.tool.poetry.package_mode and self.tool.pdm.distribution and self.build_system is not None

    @property
    def groups(self) -> frozenset[str]:
        legacy = ["dev"] if self.tool.uv.dev_dependencies or self.tool.poetry.dev_dependencies else []
        return normalised([*self.dependency_groups, *self.tool.poetry.group, *self.tool.pdm.dev_dependencies, *legacy])

    @property
    def default_groups(self) -> frozenset[str]:
        if self.tool.uv.default_groups == "all":
            return self.groups
        poetry = (name for name, group in self.tool.poetry.group.items() if not group.optional)
        return normalised([*self.tool.uv.default_groups, *poetry, *self.tool.pdm.dev_dependencies])

    @property
    def extras(self) -> frozenset[str]:
        return normalised([*self.project.optional_dependencies, *self.tool.poetry.extras])


def parse(document: Document) -> Pyproject:
    return document.parse(Pyproject, document.toml)


def read(document: Document, reading: Reading) -> None:
    project = parse(document)
    extras = reading.choose_extras(project.extras)
    groups = reading.choose_groups(project.groups, project.default_groups)
    if not project.declares_requirements and (project.build_system is not None or document.beside("setup.py")):
        reading.local(".", None, declared=False)
    elif project.is_package or document.beside("setup.py"):
        reading.local(".")
    _Reader(document, document.path.parent, reading, set()).read(extras, groups)
    uv = project.tool.uv
    for texts, taken in (
        (uv.constraint_dependencies, reading.constraints),
        (uv.override_dependencies, reading.overrides),
    ):
        for text in texts:
            requirement = parse_requirement(text, document.at("uv", text))
            if reading.holds(requirement.marker, document.at("uv", text)):
                taken.append(without_marker(requirement))
    for index in (*uv.index, *project.tool.poetry.source, *project.tool.pdm.source):
        if index.url:
            reading.index(index.url)


def read_local(
    tree: Tree, directory: Path, path: str, extras: Iterable[str], reading: Reading, seen: set[object] | None = None
) -> None:
    """A folder that is installed, with the requirements that it has on this side of the bump."""
    document = tree.open(Path(os.path.normpath(directory / path / "pyproject.toml")))
    if document and parse(document).declares_requirements:
        reading.local(path)
        _Reader(document, directory, reading, set() if seen is None else seen).read(normalised(extras), frozenset())
    else:
        reading.local(path, extras, declared=False)


def direct_requirements(
    document: Document, reading: Reading, extras: frozenset[str], groups: frozenset[str]
) -> Iterator[tuple[Requirement, Dependency | None, Place]]:
    """What the project itself asks for on the target, each with the entry that gives its source."""
    project = parse(document)
    poetry, uv = project.tool.poetry, project.tool.uv
    for text in _standard_texts(document, project, extras, groups):
        place = document.at(text)
        requirement = parse_requirement(text, place)
        if reading.holds(requirement.marker, place, extras):
            name = canonicalize_name(requirement.name)
            tables = (*uv.sources.items(), *poetry.dependencies.items())
            sources = [source for key, entries in tables if canonicalize_name(key) == name for source in entries]
            yield requirement, next((source for source in sources if source.applies(reading, place)), None), place
    optional = normalised(
        name for extra, names in poetry.extras.items() if canonicalize_name(extra) in extras for name in names
    )
    selected = [group.dependencies for name, group in poetry.group.items() if canonicalize_name(name) in groups]
    main = {} if project.project.dependencies else poetry.dependencies
    for table in (main, poetry.dev_dependencies if "dev" in groups else {}, *selected):
        for key, entries in table.items():
            place = document.at("poetry", key)
            for entry in entries if key != "python" else ():
                if (not entry.optional or canonicalize_name(key) in optional) and entry.applies(reading, place, extras):
                    # A requirement cannot say "or", and a resolver takes the newest, which is written last.
                    specifiers = alternatives(entry.version, place)[-1]
                    yield parse_requirement(f"{key}[{','.join(entry.extras)}]{specifiers}", place), entry, place


def _standard_texts(
    document: Document, project: Pyproject, extras: frozenset[str], groups: frozenset[str]
) -> list[str]:
    texts = [*project.project.dependencies, *(project.tool.uv.dev_dependencies if "dev" in groups else ())]
    for extra, requirements in project.project.optional_dependencies.items():
        texts += requirements if canonicalize_name(extra) in extras else ()
    for group, requirements in project.tool.pdm.dev_dependencies.items():
        texts += [text for text in requirements if canonicalize_name(group) in groups and not text.startswith("-e")]
    tables: dict[str, list[str | Include]] = {
        canonicalize_name(name): entries for name, entries in project.dependency_groups.items()
    }
    waiting = sorted(groups & tables.keys())
    seen = set(waiting)
    while waiting:
        for entry in tables[waiting.pop()]:
            if isinstance(entry, str):
                texts.append(entry)
            elif (included := canonicalize_name(entry.include_group)) not in tables:
                raise document.at("include-group", entry.include_group).malformed(f"there is no group `{included}`")
            elif included not in seen:
                seen.add(included)
                waiting.append(included)
    return texts


class _Reader:
    def __init__(self, document: Document, directory: Path, reading: Reading, seen: set[object]) -> None:
        self.document = document
        self.directory = directory
        self.reading = reading
        self.seen = seen

    def read(self, extras: frozenset[str], groups: frozenset[str]) -> None:
        if (self.document.path, extras, groups) in self.seen:
            return
        self.seen.add((self.document.path, extras, groups))
        own_name = parse(self.document).name
        for requirement, source, place in direct_requirements(self.document, self.reading, extras, groups):
            if canonicalize_name(requirement.name) == own_name:
                self.read(normalised(requirement.extras), frozenset())
            elif source and (source.path or source.workspace):
                folder = self.document.path.parent / (source.path or self._member(requirement.name, place))
                path = os.path.relpath(folder, self.directory)
                self.reading.members |= {path} if source.workspace else set()
                read_local(self.document.tree, self.directory, path, requirement.extras, self.reading, self.seen)
            else:
                requirement.url = (source and source.reference) or requirement.url
                self.reading.require(requirement, place)

    def _member(self, name: str, place: Place) -> Path:
        """The folder of a member of uv's workspace."""
        tree = self.document.tree
        for root in self.document.path.parents:
            document = tree.open(root / "pyproject.toml")
            table = document.toml.get("tool", {}).get("uv", {}) if document and parse(document) else {}
            if document and "workspace" in table:
                for pattern in (".", *document.parse(Workspace, table["workspace"], "workspace").members):
                    folders = [root]
                    for part in Path(pattern).parts:
                        folders = [entry for folder in folders for entry in tree.files_in(folder) if entry.match(part)]
                    for folder in folders:
                        member = tree.open(folder / "pyproject.toml")
                        if member and parse(member).name == canonicalize_name(name):
                            return folder
        raise place.malformed(f"{name} is not a member of the workspace")
