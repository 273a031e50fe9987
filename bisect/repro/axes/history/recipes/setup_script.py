"""Learns the arguments that a setup.py gives to setup(), and remembers them for as long as what it read is the same."""

import json
import posixpath
import threading
from collections.abc import Container
from pathlib import Path
from typing import Any

import repro.payload
from repro.axes.history.recipes.project import Project, Table
from repro.axes.history.recipes.recipe import NeedsBuild
from repro.axes.history.tree import Tree
from repro.envs import cache
from repro.envs.builds import Script, running_script
from repro.envs.lock import Target

_LONGEST_SECONDS = 60
_MOST_REMEMBERED = 40
_STAND_IN = Path(repro.payload.__file__).with_name("setup_call.py")


def setup_arguments(project: Project, target: Target) -> Table:
    kept = cache.area("setups") / cache.digest(project.tree.files["setup.py"].blob, target, repro.__version__)
    remembered = cache.read_note(kept) or []
    call = next((call for call in remembered if _still_holds(project.tree, call["asked"])), None)
    if call is None:
        call = _run(project.tree, target)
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


def _run(tree: Tree, target: Target) -> dict[str, Any]:
    asked: dict[str, tuple[list[Any], str]] = {}
    with running_script(target, _STAND_IN) as script:
        deadline = threading.Timer(_LONGEST_SECONDS, script.kill)
        deadline.start()
        try:
            for line in script.lines():
                question = json.loads(line)
                if question[0] in ("done", "build"):
                    return {question[0]: question[1], "asked": list(asked.values())}
                answer = _answer(tree, question)
                if answer and json.dumps(question) not in asked:
                    _provide(tree, script, question, asked)
                asked[json.dumps(question)] = question, cache.digest(answer)
                script.send(json.dumps(answer).encode() + b"\n")
        finally:
            deadline.cancel()
    raise NeedsBuild("setup.py did not finish")


def _provide(tree: Tree, script: Script, question: list[Any], asked: Container[str]) -> None:
    """Writes a file, or a folder's names. A listed file stays empty until it is looked at."""
    kind, path = question[:2]
    if kind == "look" and path in tree.files:
        script.put(path, tree.content(path) or b"")
    elif kind != "packages":
        script.put(path, None)
    for name in tree.children(path) if kind == "list" else ():
        inside = posixpath.join(path, name)
        if name.endswith("/"):
            script.put(inside, None)
        elif json.dumps(["look", inside]) not in asked:
            script.put(inside, b"")
