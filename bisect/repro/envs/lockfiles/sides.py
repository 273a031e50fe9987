"""Chooses the dependency files that make up the two sides of a bump, and names those that are left out."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro.envs.lockfiles.base import Checkout, Commit
from repro.envs.lockfiles.document import Disk, Document
from repro.envs.lockfiles.folders import (
    LIST_FOLDERS,
    alternatives_in,
    home_of,
    is_list,
    is_touched,
    lists_in,
    paths_of,
    project_in,
    side_in,
)
from repro.envs.lockfiles.formats import LOCKS, Side, describes_a_build, format_by_name, format_of, python_named
from repro.envs.lockfiles.readers import pyproject, uv
from repro.envs.lockfiles.selection import Selection
from repro.errors import BadInput

_NOT_PROJECTS = ("doc", "docs")
_UNKNOWN = ("Pipfile",)
_NEVER_READ = (*_UNKNOWN, "pixi.toml", "tox.ini", ".python-version")
_OWN_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Sides:
    before: Side
    after: Side
    base: Commit | None = None
    """Where `before` is read from."""
    unread: tuple[str, ...] = ()
    """Dependency files that changed too, and are no part of either side."""
    member: str | None = None
    """The member of uv's workspace whose folder was named."""
    changed: frozenset[Path] = frozenset()
    """Every file that differs from the base's."""


def named_sides(before: Path, after: Path, selection: Selection) -> Sides:
    """From two files, or from two folders that hold a project each."""
    names = _differing(before, after) if before.is_dir() and after.is_dir() else []
    old, new = _named(before, "--before", names, selection), _named(after, "--after", names, selection)
    return _sides(old, new, None, new.directory, [new.directory / name for name in names], selection)


def sides_since(ref: str, directory: Path, selection: Selection, files: Sequence[Path] = ()) -> Sides:
    """From the working tree and the commit at which it left `ref`. Without `files`, those that changed decide."""
    directory = directory.resolve()
    checkout = Checkout.around(directory)
    base = checkout.base(ref)
    every = frozenset(checkout.changed_since(base.hash))
    changed = [path for path in every if _matters(path, base)]
    member = None
    if files:
        after = Side(tuple(_opened(directory / path, "--file") for path in files), directory)
    elif workspace := workspace_around(directory, checkout.root):
        after, member = workspace
    else:
        after = _changed_side(directory, changed, selection)
    old = tuple(document for new in after.documents if (document := base.open(new.path)))
    before = replace(after, documents=old) if old else side_in(base, after.directory, changed, selection)
    if before is None:
        raise BadInput(
            f"{after.documents[0].name} is new: {ref} has no dependency file in its place.",
            "Check --base, or name the old state with --before and --after.",
        )
    if files:
        return Sides(before, after, base, _unread(directory, changed, after), changed=every)
    _refuse_stale_lock(after, changed, base)
    return replace(_sides(before, after, base, directory, changed, selection), member=member, changed=every)


def is_dependency_file(path: Path) -> bool:
    return format_by_name(path.name) is not None or is_list(path) or path.name in _NEVER_READ


def _sides(
    before: Side, after: Side, base: Commit | None, directory: Path, changed: Collection[Path], selection: Selection
) -> Sides:
    left_out = alternatives_in((after, before), changed, selection)
    before, after = before.without(left_out), after.without(left_out)
    return Sides(before, after, base, _unread(directory, changed, after, before))


def _unread(directory: Path, changed: Collection[Path], after: Side, *others: Side) -> tuple[str, ...]:
    read = paths_of(*after.documents, *(each for side in others for each in side.documents))
    # A compiled file or a lock stands for its source, if it changed with it.
    stood_for = {path.with_suffix(".in") for path in changed if path.suffix == ".txt"}
    if after.with_project or is_touched(after, changed):
        stood_for |= {after.directory / name for name in (*_OWN_FILES, "Pipfile")}
    if all(python_named(side) for side in (after, *others)) and others:
        stood_for.add(after.directory / ".python-version")
    if after.documents[0].path.name == "pixi.lock" and is_touched(after, changed):
        stood_for.add(after.directory / "pixi.toml")
    if format_of(after.documents[0]) == "uv":
        members = uv.parse(after.documents[0]).members
        stood_for |= {after.directory / each.folder / "pyproject.toml" for each in members if each.folder}
    left = (path for path in sorted(changed) if path.is_relative_to(directory) and path not in read | stood_for)
    return tuple(str(path.relative_to(directory)) for path in left if is_dependency_file(path))


def _refuse_stale_lock(side: Side, changed: Collection[Path], base: Commit) -> None:
    lock, source = side.documents[0], side.directory / "pyproject.toml"
    if format_of(lock) not in ("uv", "poetry", "pdm") or lock.path in changed or source not in changed:
        return
    old, new = (document and pyproject.parse(document) for document in (base.open(source), Disk().open(source)))
    if old and new and old.model_dump(exclude={"build_system"}) != new.model_dump(exclude={"build_system"}):
        raise BadInput(
            f"The dependencies in pyproject.toml changed, and {lock.name} did not.",
            f"Run `{format_of(lock)} lock`, or test the ranges with --file pyproject.toml.",
        )


def workspace_around(directory: Path, root: Path) -> tuple[Side, str] | None:
    """The lock of a workspace above, and the name that the folder's project has in it."""
    if any(format_by_name(path.name) in LOCKS for path in Disk().files_in(directory)):
        return None
    for folder in (up for up in directory.parents if up.is_relative_to(root)):
        if lock := Disk().open(folder / "uv.lock"):
            for member in uv.parse(lock).members:
                if member.folder and folder / member.folder == directory:
                    return Side((lock,), folder), member.name
    return None


def _opened(path: Path, flag: str) -> Document:
    document = Disk().open(Path(os.path.abspath(path)))
    if document is None:
        raise BadInput(f"{flag} {path}: there is no such file.", "Check the path.")
    return document


def _differing(before: Path, after: Path) -> list[Path]:
    """The dependency files that differ between two folders, relative to each."""
    places = (".", *LIST_FOLDERS)
    found = {path.relative_to(top) for top in (before, after) for up in places for path in Disk().files_in(top / up)}

    def text(path: Path) -> str | None:
        return document.text if (document := Disk().open(path)) else None

    return sorted(name for name in found if is_dependency_file(name) and text(before / name) != text(after / name))


def named_side(path: Path, flag: str, selection: Selection) -> Side:
    """From one file, or from a project's folder. `flag` is what a refusal calls it."""
    return _named(path, flag, (), selection)


def _named(path: Path, flag: str, changed: Sequence[Path], selection: Selection) -> Side:
    if path.is_dir():
        if side := side_in(Disk(), path.resolve(), [path.resolve() / name for name in changed], selection):
            return side
        raise BadInput(f"{flag} {path} holds no dependency file.", "Name the file itself.")
    document = _opened(path, flag)
    directory = home_of(document.path)
    if format_of(document) == "constraints":
        # Constraints install nothing, so they go with the requirements beside them.
        side = lists_in(Disk(), directory, (), selection) or project_in(Disk(), directory) or Side((), directory)
        others = [other for other in side.documents if format_of(other) != "constraints"]
        return replace(side, documents=(*others, document))
    return Side((document,), directory)


def _matters(path: Path, base: Commit) -> bool:
    """Whether a changed file may change an environment. Most edits of pyproject.toml do not."""
    if path.name not in _OWN_FILES:
        return True
    old, new = base.open(path), Disk().open(path)
    if path.name != "pyproject.toml":
        return any(describes_a_build(document) for document in (old, new) if document)
    try:
        return not (old and new) or pyproject.parse(old) != pyproject.parse(new)
    except BadInput:
        return True


def _changed_side(directory: Path, changed: Collection[Path], selection: Selection) -> Side:
    here = side_in(Disk(), directory, changed, selection)
    touched = here if here and is_touched(here, changed) else None
    inside = [path for path in sorted(changed) if path.is_relative_to(directory) and path.is_file()]
    for path in inside if not touched else ():
        if path.name in _UNKNOWN:
            format_of(_opened(path, "--base"))
    read = paths_of(*here.documents) if here else set()
    others = (path for path in inside if (format_by_name(path.name) or is_list(path)) and path not in read)
    homes = [
        home for home in sorted(set(map(home_of, others)) - {directory}) if not here or home.name not in _NOT_PROJECTS
    ]
    if touched and len(homes) != 1:
        return touched
    if len(homes) > 1:
        names = ", ".join(str(home.relative_to(directory)) for home in homes)
        raise BadInput(f"Dependency files changed in several folders: {names}.", "Choose one with --directory.")
    below = side_in(Disk(), homes[0], changed, selection) if homes else None
    if side := (here and below and _joined(here, below)) or touched or below or here:
        return side
    raise BadInput(
        f"{directory} holds no dependency file.",
        "Give the project's folder with --directory, or its files with --file.",
    )


def _joined(here: Side, below: Side) -> Side | None:
    """A lone list, such as tests/requirements.txt, adds to the project's own files."""
    if any(format_of(each) in LOCKS for each in (*here.documents, *below.documents)):
        return None
    if any((below.directory / name).exists() for name in ("pyproject.toml", "setup.py")):
        return None
    return replace(here, documents=(*here.documents, *below.documents), groups=here.groups | below.groups)
