"""Chooses the files of the user's project that a reproducer needs and may hold."""

import ast
import os
import re
import stat
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from repro.runners.project import LARGE_FILE, Project
from repro.runners.seen import Look, Seen
from repro.scenario.model import Scenario

MOST_BYTES = 100 << 20
_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.env(?:\.[^/]*|rc)?|[^/]*\.env|\.netrc|\.npmrc|\.pypirc|\.git-credentials|pip\.conf|id_[a-z0-9]*[sc]a"
    r"|id_ed25519|(?:credentials?|secrets?|tokens?)(?:\.(?:json|ya?ml|toml|txt|ini))?|[^/]*\.(?:pem|key|p12|pfx))$"
    r"|(?:^|/)\.(?:ssh|aws|kube|docker|gnupg)/",
    re.I,
)


@dataclass(frozen=True)
class Needed:
    """Names are relative to the project's root."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    """Those that a trial looked at or into, which may be empty."""
    credentials: tuple[str, ...]
    """Files that were chosen, but are named like credentials."""
    too_large: tuple[str, ...]
    beyond: tuple[str, ...]
    """Of `files`, those that a trial read through a link which leads out of the project."""


def needed_files(project: Project, scenario: Scenario, seen: Sequence[Seen | None], everything: bool) -> Needed:
    """What the trials read. Where that was not all seen, also what they may have read."""
    names = {name for name in project.listing.entries if _is_file(project, name)}
    looks = [look for each in seen if each for look in each.project]
    read = _read(project, seen)
    read |= _listed_data(project, looks, read, names)
    guessed = set() if is_whole(seen) else _named_by(project, scenario, names)
    if everything or (scenario.command and not is_whole(seen)):
        guessed |= names - project.listing.ignored
    beyond = {name for name in read | guessed if not (project.root / name).resolve().is_relative_to(project.root)}
    chosen = read | (guessed - beyond)
    credentials = {name for name in chosen - {project.script} if _is_credential(project, name)}
    too_large = _beyond_the_limit(project, chosen - credentials, read)
    files = chosen - credentials - too_large
    parts = files, _folders(project, looks, everything), credentials, too_large, beyond & files
    return Needed(*(tuple(sorted(part)) for part in parts))


def is_whole(seen: Sequence[Seen | None]) -> bool:
    """Whether all that the trials read was seen. Compiled code and other programs read unwatched."""
    return bool(seen) and all(each and each.is_complete for each in seen)


def _read(project: Project, seen: Sequence[Seen | None]) -> set[str]:
    names = [project.script, *(name for each in seen if each for name in each.project_files)]
    return {name for name in names if name and _is_file(project, name)}


def _folders(project: Project, looks: Iterable[Look], everything: bool) -> set[str]:
    """A file that a trial makes needs its folder, even one that git ignores."""
    names = {name for look in looks for name in (look.name, os.path.dirname(look.name)) if "__pycache__" not in name}
    if everything:
        listing = project.listing
        names |= {name for name in listing.having(stat.S_IFDIR) if os.path.dirname(name) not in listing.ignored}
    return {name for name in names if name and _is_inside(name) and os.path.isdir(project.root / name)}


def _is_inside(name: str) -> bool:
    return not os.path.isabs(name) and ".." not in PurePath(name).parts


def _is_file(project: Project, name: str) -> bool:
    return _is_inside(name) and os.path.isfile(project.root / name)


def _is_credential(project: Project, name: str) -> bool:
    target = os.path.relpath((project.root / name).resolve(), project.root)
    return any(_CREDENTIALS.search(path) for path in (name, target))


def _listed_data(project: Project, looks: Iterable[Look], read: set[str], names: set[str]) -> set[str]:
    """A script may count a folder's files and open none. Folders of code are listed by imports and test runners."""
    of_code = {str(folder) for name in read if name.endswith(".py") for folder in PurePath(name).parents}
    used = {os.path.dirname(name) for name in read}
    listed = {look.name for look in looks if look.how == "listed"} - of_code - {"", ".", str(project.workdir)}
    visible = names - project.listing.ignored
    return {name for name in names if os.path.dirname(name) in (listed if name in visible else listed & used)}


def _beyond_the_limit(project: Project, chosen: set[str], read: set[str]) -> set[str]:
    """What was read comes first, and small files before large ones. A large file is never taken on a guess."""
    sizes = {name: (project.root / name).stat().st_size for name in chosen}
    left_out, room = set(), MOST_BYTES
    for name in sorted(chosen, key=lambda name: (name not in read, sizes[name], name)):
        if sizes[name] > (room if name in read else min(room, LARGE_FILE)):
            left_out.add(name)
        else:
            room -= sizes[name]
    return left_out


def _named_by(project: Project, scenario: Scenario, names: set[str]) -> set[str]:
    """The files that the arguments name, and that the script and its modules import or name."""
    words = [*scenario.args, *(scenario.command or ()), scenario.accelerate or "", *scenario.env.values()]
    chosen = {*_named(words, (str(project.workdir),), names), *filter(None, [project.script])}
    waiting = list(chosen)
    while waiting:
        found = set(_used_by(waiting.pop(), project, scenario, names)) - chosen
        chosen |= found
        waiting += found
    return chosen


def _used_by(name: str, project: Project, scenario: Scenario, names: set[str]) -> Iterator[str]:
    if not name.endswith(".py") or name in project.linked:
        return
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError, OSError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = list(ast.walk(ast.parse((project.root / name).read_bytes())))
        here, workdir = os.path.dirname(name), str(project.workdir)
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        yield from _named(texts, (workdir, here), names)
        paths = [".", *scenario.env.get("PYTHONPATH", "").split(":")]
        roots = [here, ".", os.path.dirname(project.script or ""), *(os.path.join(workdir, path) for path in paths)]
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
