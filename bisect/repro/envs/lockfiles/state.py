"""A state: what a project's dependency files ask for on one target, and how readers collect it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from posixpath import normpath
from urllib.parse import urlsplit

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.envs.channels.wanted import Wanted
from repro.envs.lock import Pin, Target
from repro.envs.lockfiles.document import Place
from repro.envs.lockfiles.selection import Selection as Selection
from repro.envs.lockfiles.selection import normalised
from repro.envs.metadata import marker_values
from repro.errors import BadInput

_PYTORCH = re.compile(r"https://download(?:-r2)?\.pytorch\.org/whl/((?:nightly/|test/)?[a-z]+[\d.]*)(?:/|$)")
_PYPI = ("pypi.org", "pypi.python.org")
# `git@` names an account and `${NAME}` a variable, and neither is a credential.
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)(?![^/\s@]*\$\{)[^/\s@]+@")


class Contradiction(BadInput):
    """Two lines pin one package to different versions."""


@dataclass(frozen=True)
class Local:
    """A folder or an archive to install."""

    path: str
    """Relative to the project's directory, unless it is absolute."""
    extras: tuple[str, ...] | None = ()
    """None for those of the selection, which are known once it is built."""
    declared: bool = True
    """Whether the state already holds its requirements. If not, only building it tells them."""
    is_source: bool = field(default=False, compare=False)
    """Whether it is the project or a member of its workspace. Both states take those from the new source."""
    optional: bool = field(default=False, compare=False)
    """Whether the state is worth testing even if this does not build."""


@dataclass(frozen=True)
class State:
    pins: tuple[Pin, ...]
    """Exact versions, and named VCS and URL references, whose version may be empty. Sorted by name."""
    requirements: tuple[str, ...] = ()
    """What a resolver has to complete, without markers. A lock file leaves none."""
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    locals: tuple[Local, ...] = ()
    indexes: tuple[str, ...] = ()
    """The indexes that the files name, besides PyPI and PyTorch's."""
    links: tuple[str, ...] = ()
    """The places that `--find-links` names."""
    pytorch_index: str | None = None
    """The part of PyTorch's index that the files name, such as `cpu`."""
    groups: frozenset[str] = frozenset()
    """All that the files define, selected or not."""
    extras: frozenset[str] = frozenset()
    conda: Wanted | None = None
    as_of: datetime | None = None
    """The date at which its ranges are resolved. None means today."""


@dataclass
class Reading:
    """A state that is being collected."""

    target: Target
    selection: Selection
    pins: dict[str, Pin] = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    locals: list[Local] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    pytorch_index: str | None = None
    groups: set[str] = field(default_factory=set)
    extras: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=lambda: {"."})
    """The folders of the project and of its workspace's members."""
    exact: dict[str, tuple[Version, Place]] = field(default_factory=dict)
    """The first line that pins each package, as a requirement or as a constraint."""
    places: dict[str, Place] = field(default_factory=dict)
    conda: Wanted | None = None

    def choose_groups(self, defined: Iterable[str], defaults: Iterable[str] = ()) -> frozenset[str]:
        known = normalised(defined)
        self.groups |= known
        return self.selection.of_groups(known, defaults)

    def choose_extras(self, defined: Iterable[str], defaults: Iterable[str] = ()) -> frozenset[str]:
        known = normalised(defined)
        self.extras |= known
        return self.selection.of_extras(known, defaults)

    def holds(self, marker: Marker | str | None, place: Place, extras: Iterable[str] = ()) -> bool:
        if not marker:
            return True
        try:
            parsed = Marker(marker) if isinstance(marker, str) else marker
            return parsed.evaluate({**marker_values(self.target), "extra": frozenset(extras)})
        except (ValueError, KeyError, UndefinedComparison, UndefinedEnvironmentName, RecursionError):
            raise place.malformed(f"`{marker}` is not a marker") from None

    def pin(self, name: str, version: str, place: Place, hashes: Iterable[str] = (), index: str | None = None) -> None:
        try:
            version = str(Version(version))
        except ValueError:
            raise place.malformed(f"`{version}` is not a version of {name}") from None
        sha256 = tuple(sorted({text.lower() for text in hashes if re.fullmatch(r"sha256:[0-9a-fA-F]{64}", text)}))
        self._add(Pin(_package_name(name, place), version, sha256, index=self.index(index) if index else None), place)

    def reference(self, name: str, url: str, place: Place, version: str | None = None) -> None:
        if any(character.isspace() for character in url) or "://" not in url:
            raise place.malformed(f"`{url}` is not a URL")
        self._add(Pin(_package_name(name, place), version or "", url=without_credentials(url)), place)

    def require(self, requirement: Requirement, place: Place, hashes: Iterable[str] = ()) -> None:
        """Takes a requirement whose marker holds."""
        exact = self._exact(requirement, place)
        if requirement.url:
            self.reference(requirement.name, requirement.url, place)
        elif exact:
            self.pin(requirement.name, exact, place, hashes)
        self.requirements.append(without_marker(requirement))

    def constrain(self, requirement: Requirement, place: Place) -> None:
        requirement.extras = set()
        self._exact(requirement, place)
        self.constraints.append(without_marker(requirement))

    def local(self, path: str, extras: Iterable[str] | None = (), declared: bool = True) -> None:
        path, wanted = normpath(path), None if extras is None else tuple(sorted(extras))
        is_source = path in self.members
        self.locals.append(Local(path, wanted, declared, is_source, optional=is_source and declared))

    def index(self, url: str) -> str | None:
        """Notes an index, and returns its part if it is PyTorch's."""
        if match := _PYTORCH.match(url):
            self.pytorch_index = self.pytorch_index or match[1]
            return match[1]
        try:
            if urlsplit(url).hostname in _PYPI:
                return None
        except ValueError:
            return None
        self.indexes.append(without_credentials(url))
        return None

    def state(self) -> State:
        return State(
            tuple(self.pins[name] for name in sorted(self.pins)),
            tuple(dict.fromkeys(self.requirements)),
            tuple(dict.fromkeys(self.constraints)),
            tuple(dict.fromkeys(self.overrides)),
            tuple(dict.fromkeys(self.locals)),
            tuple(dict.fromkeys(self.indexes)),
            tuple(dict.fromkeys(self.links)),
            self.pytorch_index,
            frozenset(self.groups),
            frozenset(self.extras),
            self.conda,
        )

    def _exact(self, requirement: Requirement, place: Place) -> str | None:
        """The version that it pins. The build, such as `+cpu`, may differ between two lines."""
        name = canonicalize_name(requirement.name)
        for text in (
            part.version for part in requirement.specifier if part.operator == "==" and "*" not in part.version
        ):
            known, at = self.exact.setdefault(name, (Version(text), place))
            if Version(known.public) != Version(Version(text).public):
                raise self._contradiction(f"{name}=={text}", place, f"{name}=={known}", at)
            return text
        return None

    def _contradiction(self, new: str, place: Place, known: str, at: Place) -> Contradiction:
        refusal = place.malformed(f"{new} contradicts {known} ({at}) on Python {self.target.minor}")
        return Contradiction(
            refusal.cause, "Remove one. If they are alternatives, choose between them with --file, --group or --extra."
        )

    def _add(self, pin: Pin, place: Place) -> None:
        known, at = self.pins.setdefault(pin.name, pin), self.places.setdefault(pin.name, place)
        if known is pin or (pin.url is None and known.url is not None):
            return
        if known.url is None and (pin.url is not None or pin.version.startswith(f"{known.version}+")):
            self.pins[pin.name] = pin
        elif known.url == pin.url and (pin.url or Version(known.version) == Version(pin.version)):
            self.pins[pin.name] = replace(known, hashes=tuple(sorted({*known.hashes, *pin.hashes})))
        elif not known.version.startswith(f"{pin.version}+") or pin.url:
            raise self._contradiction(str(pin), place, str(known), at)


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url, count=1)


def without_marker(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    rest = f" @ {without_credentials(requirement.url)}" if requirement.url else str(requirement.specifier)
    return f"{canonicalize_name(requirement.name)}{extras}{rest}"


def parse_requirement(text: str, place: Place) -> Requirement:
    try:
        return Requirement(text)
    except (ValueError, RecursionError):
        raise place.malformed(f"`{text}` is not a requirement") from None


def vcs_url(system: str, url: str, revision: str | None, subdirectory: str | None = None) -> str:
    """The reference as a requirement spells it."""
    if match := re.fullmatch(r"([\w.-]+@[\w.-]+):(.+)", url):
        url = f"ssh://{match[1]}/{match[2]}"
    url = url if url.startswith(f"{system}+") else f"{system}+{url}"
    return with_subdirectory(f"{url}@{revision}" if revision else url, subdirectory)


def with_subdirectory(url: str, subdirectory: str | None) -> str:
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def _package_name(name: str, place: Place) -> str:
    try:
        return canonicalize_name(name, validate=True)
    except ValueError:
        raise place.malformed(f"`{name}` is not a package's name") from None
