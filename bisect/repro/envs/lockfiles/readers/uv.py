"""Reads uv.lock by having uv export the selected part of it."""

import re
from functools import lru_cache
from urllib.parse import unquote

from pydantic import Field

from repro.envs import cache
from repro.envs.lockfiles.document import Document, Table
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.selection import normalised
from repro.envs.lockfiles.state import Reading
from repro.envs.uv import UvFailed, run_uv
from repro.errors import BadInput, nearest_choice


class File(Table):
    hash: str = ""


class Declared(Table):
    """The lock lists an extra or a group here even if it is empty."""

    provides_extras: list[str] = []
    requires_dev: dict[str, object] = {}


class Package(Table):
    name: str
    version: str | None = None
    source: dict[str, str]
    sdist: File | None = None
    wheels: list[File] = []
    metadata: Declared = Field(default_factory=Declared)
    optional_dependencies: dict[str, object] = {}
    dev_dependencies: dict[str, object] = {}

    @property
    def folder(self) -> str | None:
        return self.source.get("editable") or self.source.get("virtual") or self.source.get("directory")


class Manifest(Table):
    members: list[str] = []
    dependency_groups: dict[str, object] = {}


class UvLock(Table):
    version: int
    package: list[Package] = []
    manifest: Manifest = Field(default_factory=Manifest)
    conflicts: list[list[dict[str, str]]] = []

    @property
    def members(self) -> list[Package]:
        return [each for each in self.package if each.name in self.manifest.members or each.folder == "."]


def parse(document: Document) -> UvLock:
    lock = document.parse(UvLock, document.toml)
    if lock.version != 1:
        raise document.at("version").malformed(
            f"version {lock.version} of uv.lock is unknown", "Export it with `uv export`, and name that file."
        )
    return lock


def read(document: Document, reading: Reading) -> None:
    """Every member of a workspace counts unless some are named, since its tests may be among those that run."""
    lock, named = parse(document), normalised(reading.selection.members)
    for name in sorted(named - {member.name for member in lock.members}):
        raise BadInput(f"{name} is no member in {document.name}.", nearest_choice(name, lock.manifest.members))
    members = [member for member in lock.members if member.name in named or not named]
    beside = document.beside("pyproject.toml")
    defined = [name for each in members for name in (*each.dev_dependencies, *each.metadata.requires_dev)]
    defined += () if named else lock.manifest.dependency_groups
    groups = reading.choose_groups(defined, pyproject.parse(beside).default_groups if beside else ())
    extras = reading.choose_extras(
        name for each in members for name in (*each.optional_dependencies, *each.metadata.provides_extras)
    )
    _refuse_conflicts(document, lock, {"group": groups, "extra": extras})
    reading.members |= {member.folder for member in lock.members if member.folder}
    root = min(named, default=None) or next((member.name for member in members if member.folder == "."), None)
    try:
        lines = _export(document.text, root, named, groups, extras).splitlines()
    except UvFailed as failure:
        number = re.search(r"at line (\d+)", failure.reason)
        cause = f"uv cannot read the file: {failure.reason.rpartition('^')[2].strip().rstrip('.')}"
        raise document.line(int(number[1]) if number else 1).malformed(cause, "Run `uv lock`.") from None
    for text, _, marker in (line.partition(" ; ") for line in lines):
        if text and reading.holds(marker, document.at(marker)):
            _take(text.strip(), document, lock, reading)


def _take(text: str, document: Document, lock: UvLock, reading: Reading) -> None:
    named = re.fullmatch(r"([\w.-]+)(?:==(\S+)| @ (\S+))", text)
    if named is None or (named[3] or "").startswith("file:"):
        reading.local(unquote(text.rpartition("file://")[2]) if "file://" in text else text.removeprefix("-e "))
        return
    name, version, url = named.groups()
    fitting = (at for at, each in enumerate(lock.package) if each.name == name and version in (None, each.version))
    position = next(fitting, None)
    if position is None:
        raise document.at(name).malformed(f"`{name}` is not written as uv writes it", "Run `uv lock`.")
    package, place = lock.package[position], document.at("package", position)
    if url:
        reading.reference(name, url, place, package.version)
        return
    registry = package.source.get("registry", "")
    if "://" not in registry and any(
        path.suffix == ".whl" for path in document.tree.files_in(document.path.parent / registry)
    ):
        reading.links.append(registry)
        registry = ""
    reading.pin(name, version, place, (file.hash for file in (package.sdist, *package.wheels) if file), registry)


def _refuse_conflicts(document: Document, lock: UvLock, chosen: dict[str, frozenset[str]]) -> None:
    """uv checks this only where it has the project's other files."""
    for choices in lock.conflicts:
        names = [name for choice in choices for kind, name in choice.items() if name in chosen.get(kind, ())]
        if len(names) > 1:
            raise document.at("conflicts").malformed(
                f"{' and '.join(names)} conflict", "Choose one of them with --extra or --group."
            )


@lru_cache(maxsize=16)
def _export(
    text: str, root: str | None, members: frozenset[str], groups: frozenset[str], extras: frozenset[str]
) -> str:
    """As requirements: for pylock.toml, uv would download every file whose hash the lock lacks."""
    command = ["export", "--frozen", "--offline", "--format=requirements.txt", "--no-default-groups"]
    command += ["--no-hashes", "--no-header", "--no-annotate", *([] if members else ["--all-packages"])]
    chosen = {"package": members, "group": groups, "extra": extras}
    command += [f"--{option}={name}" for option, names in chosen.items() for name in sorted(names)]
    # The lock may be an old commit's or a saved copy. Of the project beside it, uv needs only the names.
    project = [f'[project]\nname = "{root}"\nversion = "0"\n[project.optional-dependencies]'] if root else []
    project += [f'"{name}" = []' for name in extras if root]
    project += ["[tool.uv.workspace]\n[dependency-groups]", *(f'"{name}" = []' for name in groups)]
    with cache.disk_errors(), cache.temporary_folder("locks") as folder:
        (folder / "uv.lock").write_text(text, encoding="utf-8")
        (folder / "pyproject.toml").write_text("\n".join(project), encoding="utf-8")
        return run_uv(command, cwd=folder)
