"""A recipe: a commit's metadata, and which of its files go where."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


class NeedsBuild(Exception):
    """Only the project's backend can tell what its wheel holds. The argument says why."""


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    summary: str = ""
    python: str = ""
    requires: tuple[str, ...] = ()
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Requirements by `extra`, `extra:marker` or `:marker`."""
    urls: Mapping[str, str] = field(default_factory=dict)
    entry_points: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Lines of `name = module:object`, by group."""

    @property
    def folder(self) -> str:
        return f"{canonicalize_name(self.name, validate=True).replace('-', '_')}-{Version(self.version)}.dist-info"

    def files(self) -> dict[str, str]:
        """The .dist-info's files, but for RECORD."""
        fields = [("Metadata-Version", "2.1"), ("Name", self.name), ("Version", str(Version(self.version)))]
        fields += [("Summary", self.summary), ("Requires-Python", self.python)]
        fields += [("Project-URL", f"{label}, {url}") for label, url in self.urls.items()]
        fields += [("Requires-Dist", text) for text in self.requires]
        for key, requirements in self.extras.items():
            extra, _, marker = key.partition(":")
            extra = canonicalize_name(extra)
            conditions = [str(Marker(marker))] if marker else []
            conditions += [f'extra == "{extra}"'] if extra else []
            fields += [("Provides-Extra", extra)]
            fields += [("Requires-Dist", _conditional(text, conditions)) for text in requirements]
        groups = (f"[{group}]\n" + "\n".join(lines) + "\n" for group, lines in self.entry_points.items() if lines)
        files = {
            "METADATA": "".join(f"{key}: {' '.join(value.split())}\n" for key, value in dict.fromkeys(fields) if value),
            "WHEEL": "Wheel-Version: 1.0\nGenerator: repro\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "INSTALLER": "repro",
            "entry_points.txt": "\n".join(groups),
        }
        return {name: text for name, text in files.items() if text}


@dataclass(frozen=True)
class Recipe:
    metadata: Metadata
    files: Mapping[str, str]
    """Each installed path, with its path in the project."""


def known_keys(table: Mapping[str, object], known: Iterable[str], where: str) -> None:
    if unknown := sorted(table.keys() - set(known)):
        raise NeedsBuild(f"{where} sets {unknown[0]}")


def clean(path: str) -> str:
    """A path inside the project, without `./` or a final slash. The project's own folder is empty."""
    path = posixpath.normpath(path or ".")
    if path.startswith(("/", "../")) or path == "..":
        raise NeedsBuild(f"it reads {path}, outside its folder")
    return "" if path == "." else path


def matches(path: str, pattern: str, hidden: bool = True) -> bool:
    """Globbing, in which `*` stays within a folder and `**` spans any. `hidden` lets them match a leading dot."""
    steps = path.split("/")
    reached = {0}
    for part in pattern.split("/"):
        if not reached:
            return False
        if part == "**":
            reached = set(range(min(reached), len(steps) + 1))
        elif part not in ("", "."):
            visible = (at for at in reached if at < len(steps) and (hidden or part[0] == "." or steps[at][0] != "."))
            reached = {at + 1 for at in visible if fnmatchcase(steps[at], part)}
    return len(steps) in reached


def _conditional(text: str, conditions: list[str]) -> str:
    if ";" in text:
        requirement = Requirement(text)
        conditions = [str(requirement.marker), *conditions] if requirement.marker else conditions
        requirement.marker = None
        text = str(requirement)
    joined = " and ".join(f"({each})" if " or " in each else each for each in conditions)
    return f"{text}{' ' if '@' in text else ''}; {joined}" if joined else text
