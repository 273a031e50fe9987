"""Tells the kinds of dependency file apart, and reads a side's files into one state."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet

from repro.envs.lock import Target
from repro.envs.lockfiles import pipfile, poetry, pylock, pyproject, requirements, uv
from repro.envs.lockfiles.document import Document, Place
from repro.envs.lockfiles.poetry_versions import alternatives
from repro.envs.lockfiles.state import Reading, Selection, State

Format = Literal["uv", "poetry", "pylock", "pipenv", "pyproject", "requirements", "constraints"]

_NAMES: dict[str, Format] = {
    r"uv\.lock": "uv",
    r"poetry\.lock": "poetry",
    r"pylock(\.[^.]+)?\.toml": "pylock",
    r"Pipfile\.lock": "pipenv",
    r"pyproject\.toml": "pyproject",
}
_READ = (
    "repro reads requirements and constraints files, uv.lock, poetry.lock, pylock.toml, Pipfile.lock and pyproject.toml"
)
_EXPORTS = {
    "pdm.lock": "pdm export -f pylock",
    "Pipfile": "pipenv lock",
    "setup.py": "uv pip compile setup.py",
    "setup.cfg": "uv pip compile setup.cfg",
}
_TOML = re.compile(r'^(?:\[\[?[\w."-]+\]\]?[ \t]*$|[\w-]+ = ["\d\[{])', re.M)


@dataclass(frozen=True)
class Side:
    """The dependency files of one side of a bump."""

    documents: tuple[Document, ...]
    directory: Path
    """Where the project's installer would be run."""
    groups: frozenset[str] = frozenset()
    """The groups that requirements files stand for by their names, taken or not."""


def format_by_name(name: str) -> Format | None:
    return next((kind for pattern, kind in _NAMES.items() if re.fullmatch(pattern, name)), None)


def format_of(document: Document) -> Format:
    """By its name, or by its content, since saved copies have names like `uv.lock.old`."""
    name, text = document.path.name, document.text
    if known := format_by_name(name):
        return known
    if name not in _EXPORTS and not name.endswith((".yml", ".yaml")):
        if text.lstrip().startswith("{"):
            if "_meta" in document.json:
                return "pipenv"
        elif name.endswith((".txt", ".in")) or not _TOML.search(text):
            return "constraints" if "constraint" in name.lower() else "requirements"
        elif known := _toml_format(document):
            return known
    if name == "Pipfile":
        raise document.line(1).malformed(
            "a Pipfile is read through its lock", "Update Pipfile.lock with `pipenv lock`."
        )
    export = f" `{_EXPORTS[name]}` writes one." if name in _EXPORTS else ""
    raise document.line(1).malformed("this kind of dependency file is unknown", f"{_READ}.{export}")


def _toml_format(document: Document) -> Format | None:
    keys = document.toml
    if "lock-version" in keys:
        return "pylock"
    if isinstance(keys.get("metadata"), dict) and "content-hash" in keys["metadata"]:
        return "poetry"
    if "version" in keys and "requires-python" in keys:
        return "uv"
    return "pyproject" if keys.keys() & {"project", "tool", "dependency-groups"} else None


def read_side(side: Side, target: Target, selection: Selection) -> State:
    reading = Reading(target, selection, groups=set(side.groups))
    readers = {"uv": uv, "poetry": poetry, "pylock": pylock, "pipenv": pipfile, "pyproject": pyproject}
    for document in side.documents:
        kind = format_of(document)
        if kind in readers:
            readers[kind].read(document, reading)
        else:
            requirements.read(document, reading, side.directory, constraints=kind == "constraints")
    return reading.state()


def pythons_allowed(side: Side) -> list[tuple[Sequence[SpecifierSet], Place]]:
    """Each limit that the files set on Python, as alternatives."""
    limits = []
    for document in side.documents:
        kind = format_of(document)
        if kind in ("uv", "pylock"):
            limits.append((document.toml.get("requires-python"), document.at("requires-python")))
        elif kind == "poetry" and isinstance(metadata := document.toml.get("metadata"), dict):
            limits.append((metadata.get("python-versions"), document.at("metadata", "python-versions")))
        elif kind == "pyproject":
            project = pyproject.parse(document)
            limits.append((project.project.requires_python, document.at("requires-python")))
            for entry in project.tool.poetry.dependencies.get("python", []):
                limits.append((entry.version, document.at("dependencies", "python")))
    return [(alternatives(str(text), place), place) for text, place in limits if text]


def python_named(side: Side) -> str | None:
    """The minor version that the files were made for, or that the project's `.python-version` gives."""
    texts: list[str] = []
    for document in side.documents:
        if format_of(document) == "pipenv":
            texts += pipfile.meta(document).requires.values()
        header = "\n".join(line for line in document.text[:2000].split("\n") if line.startswith("#"))
        texts += re.findall(r"(?:pip-compile with [Pp]ython |--python-version[ =])(\S+)", header)
    if side.documents and (file := side.documents[0].tree.open(side.directory / ".python-version")):
        texts.append(file.text[:200])
    return next((match[0] for text in texts if (match := re.search(r"(?<![\d.])3\.\d{1,2}", text))), None)
