"""Learns the arguments that a setup.py gives to setup(), and remembers them for as long as what it read is the same."""

import json
import os
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import repro.payload
from repro.axes.history.recipes.project import Project, Table
from repro.axes.history.recipes.recipe import NeedsBuild
from repro.axes.history.tree import Tree
from repro.envs import cache
from repro.envs.interpreters import Interpreter
from repro.git.calls import without_repository

_LONGEST_SECONDS = 60
_MOST_REMEMBERED = 40
_STAND_IN = Path(repro.payload.__file__).with_name("setup_call.py")


def setup_arguments(project: Project, python: Interpreter) -> Table:
    kept = cache.area("setups") / cache.digest(project.tree.files["setup.py"].blob, python.target, repro.__version__)
    remembered = cache.read_note(kept) or []
    call = next((call for call in remembered if _still_holds(project.tree, call["asked"])), None)
    if call is None:
        call = _run(project.tree, python)
        cache.write_note(kept, [call, *remembered][:_MOST_REMEMBERED])
    project.consulted.update(question[1] for question, _ in call["asked"] if question[0] == "look")
    if "build" in call:
        raise NeedsBuild(call["build"])
    return dict(call["done"])


def packages_in(tree: Tree, where: str, namespaces: bool) -> list[str]:
    """What setuptools' finders see in a folder, before `include` and `exclude`."""
    start = len(where) + 1 if where else 0
    folders = {path[start:].rpartition("/")[0] for path in tree.under(where)}
    for folder in list(folders):
        while (folder := folder.rpartition("/")[0]) not in folders:
            folders.add(folder)
    found = {"": ""}
    for folder in sorted(folders):
        marked = namespaces or f"{where}/{folder}/__init__.py".lstrip("/") in tree.files
        if folder and marked and "." not in folder and folder.rpartition("/")[0] in found:
            found[folder] = folder.replace("/", ".")
    return [name for name in found.values() if name and name != "ez_setup" and not name.endswith("__pycache__")]


def _still_holds(tree: Tree, asked: list[Any]) -> bool:
    return all(cache.digest(_answer(tree, question)) == answer for question, answer in asked)


def _answer(tree: Tree, question: list[Any]) -> object:
    kind, path = question[:2]
    if kind == "packages":
        return [] if path is None else packages_in(tree, path, question[2])
    if kind == "list":
        return tree.children(path)
    if kind == "modules":
        return [name.rstrip("/").removesuffix(".py") for name in tree.children(path) if name.endswith(("/", ".py"))]
    if path.lower().startswith("readme"):
        return path in tree.files  # It changes often, and only becomes the long description, which a layer leaves out.
    return tree.files[path].blob if path in tree.files else bool(tree.under(path))


def _run(tree: Tree, python: Interpreter) -> dict[str, Any]:
    asked: dict[str, tuple[list[Any], str]] = {}
    command = [str(python.path), "-I", "-S", "-B", str(_STAND_IN)]
    variables = without_repository(os.environ) | {"LC_ALL": "C.UTF-8"}
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with (
        cache.disk_errors(),
        tempfile.TemporaryDirectory(prefix="repro-setup-") as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nothing, cwd=folder, env=variables) as process,
    ):
        assert process.stdin and process.stdout
        deadline = threading.Timer(_LONGEST_SECONDS, process.kill)
        deadline.start()
        try:
            for line in process.stdout:
                question = json.loads(line)
                if question[0] in ("done", "build"):
                    return {question[0]: question[1], "asked": list(asked.values())}
                answer = _answer(tree, question)
                if answer and json.dumps(question) not in asked:
                    _provide(tree, Path(folder), question)
                asked[json.dumps(question)] = question, cache.digest(answer)
                with suppress(BrokenPipeError):
                    os.write(process.stdin.fileno(), json.dumps(answer).encode() + b"\n")
        finally:
            deadline.cancel()
            process.kill()
    raise NeedsBuild("setup.py did not finish")


def _provide(tree: Tree, folder: Path, question: list[Any]) -> None:
    """Writes a file, or a folder's names. A listed file stays empty until it is looked at."""
    kind, path = question[:2]
    if kind == "look" and path in tree.files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(tree.content(path) or b"")
    elif kind != "packages":
        (folder / path).mkdir(parents=True, exist_ok=True)
    for name in tree.children(path) if kind == "list" else ():
        if name.endswith("/"):
            (folder / path / name).mkdir(exist_ok=True)
        else:
            (folder / path / name).touch()
