"""What a project claims: the Pythons that it supports, and on each its direct dependencies with their floors."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.chains.bump.states.locks import Locker, Setting
from repro.envs import index
from repro.envs.lock import Target
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import lists_in, project_in
from repro.envs.lockfiles.formats import Side, format_of, pythons_allowed, read_side
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.readers.poetry_versions import alternatives
from repro.envs.lockfiles.selection import FOR_TESTS, Selection
from repro.envs.lockfiles.state import Reading
from repro.envs.releases import MINORS, Release
from repro.envs.tools import widely_supported
from repro.errors import BadInput, nearest_choice
from repro.scenario.model import requirement_name

_NONE = ("main",)
_OLDEST_UNDECLARED = "3.8"


@dataclass(frozen=True)
class Floor:
    """One requirement. A package has several where markers give Pythons different ones."""

    name: str
    allowed: SpecifierSet
    """By every requirement on the package that applies with this one."""
    written: SpecifierSet
    """The one with the highest floor."""

    @property
    def declared(self) -> str | None:
        return floor_of(self.written)

    def releases(self) -> list[Release]:
        """A pre-release counts where it is the floor, or where nothing else is allowed."""
        every = (each for each in index.releases(self.name) if not each.yanked)
        allowed = [each for each in every if self.allowed.contains(each.version, prereleases=True)]
        floor, regular = Version(self.declared or "0"), index.regular(allowed)
        return [each for each in allowed if not regular or not each.version.is_prerelease or each.version == floor]

    def installable(self, target: Target) -> list[Release]:
        """An sdist alone will do for a declared range of a package that has no compiled code."""
        every = self.releases()
        is_pure = all(
            file.name.endswith("-any.whl") for each in every for file in each.files if file.name.endswith(".whl")
        )
        may_build = is_pure and (self.declared or not any(each.has_any_wheel for each in every))
        return [each for each in every if each.wheels(target) or (may_build and not each.obstacle(target))]


def floor_of(versions: SpecifierSet) -> str | None:
    lower = (each.version.removesuffix(".*") for each in versions if each.operator in (">=", ">", "~=", "=="))
    return max(lower, key=Version, default=None)


@dataclass(frozen=True)
class Claims:
    locker: Locker
    side: Side
    """The files that declare the requirements."""
    built: Setting
    """For requirements that only a build tells."""
    named: frozenset[str]

    @classmethod
    def of(cls, locker: Locker, named: Collection[str]) -> "Claims":
        """Raises BadInput and Untestable."""
        request = locker.request
        folder = request.directory if request.sides.member else request.sides.after.directory
        side = project_in(Disk(), folder)
        if side is None or not (any(format_of(each) == "setup" for each in side.documents) or _is_project(side)):
            side = lists_in(Disk(), folder, (), Selection(groups=_NONE))
        if side is None:
            raise BadInput(f"{folder} declares no requirements.", "Give the project's folder with --directory.")
        claims = cls(locker, side, locker.setting(side), frozenset(named))
        known = {each.name for minor in claims.pythons() for each in claims.required(claims.target(minor), True)}
        for name in sorted(set(named) - known):
            guess = nearest_choice(name, sorted(known))
            raise BadInput(f"{name} is no direct dependency of the project.", f"{guess} --extra adds more.".strip())
        return claims

    def target(self, minor: str) -> Target:
        """Enough to tell which markers hold and which wheels fit, before that Python is fetched."""
        return Target(f"{minor}.99", self.locker.target.platform)

    def pythons(self) -> list[str]:
        """The oldest first. A project that names none is taken to support those from 3.8 on."""
        limits = [allowed for allowed, _ in pythons_allowed(self.side)]
        described = (each.metadata for each in self.built.installed if each.metadata and each.local.path == ".")
        place = self.side.documents[0].line(1)
        limits += [alternatives(text, place) for metadata in described for text in metadata.field("Requires-Python")]
        existing = [minor for minor in MINORS if widely_supported(minor) < datetime.now(UTC)]
        existing = existing if limits else existing[existing.index(_OLDEST_UNDECLARED) :]
        supported = [
            minor
            for minor in existing
            if all(any(f"{minor}.{patch}" in one for one in limit for patch in (0, 99)) for limit in limits)
        ]
        return supported or [self.locker.target.minor]

    def floors(self, minor: str) -> list[Floor]:
        """Of all that the project needs to run there. `is_checked` tells those that were asked about."""
        by_name: dict[str, list[SpecifierSet]] = {}
        for each in self.running(self.target(minor)):
            by_name.setdefault(each.name, []).append(each.specifier)
        forced = set(map(requirement_name, self.locker.request.forced))
        return [
            Floor(name, SpecifierSet(",".join(map(str, parts))), max(parts, key=lambda s: Version(floor_of(s) or "0")))
            for name, parts in by_name.items()
            if name not in forced
        ]

    def is_checked(self, floor: Floor) -> bool:
        return floor.name in self.named or not self.named

    def running(self, target: Target) -> list[Requirement]:
        """The project's own dependencies, those of the extras that were named, and the packages that were."""
        named = (each for each in self.required(target, True) if each.name in self.named)
        return [*self.required(target, False), *named]

    def required(self, target: Target, with_tests: bool) -> list[Requirement]:
        """From an index. Folders and URLs have no floor."""
        selection = self.locker.request.selection
        if not with_tests:
            asked = (name for name in (*selection.extras, *selection.more_extras) if name not in FOR_TESTS)
            selection = replace(selection, groups=_NONE, more_groups=(), extras=(*asked, *_NONE), more_extras=())
            selection = replace(selection, no_extras=(*selection.no_extras, *FOR_TESTS))
        own = (each for each in self.built.installed if each.local.path == ".")
        found = [each for one in own for each in one.requirements(target, selection)]
        return _normalised((*found, *self._written(target, selection)))

    def _written(self, target: Target, selection: Selection) -> list[Requirement]:
        """Without what a folder that the project requires brings: those floors are another project's."""
        stated = parsed(read_side(self.side, target, selection).requirements)
        if format_of(document := self.side.documents[0]) != "pyproject":
            return stated
        project = pyproject.parse(document)
        own = [*pyproject.direct_requirements(document, Reading(target, selection), project.extras, project.groups)]
        names = {canonicalize_name(requirement.name) for requirement, _, _ in own}
        # Of Poetry's `^1 || ^2`, the reader keeps only what an installer would take.
        spans = {
            (canonicalize_name(each.name), each.specifier): _spanning(each.name, alternatives(entry.version, place))
            for each, entry, place in own
            if entry and "|" in entry.version
        }
        for each in stated:
            each.specifier = spans.get((canonicalize_name(each.name), each.specifier), each.specifier)
        return [each for each in stated if canonicalize_name(each.name) in names]


def parsed(texts: Iterable[str]) -> list[Requirement]:
    """Without the bare URLs."""
    return [Requirement(text) for text in texts if not re.match(r"[\w+.-]+://", text)]


def _spanning(name: str, choices: Collection[SpecifierSet]) -> SpecifierSet:
    """One specifier that allows the same releases as any of these."""
    known = [each.version for each in index.regular(index.releases(canonicalize_name(name)))]
    allowed = [version for version in known if any(version in each for each in choices)] or [Version("0")]
    floor = min((floor_of(each) or "0" for each in choices), key=Version)
    gaps = (f"!={version}" for version in known if Version(floor) <= version < allowed[-1] and version not in allowed)
    return SpecifierSet(",".join((f">={floor}", f"<={allowed[-1]}", *gaps)))


def _is_project(side: Side) -> bool:
    """A pyproject.toml may hold only a linter's settings, or groups."""
    return bool(pyproject.parse(side.documents[0]).name)


def _normalised(requirements: Iterable[Requirement]) -> list[Requirement]:
    found = [each for each in requirements if not each.url]
    for each in found:
        each.name = canonicalize_name(each.name)
    return found
