"""Chooses the files of the user's project that a reproducer needs and may hold."""

import ast
import os
import re
import subprocess
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from repro.runners.project import Project
from repro.scenario.model import Scenario

_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.env(?:\.[^/]*|rc)?|[^/]*\.env|\.netrc|\.npmrc|\.pypirc|\.git-credentials|pip\.conf|id_[a-z0-9]*[sc]a"
    r"|id_ed25519|(?:credentials?|secrets?|tokens?)(?:\.(?:json|ya?ml|toml|txt|ini))?|[^/]*\.(?:pem|key|p12|pfx))$"
    r"|(?:^|/)\.(?:ssh|aws|kube|docker|gnupg)/",
    re.I,
)


@dataclass(frozen=True)
class Needed:
    files: tuple[str, ...]
    """Relative to the project's root."""
    withheld: tuple[str, ...]
    """Files that are named like credentials, are too large, or lie outside the project."""


def needed_files(project: Project, scenario: Scenario, script: str | None, everything: bool) -> Needed:
    """A command may read anything, so it gets all that git does not ignore. A script gets what it is seen to use."""
    names = {name for name in (*project.copied, *project.linked) if (project.root / name).is_file()}
    words = [*scenario.args, *(scenario.command or ()), scenario.accelerate or "", *scenario.env.values()]
    chosen = set(_named(words, (str(project.workdir),), names))
    chosen |= {os.path.normpath(project.workdir / script)} if script else set()
    if everything or scenario.command:
        chosen |= names - _ignored(project)
    else:
        waiting = list(chosen)
        while waiting:
            found = set(_used_by(waiting.pop(), project, scenario, script, names)) - chosen
            chosen |= found
            waiting += found
    own = os.path.normpath(project.workdir / script) if script else ""
    withheld = {
        name
        for name in chosen - {own}
        if _CREDENTIALS.search(name)
        or name in project.linked
        or not (project.root / name).resolve().is_relative_to(project.root)
    }
    return Needed(tuple(sorted(chosen - withheld)), tuple(sorted(withheld)))


def _used_by(name: str, project: Project, scenario: Scenario, script: str | None, names: set[str]) -> Iterator[str]:
    if not name.endswith(".py") or name in project.linked:
        return
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError, OSError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = list(ast.walk(ast.parse((project.root / name).read_bytes())))
        here, workdir = os.path.dirname(name), str(project.workdir)
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        yield from _named(texts, (workdir, here), names)
        paths = [os.path.dirname(script or ""), ".", *scenario.env.get("PYTHONPATH", "").split(":")]
        roots = [here, ".", *(os.path.join(workdir, path) for path in paths)]
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from _modules([alias.name for alias in node.names], roots, names)
            elif isinstance(node, ast.ImportFrom):
                modules = [f"{node.module or ''}.{alias.name}" for alias in node.names]
                yield from _modules(
                    modules, [os.path.join(here, *[".."] * (node.level - 1))] if node.level else roots, names
                )


def _modules(modules: Iterable[str], roots: Iterable[str], names: set[str]) -> Iterator[str]:
    for module in modules:
        parts = [part for part in module.split(".") if part]
        for root in roots:
            for length in range(1, len(parts) + 1):
                stem = os.path.normpath(os.path.join(root, *parts[:length]))
                yield from {f"{stem}.py", f"{stem}/__init__.py"} & names


def _named(texts: Iterable[str], folders: Iterable[str], names: set[str]) -> Iterator[str]:
    """The files that these words name, themselves or by a folder of theirs."""
    words = {word for text in texts if 0 < len(text) < 300 for word in (text, text.rpartition("=")[2])}
    places = {os.path.normpath(os.path.join(folder, word)) for word in words if word.strip("./") for folder in folders}
    places.discard(".")
    return (name for name in names if name in places or not places.isdisjoint(map(str, PurePath(name).parents)))


def _ignored(project: Project) -> set[str]:
    with suppress(OSError, subprocess.TimeoutExpired):
        names = os.fsencode("\0".join((*project.copied, *project.linked)))
        command = ["git", "check-ignore", "-z", "--stdin"]
        done = subprocess.run(command, cwd=project.root, input=names, capture_output=True, timeout=60)
        return set(os.fsdecode(done.stdout).split("\0"))
    return set()
