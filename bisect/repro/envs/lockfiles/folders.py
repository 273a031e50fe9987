"""Finds the dependency files that make up one side of a bump in a project's folder."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from repro.envs.channels.files import is_condas
from repro.envs.lock import Target
from repro.envs.lockfiles.document import Document, Tree
from repro.envs.lockfiles.formats import LOCKS, Side, describes_a_build, format_by_name, format_of, read_side
from repro.envs.lockfiles.readers import conda, pyproject
from repro.envs.lockfiles.readers.requirements import with_included
from repro.envs.lockfiles.selection import FOR_DEVELOPMENT, FOR_TESTS, Selection
from repro.envs.lockfiles.state import Contradiction

LIST_FOLDERS = ("requirements", "reqs")
ANY_TARGET = Target("3.11.99", "x86_64-manylinux_2_28")
"""Markers need some target before one is chosen. Few pins depend on which."""

_LISTS = re.compile(r"(?:requirements?|constraints?)", re.I)
_MAIN = frozenset({"", "base", "main", "common", "prod", "production", "default", "lock"})
_TESTS = FOR_TESTS - FOR_DEVELOPMENT


def home_of(path: Path) -> Path:
    return path.parent.parent if path.parent.name in LIST_FOLDERS else path.parent


def is_list(path: Path) -> bool:
    named = bool(_LISTS.search(path.stem)) or path.parent.name in LIST_FOLDERS
    return named and path.suffix in (".txt", ".in", ".lock", ".pip")


def paths_of(*documents: Document) -> set[Path]:
    """Of these files and those that they include."""
    lists = [each for each in documents if format_of(each) in ("requirements", "constraints")]
    lists += [conda.pip_part(each) for each in documents if format_of(each) == "conda"]
    every = (*documents, *(included for each in lists for included in with_included(each)))
    return {form for document in every for form in (document.path, document.path.resolve())}


def is_touched(side: Side, changed: Collection[Path]) -> bool:
    return not paths_of(*side.documents).isdisjoint(changed)


def side_in(tree: Tree, directory: Path, changed: Collection[Path], selection: Selection) -> Side | None:
    """The first that changed of a lock file, the requirements files and the project's own; or else the first."""
    locks = [path for kind in LOCKS for path in tree.files_in(directory) if format_by_name(path.name) == kind]
    sides = [Side((document,), directory) for path in locks if (document := tree.open(path))]
    others = [side for side in (lists_in(tree, directory, changed, selection), project_in(tree, directory)) if side]
    # A lock says what the project runs with. Its pyproject.toml, resolved as of today, would say something else.
    sides += [side for side in others if not sides or format_of(side.documents[0]) not in ("pyproject", "setup")]
    of_conda = _conda_in(tree, directory)
    if of_conda and (
        of_conda.documents[0].path in changed or not sides or of_conda.documents[0].path.name == "pixi.lock"
    ):
        is_first = of_conda.documents[0].path in changed
        sides.insert(0 if is_first else len(locks), of_conda)
    return next((side for side in sides if is_touched(side, changed)), next(iter(sides), None))


def _conda_in(tree: Tree, directory: Path) -> Side | None:
    """A lock comes before the file that it was made from."""
    paths = [path for path in tree.files_in(directory) if format_by_name(path.name) == "conda"]
    document = tree.open(min(paths, key=lambda path: "lock" not in path.name)) if paths else None
    return (
        Side((document,), directory)
        if document and ("lock" in document.path.name or is_condas(document.text))
        else None
    )


def project_in(tree: Tree, directory: Path) -> Side | None:
    """pyproject.toml, with setup.py and setup.cfg where they may hold the requirements."""
    document = tree.open(directory / "pyproject.toml")
    project = pyproject.parse(document) if document else pyproject.Pyproject()
    documents = [document] if document and (project.name or project.groups or project.build_system) else []
    scripts = [each for name in ("setup.py", "setup.cfg") if (each := tree.open(directory / name))]
    if not project.declares_requirements and any(map(describes_a_build, scripts)):
        documents += scripts
    return Side(tuple(documents), directory) if documents else None


def lists_in(tree: Tree, directory: Path, changed: Collection[Path], selection: Selection) -> Side | None:
    """The main requirements file, those for tests or of the named groups, and the constraints on them."""
    paths = [path for folder in (".", *LIST_FOLDERS) for path in tree.files_in(directory / folder) if is_list(path)]
    paths += [
        path
        for folder in sorted(_TESTS)
        for path in tree.files_in(directory / folder)
        if path.name == "requirements.txt"
    ]
    # A `.in` file is the source of the compiled file beside it.
    paths = [path for path in paths if path.suffix != ".in" or path.with_suffix(".txt") not in paths]
    documents = [document for path in paths if (document := tree.open(path))]
    groups = frozenset(_group_of(path) for path in paths) - _MAIN
    wanted = _MAIN | selection.of_groups(groups)
    taken = [
        each for each in documents if _group_of(each.path) in wanted or (not selection.groups and each.path in changed)
    ]
    if not selection.groups and not any(_has_pytest(each) for each in taken):
        taken += [each for each in documents if _has_pytest(each)][:1]
    included = {other.path for document in taken for other in with_included(document)[1:]}
    # A file that is here only because it changed may be included as constraints, which install nothing.
    taken = [each for each in taken if each.path not in included or _group_of(each.path) in wanted] or taken
    if not taken:
        return None
    project = project_in(tree, directory)
    if any(_group_of(each.path) in _MAIN and format_of(each) == "requirements" for each in documents):
        return Side(tuple(taken), directory, groups, with_project=project is not None and _is_package(project))
    return Side((*(project.documents if project else ()), *taken), directory, groups)


def alternatives_in(sides: Sequence[Side], changed: Collection[Path], selection: Selection) -> set[Path]:
    """Lists that nobody named and that contradict those for the tests, as separately compiled files may."""
    lists = [each.path for each in sides[0].documents if format_of(each) == "requirements"]
    needed = {*_MAIN, *selection.groups, *selection.more_groups}
    needed |= _TESTS if _TESTS.intersection(map(_group_of, lists)) else FOR_DEVELOPMENT
    waiting = sorted((path for path in lists if _group_of(path) not in needed), key=lambda path: path not in changed)
    left_out = set(waiting) if "all" not in selection.groups and len(lists) > 1 else set()
    for path in waiting:
        try:
            for side in sides:
                read_side(side.without(left_out - {path}), ANY_TARGET, selection)
        except Contradiction:
            continue
        left_out.discard(path)
    return left_out


def _has_pytest(document: Document) -> bool:
    return any(re.search(r"^pytest", each.text, re.M | re.I) for each in with_included(document))


def _is_package(project: Side) -> bool:
    return any(format_of(each) == "setup" or pyproject.parse(each).is_package for each in project.documents)


def _group_of(path: Path) -> str:
    """`dev` for requirements-dev.txt, dev-requirements.txt and requirements/dev.txt."""
    name = re.sub(r"[-_.]+", "-", _LISTS.sub("", path.stem)).strip("-").lower()
    return name or (path.parent.name if path.parent.name in _TESTS else "")
