"""Holds tests from the package's own repository at one revision, while the package moves."""

import posixpath
import shutil
from dataclasses import replace
from pathlib import Path

from repro import progress
from repro.axes.history import refs
from repro.axes.history.mirror import Mirror
from repro.axes.history.tree import EXECUTABLE, LINK, SUBMODULE, Entry, Tree
from repro.chains.commits.repositories import commit_named, mirror_for
from repro.engine.request import Request
from repro.engine.trials import Trials
from repro.envs import cache
from repro.errors import BadInput, nearest_choice
from repro.runners.project import project_of
from repro.scenario.model import Scenario

_TEST_FOLDERS = ("tests", "test", "testing", "unit_tests", "unittests")
_PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
# Tests that live inside the package go here, since at their own path they would hide the package under test.
_ASIDE = "held-tests"


def hold_tests(request: Request, trials: Trials) -> Request:
    """The request with a project that has the held files too."""
    if not request.package:
        raise BadInput("--hold takes files from a package's repository.", "Name the package with --package.")
    mirror = mirror_for(request, trials)
    files: dict[str, Entry] = {}
    roots: dict[str, str] = {}
    for typed in request.held_tests:
        path, _, ref = typed.partition("@")
        commit = commit_named(mirror, ref) if ref else _present(mirror)
        tree, path = Tree.at(mirror, commit), posixpath.normpath(path.partition("::")[0])
        if path not in tree.files and not tree.under(path):
            nearest = nearest_choice(path, tree.under(posixpath.dirname(path))[:2000])
            step = (
                nearest if nearest.startswith("Did") else "Give a path from the repository's top, and @REF if need be."
            )
            raise BadInput(f"{mirror.name} has no {path} at {ref or commit[:10]}.", step)
        root = _root(path)
        is_inside = f"{posixpath.dirname(root)}/__init__.py" in tree.files
        roots[root] = f"{_ASIDE}/{root}" if is_inside else root
        held = [root] if root in tree.files else tree.under(root)
        files |= {roots[root] + name.removeprefix(root): tree.files[name] for name in held}
        files |= {name: tree.files[name] for name in _PYTEST_FILES if name in tree.files}
        progress.note(f"Holding {root} at {commit[:10]}.")
    return replace(request, scenario=_with_files(request.scenario, mirror, files, roots))


def _present(mirror: Mirror) -> str:
    """A clone's working files, since a test of a new bug is often not committed yet."""
    folder = mirror.clone.working_folder if mirror.clone else None
    return refs.snapshot(mirror, folder) if folder else refs.resolve(mirror, "HEAD")


def _root(path: str) -> str:
    """The whole folder of tests around a path, for the fixtures and modules that a test shares with the others."""
    steps = path.split("/")
    depth = next((at + 1 for at, step in enumerate(steps) if step in _TEST_FOLDERS), len(steps))
    return "/".join(steps[:depth])


def _with_files(scenario: Scenario, mirror: Mirror, files: dict[str, Entry], roots: dict[str, str]) -> Scenario:
    project = project_of(scenario)
    files = {path: entry for path, entry in files.items() if entry.mode not in (LINK, SUBMODULE)}

    def fill(draft: Path) -> None:
        project.copy_to(draft)
        top = draft / project.workdir
        for root in roots.values():
            shutil.rmtree(top / root, ignore_errors=True)
        contents = dict(mirror.blobs(entry.blob for entry in files.values()))
        for path, entry in files.items():
            _unlink_along(top, path)
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(contents[entry.blob])
            (top / path).chmod(0o755 if entry.mode == EXECUTABLE else 0o644)

    script = (scenario.folder / scenario.script).resolve() if scenario.script else None
    own = project.digest or (project.sources, project.listed_at)
    folder = cache.build_once(cache.area("held") / cache.digest(own, project.workdir, files), fill)
    changes = {
        "project": str(folder),
        "folder": folder / project.workdir,
        "script": script and str(folder / script.relative_to(project.root)),
        "command": scenario.command and tuple(_moved(word, roots) for word in scenario.command),
    }
    return scenario.model_copy(update=changes)


def _unlink_along(top: Path, path: str) -> None:
    """A link in the copy may lead to the user's own files, which must not be written through it."""
    for step in path.split("/"):
        top = top / step
        if top.is_symlink():
            top.unlink()


def _moved(word: str, roots: dict[str, str]) -> str:
    plain = word.removeprefix("./")
    for root, place in roots.items():
        if place != root and (plain == root or plain.startswith((f"{root}/", f"{root}::"))):
            return place + plain.removeprefix(root)
    return word
