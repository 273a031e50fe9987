"""Tells the kinds of dependency file apart, and reads a side's files into one state."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from packaging.specifiers import SpecifierSet

from repro.envs import scope
from repro.envs.channels.files import is_condas
from repro.envs.listings.listing import Listing
from repro.envs.listings.texts import python_logged_with
from repro.envs.lock import Target
from repro.envs.lockfiles.document import Document, Place
from repro.envs.lockfiles.readers import conda, pdm, pipfile, poetry, pylock, pyproject, requirements, uv
from repro.envs.lockfiles.readers.poetry_versions import alternatives
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.state import Local, Reading, State

Format = Literal[
    "uv", "poetry", "pdm", "pylock", "pipenv", "pyproject", "setup", "requirements", "constraints", "conda"
]
LOCKS: tuple[Format, ...] = ("uv", "poetry", "pdm", "pylock", "pipenv")

_NAMES: dict[str, Format] = {
    r"uv\.lock": "uv",
    r"poetry\.lock": "poetry",
    r"pdm\.lock": "pdm",
    r"setup\.(py|cfg)": "setup",
    r"pylock(\.[^.]+)?\.toml": "pylock",
    r"Pipfile\.lock": "pipenv",
    r"pyproject\.toml": "pyproject",
    r"pixi\.lock|conda-lock\.ya?ml|environment\.ya?ml": "conda",
}
_READ = (
    "repro reads requirements and constraints files, uv.lock, poetry.lock, pdm.lock, pylock.toml, Pipfile.lock, "
    "pyproject.toml, setup.py, setup.cfg, environment.yml, conda-lock.yml and pixi.lock."
)
_SETUP = re.compile(r"^\s*(?:from|import) +(?:setuptools|distutils)\b|^\[options[\].]", re.M)
_TOML = re.compile(r'^(?:\[\[?[\w."-]+\]\]?[ \t]*$|[\w-]+ = ["\d\[{])', re.M)


@dataclass(frozen=True)
class Side:
    """The dependency files of one side of a bump."""

    documents: tuple[Document, ...]
    directory: Path
    """Where the project's installer would be run."""
    groups: frozenset[str] = frozenset()
    """The groups that requirements files stand for by their names, taken or not."""
    with_project: bool = False
    """Whether the project is installed beside these files, which do not describe it."""
    listing: Listing | None = None
    """An environment that stands in place of files."""
    as_of: datetime | None = None
    """The date at which ranges are resolved. None means today."""
    python: str | None = None
    """Stands in where nothing says which one it had."""

    def without(self, paths: Collection[Path]) -> "Side":
        return replace(self, documents=tuple(each for each in self.documents if each.path not in paths))


def format_by_name(name: str) -> Format | None:
    return next((kind for pattern, kind in _NAMES.items() if re.fullmatch(pattern, name)), None)


def format_of(document: Document) -> Format:
    """By its name, or by its content, since saved copies have names like `uv.lock.old`."""
    name = document.path.name
    known = format_by_name(name)
    if known and (known != "conda" or is_condas(document.text)):
        return known
    if name == "Pipfile":
        raise document.line(1).malformed(
            "a Pipfile is read through its lock", "Update Pipfile.lock with `pipenv lock`."
        )
    if name.endswith((".yml", ".yaml")) and is_condas(document.text):
        return "conda"
    if not name.endswith((".yml", ".yaml", "pixi.lock")) and (known := _format_by_content(document)):
        return known
    raise document.line(1).malformed("this kind of dependency file is unknown", _READ)


def usual_name(document: Document) -> str | None:
    """The name under which a build reads this file, if it reads such files."""
    kind = format_of(document)
    if kind == "setup":
        return "setup.cfg" if ".cfg" in document.path.name or "\n[options" in document.text else "setup.py"
    return "pyproject.toml" if kind == "pyproject" else None


def describes_a_build(document: Document) -> bool:
    """A module may be called setup.py too, and a setup.cfg may hold only a linter's settings."""
    return _SETUP.search(document.text) is not None


def _format_by_content(document: Document) -> Format | None:
    name, text = document.path.name, document.text
    if not _TOML.search(text) and is_condas(text):
        return "conda"
    if text.lstrip().startswith("{"):
        return "pipenv" if "_meta" in document.json else None
    if describes_a_build(document):
        return "setup"
    if name.endswith((".txt", ".in")) or not _TOML.search(text):
        return "constraints" if "constraint" in name.lower() else "requirements"
    return _toml_format(document)


def _toml_format(document: Document) -> Format | None:
    keys = document.toml
    if "lock-version" in keys:
        return "pylock"
    if isinstance(keys.get("metadata"), dict) and "content-hash" in keys["metadata"]:
        return "poetry"
    if isinstance(keys.get("metadata"), dict) and "lock_version" in keys["metadata"]:
        return "pdm"
    if "version" in keys and "requires-python" in keys:
        return "uv"
    return "pyproject" if keys.keys() & {"project", "tool", "dependency-groups"} else None


def read_side(side: Side, target: Target, selection: Selection) -> State:
    # The side is kept with its state, so that no other can get its id.
    return scope.once(("side", id(side), target, selection), lambda: (side, _read_side(side, target, selection)))[1]


def _read_side(side: Side, target: Target, selection: Selection) -> State:
    if side.listing:
        return State(side.listing.pins, conda=side.listing.conda, as_of=side.as_of)
    reading = Reading(target, selection, groups=set(side.groups))
    readers = {"uv": uv, "poetry": poetry, "pdm": pdm, "pylock": pylock, "pipenv": pipfile, "pyproject": pyproject}
    for document in side.documents:
        kind = format_of(document)
        if kind in readers:
            readers[kind].read(document, reading)
        elif kind == "conda":
            conda.read(document, reading)
        elif kind == "setup":
            reading.local(".", None, declared=False)
        else:
            requirements.read(document, reading, side.directory, constraints=kind == "constraints")
    if side.with_project and all(local.path != "." for local in reading.locals):
        reading.locals.append(Local(".", None, declared=False, is_source=True, optional=True))
    return replace(reading.state(), as_of=side.as_of)


def pythons_allowed(side: Side) -> list[tuple[Sequence[SpecifierSet], Place]]:
    """Each limit that the files set on Python, as alternatives."""
    limits = []
    for document in side.documents:
        kind = format_of(document)
        if kind in ("uv", "pylock"):
            limits.append((document.toml.get("requires-python"), document.at("requires-python")))
        elif kind == "poetry" and isinstance(metadata := document.toml.get("metadata"), dict):
            limits.append((metadata.get("python-versions"), document.at("metadata", "python-versions")))
        elif (
            source := document if kind == "pyproject" else document.beside("pyproject.toml") if kind == "pdm" else None
        ):
            project = pyproject.parse(source)
            limits.append((project.project.requires_python, source.at("requires-python")))
            for entry in project.tool.poetry.dependencies.get("python", []):
                limits.append((entry.version, source.at("dependencies", "python")))
    return [(alternatives(str(text), place), place) for text, place in limits if text]


def python_named(side: Side, exact: bool = False) -> str | None:
    """The minor version that the files were made for, or that `.python-version` gives. `exact` keeps a patch."""
    texts = [side.listing.python or ""] if side.listing else []
    for document in side.documents:
        if format_of(document) == "conda":
            texts.append(conda.python_in(document) or "")
        texts.append(python_logged_with(document) or "")
        if format_of(document) == "pipenv":
            texts += pipfile.meta(document).requires.values()
        header = "\n".join(line for line in document.text[:2000].split("\n") if line.startswith("#"))
        texts += re.findall(r"(?:pip-compile with [Pp]ython |--python-version[ =])(\S+)", header)
    if side.documents and (file := side.documents[0].tree.open(side.directory / ".python-version")):
        texts.append(file.text[:200])
    texts.append(side.python or "")
    version = re.compile(r"(?<![\d.])3\.\d{1,2}" + r"(?:\.\d+)?" * exact)
    return next((match[0] for text in texts if (match := version.search(text))), None)
