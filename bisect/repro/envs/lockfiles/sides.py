"""Chooses the dependency files that make up the two sides of a bump."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.envs.lockfiles import pyproject
from repro.envs.lockfiles.base import Checkout, Commit
from repro.envs.lockfiles.document import Disk, Document, Tree
from repro.envs.lockfiles.formats import Side, format_by_name, format_of
from repro.envs.lockfiles.requirements import included_by
from repro.envs.lockfiles.state import FOR_TESTS, Selection, normalised
from repro.errors import BadInput

_LOCK_ORDER = ("uv", "poetry", "pylock", "pipenv")
_LISTS = re.compile(r"(?:requirements?|constraints?)", re.I)
_FOLDERS = ("requirements", "reqs")
_MAIN = frozenset({"", "base", "main", "common", "prod", "production", "default", "lock"})
_NOT_PROJECTS = ("doc", "docs")
_UNREAD = ("pdm.lock", "conda-lock.yml", "pixi.lock", "environment.yml", "environment.yaml", "Pipfile")


@dataclass(frozen=True)
class Sides:
    before: Side
    after: Side
    base: str | None = None
    """The commit that `before` is read from."""
    unread: tuple[str, ...] = ()
    """Dependency files that changed too, and are no part of either side."""


def named_sides(before: Path, after: Path, selection: Selection) -> Sides:
    """From two files, or from two folders that hold a project each."""
    return Sides(_named(before, "--before", selection), _named(after, "--after", selection))


def sides_since(ref: str, directory: Path, selection: Selection, files: Sequence[Path] = ()) -> Sides:
    """From the working tree and the commit at which it left `ref`. Without `files`, those that changed decide."""
    directory = directory.resolve()
    checkout = Checkout.around(directory)
    base = checkout.base(ref)
    if files:
        documents = tuple(_opened(directory / path, "--file") for path in files)
        after = Side(documents, directory)
        changed: Collection[Path] = ()
    else:
        changed = [path for path in checkout.changed_since(base.hash) if _matters(path, base)]
        after = _changed_side(directory, changed, selection)
    old = tuple(document for new in after.documents if (document := base.open(new.path)))
    before = Side(old, after.directory) if old else _side_in(base, after.directory, changed, selection)
    if before is None:
        raise BadInput(
            f"{after.documents[0].name} is new: {ref} has no dependency file in its place.",
            "Check --base, or name the old state with --before and --after.",
        )
    _refuse_stale_lock(after, changed, base)
    read = {path for document in after.documents for path in _paths_of(document)}
    # These are the sources of the compiled files.
    others = (
        path for path in _changed_files(directory, changed) if path.suffix != ".in" and path.name != "pyproject.toml"
    )
    return Sides(
        before, after, base.hash, tuple(str(path.relative_to(directory)) for path in others if path not in read)
    )


def _refuse_stale_lock(side: Side, changed: Collection[Path], base: Commit) -> None:
    lock, source = side.documents[0], side.directory / "pyproject.toml"
    if format_of(lock) not in ("uv", "poetry") or lock.path in changed or source not in changed:
        return
    old, new = (document and pyproject.parse(document) for document in (base.open(source), Disk().open(source)))
    if old and new and old.model_dump(exclude={"build_system"}) != new.model_dump(exclude={"build_system"}):
        raise BadInput(
            f"The dependencies in pyproject.toml changed, and {lock.name} did not.",
            f"Run `{format_of(lock)} lock`, or test the ranges with --file pyproject.toml.",
        )


def _opened(path: Path, flag: str) -> Document:
    document = Disk().open(Path(os.path.abspath(path)))
    if document is None:
        raise BadInput(f"{flag} {path}: there is no such file.", "Check the path.")
    return document


def _named(path: Path, flag: str, selection: Selection) -> Side:
    if path.is_dir():
        if side := _side_in(Disk(), path.resolve(), (), selection):
            return side
        raise BadInput(f"{flag} {path} holds no dependency file.", "Name the file itself.")
    document = _opened(path, flag)
    directory = _home_of(document.path)
    if format_of(document) == "constraints":
        # Constraints install nothing, so they go with the requirements beside them.
        side = _lists_in(Disk(), directory, (), selection) or _project_in(Disk(), directory)
        others = [other for other in side.documents if format_of(other) != "constraints"] if side else []
        return Side((*others, document), directory, side.groups if side else frozenset())
    return Side((document,), directory)


def _home_of(path: Path) -> Path:
    return path.parent.parent if path.parent.name in _FOLDERS else path.parent


def _is_list(path: Path) -> bool:
    named = bool(_LISTS.search(path.stem)) or path.parent.name in _FOLDERS
    return named and path.suffix in (".txt", ".in", ".lock", ".pip")


def _matters(path: Path, base: Commit) -> bool:
    """Whether a changed file may change an environment. Most edits of pyproject.toml do not."""
    if path.name != "pyproject.toml":
        return True
    old, new = base.open(path), Disk().open(path)
    if not (old and new):
        return True
    try:
        return pyproject.parse(old) != pyproject.parse(new)
    except BadInput:
        return True


def _changed_side(directory: Path, changed: Collection[Path], selection: Selection) -> Side:
    here = _side_in(Disk(), directory, changed, selection)
    is_touched = here is not None and any(_touches(document, changed) for document in here.documents)
    for path in sorted(changed) if not is_touched else ():
        if path.name in _UNREAD and path.is_relative_to(directory) and path.is_file():
            format_of(_opened(path, "--base"))
    read = {path for document in (here.documents if here else ()) for path in _paths_of(document)}
    homes = sorted({_home_of(path) for path in _changed_files(directory, changed) if path not in read} - {directory})
    homes = [home for home in homes if not here or home.name not in _NOT_PROJECTS]
    if here and is_touched and len(homes) != 1:
        return here
    if len(homes) > 1:
        names = ", ".join(str(home.relative_to(directory)) for home in homes)
        raise BadInput(f"Dependency files changed in several folders: {names}.", "Choose one with --directory.")
    if homes and (below := _side_in(Disk(), homes[0], changed, selection)):
        # A lone list, such as tests/requirements.txt, adds to the project's own files.
        kinds = {format_of(document) for document in (*below.documents, *(here.documents if here else ()))}
        if (
            here
            and kinds <= {"requirements", "constraints", "pyproject"}
            and not (homes[0] / "pyproject.toml").exists()
        ):
            return Side((*here.documents, *below.documents), directory, here.groups | below.groups)
        return here if here and is_touched else below
    if here:
        return here
    raise BadInput(
        f"{directory} holds no dependency file.",
        "Give the project's folder with --directory, or its files with --file.",
    )


def _changed_files(directory: Path, changed: Collection[Path]) -> list[Path]:
    inside = (path for path in sorted(changed) if path.is_relative_to(directory) and path.is_file())
    return [path for path in inside if format_by_name(path.name) or _is_list(path)]


def _paths_of(document: Document) -> set[Path]:
    included = included_by(document) if format_of(document) in ("requirements", "constraints") else ()
    return {form for path in (document.path, *included) for form in (path, path.resolve())}


def _touches(document: Document, changed: Collection[Path]) -> bool:
    return not _paths_of(document).isdisjoint(changed)


def _side_in(tree: Tree, directory: Path, changed: Collection[Path], selection: Selection) -> Side | None:
    """The first that changed of a lock file, the requirements files and pyproject.toml; or else the first there is."""
    locks = [path for kind in _LOCK_ORDER for path in tree.files_in(directory) if format_by_name(path.name) == kind]
    sides = [Side((document,), directory) for path in locks if (document := tree.open(path))]
    others = [side for side in (_lists_in(tree, directory, changed, selection), _project_in(tree, directory)) if side]
    # A lock says what the project runs with. Its pyproject.toml, resolved as of today, would say something else.
    sides += [side for side in others if not sides or format_of(side.documents[0]) != "pyproject"]
    touched = [side for side in sides if any(_touches(document, changed) for document in side.documents)]
    return next(iter(touched or sides), None)


def _project_in(tree: Tree, directory: Path) -> Side | None:
    document = tree.open(directory / "pyproject.toml")
    if document is None:
        return None
    project = pyproject.parse(document)
    return Side((document,), directory) if project.name or project.groups or project.build_system else None


def _group_of(path: Path) -> str:
    """`dev` for requirements-dev.txt, dev-requirements.txt and requirements/dev.txt."""
    return re.sub(r"[-_.]+", "-", _LISTS.sub("", path.stem)).strip("-").lower()


def _lists_in(tree: Tree, directory: Path, changed: Collection[Path], selection: Selection) -> Side | None:
    """The main requirements file, those for tests or of the named groups, and the constraints on them."""
    paths = [path for folder in (".", *_FOLDERS) for path in tree.files_in(directory / folder) if _is_list(path)]
    # A `.in` file is the source of the compiled file beside it.
    paths = [path for path in paths if path.suffix != ".in" or path.with_suffix(".txt") not in paths]
    documents = [document for path in paths if (document := tree.open(path))]
    groups = frozenset(_group_of(path) for path in paths) - _MAIN
    named = groups if "all" in selection.groups else normalised(selection.groups)
    wanted = _MAIN | (named or FOR_TESTS)
    taken = [each for each in documents if _group_of(each.path) in wanted or (not named and each.path in changed)]
    included = {path for document in taken for path in included_by(document)}
    # A file that is here only because it changed may be included as constraints, which install nothing.
    taken = [each for each in taken if each.path not in included or _group_of(each.path) in wanted] or taken
    if not taken:
        return None
    has_main = any(_group_of(each.path) in _MAIN and format_of(each) == "requirements" for each in documents)
    project = None if has_main else _project_in(tree, directory)
    return Side((*(project.documents if project else ()), *taken), directory, groups)
