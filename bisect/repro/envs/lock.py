"""A lock: one point's exact environment."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from repro.envs import origins, scope
from repro.envs.cache import digest

PYTHON = "python"
"""The interpreter's name among the moves between two locks."""


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str
    url: str
    """Without a login."""
    sha256: str = ""
    noarch: str = ""
    depends: tuple[str, ...] = field(default=(), compare=False)
    constrains: tuple[str, ...] = field(default=(), compare=False)

    @property
    def channel(self) -> str:
        return self.url.rsplit("/", 2)[0]

    @property
    def is_for_python(self) -> bool:
        return any(text.split()[0] == PYTHON for text in self.depends)


@dataclass(frozen=True)
class Target:
    """What a lock is resolved for."""

    python: str
    """The full version, such as 3.10.13."""
    platform: str
    """The system and the processor, as uv spells them: x86_64-manylinux_2_36, aarch64-apple-darwin."""
    image: str | None = None
    """The image in which its sources are built. None stands for this machine."""
    conda: tuple[CondaPackage, ...] = ()
    """The conda packages under pip's, sorted by name. The Python is one of them, if there is one."""
    existing: str | None = None
    """The interpreter of a user's environment, for a lock that stands for that environment as it is."""

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    def get(self, name: str) -> CondaPackage | None:
        return next((package for package in self.conda if package.name == name), None)

    def with_conda(self, packages: Iterable[CondaPackage]) -> "Target":
        by_name = {package.name: package for package in packages}
        python = by_name[PYTHON].version if PYTHON in by_name else self.python
        return replace(self, python=python, conda=tuple(by_name[name] for name in sorted(by_name)))


@dataclass(frozen=True)
class Pin:
    """One package of a lock. At most one of `index`, `url` and `tree` is set."""

    name: str
    """The normalised name."""
    version: str
    hashes: tuple[str, ...] = ()
    """The files that may be installed, each as `sha256:HEX`."""
    index: str | None = None
    """A part of PyTorch's index, such as `cpu` or `nightly/cpu`, in place of the configured indexes."""
    url: str | None = None
    """A VCS, URL or path reference, without credentials."""
    tree: str | None = None
    """The name of a layer that was made from source, in the cache's `layers`."""
    needs: tuple[str, ...] = field(default=(), compare=False)
    """The other pins that it requires, where the resolver has said."""

    def __str__(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def release(self) -> str:
        """Its version, without the label of a build from PyTorch's index, such as +cpu or +cu118."""
        return self.version.partition("+")[0] if self.index else self.version

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """Equal for pins that install the same files from the same origin."""
        return self.name, self.version, self.tree or self.url

    def origin(self) -> str:
        """Stands for the source that would supply its files now, and for the files themselves if they are local."""
        if self.tree:
            return ""
        if self.url:
            return origins.of_reference(self.url, self.hashes)
        return origins.of_release(self.name, self.version, self.hashes, self.index)


@dataclass(frozen=True)
class Move:
    """A package that differs between two locks. None stands for absent."""

    name: str
    before: Pin | None
    after: Pin | None


@dataclass(frozen=True)
class Lock:
    target: Target
    pins: tuple[Pin, ...]
    """Sorted by name."""
    base: str | None = None
    """The image under it, for a lock that is made for Docker."""

    @classmethod
    def of(cls, target: Target, pins: Iterable[Pin], base: str | None = None) -> "Lock":
        by_name = {pin.name: pin for pin in pins}
        return cls(target, tuple(by_name[name] for name in sorted(by_name)), base)

    @cached_property
    def key(self) -> str:
        """Equal for locks that would install the same files. A journal has the key that a lock had in its run."""
        pins = [(*pin.identity, pin.origin()) for pin in self.pins]
        under: list[object] = [(package.url, package.sha256) for package in self.target.conda]
        if self.target.existing:  # Anything in it may have changed since another run.
            under += [self.target.existing, scope.once("this run", lambda: os.urandom(8).hex())]
        return digest(self.target.python, self.target.platform, self.base, pins, *under)

    def get(self, name: str) -> Pin | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Pin]:
        return {pin.name: pin for pin in reversed(self.pins)}

    def with_pins(self, *pins: Pin) -> "Lock":
        """These pins in place of those of the same names."""
        return Lock.of(self.target, (*self.pins, *pins), self.base)

    def without(self, *names: str) -> "Lock":
        return replace(self, pins=tuple(pin for pin in self.pins if pin.name not in names))

    def needed_by(self, names: Iterable[str]) -> "Lock":
        """The pins of these names, and all that they require."""
        by_name = {pin.name: pin for pin in self.pins}
        reached: dict[str, Pin] = {}
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) in by_name and name not in reached:
                reached[name] = by_name[name]
                waiting += by_name[name].needs
        return Lock.of(self.target, reached.values(), self.base)

    def moves_to(self, other: "Lock") -> tuple[Move, ...]:
        """The Python and conda's packages count too. A name that both conda and pip have is one move."""
        before, after = ({pin.name: pin for pin in lock.pins} for lock in (self, other))
        moves = {move.name: move for move in _moves_under(self.target, other.target)}
        for name in before.keys() | after.keys():
            old, new = before.get(name), after.get(name)
            if not (old and new and old.identity == new.identity):
                moves[name] = Move(name, old or _under(self.target, name), new or _under(other.target, name))
        return tuple(moves[name] for name in sorted(moves))

    def requirements_text(self) -> str:
        """The pins in the requirements format, with hashes and without any index's address."""
        return "".join(" \\\n    --hash=".join((str(pin), *pin.hashes)) + "\n" for pin in self.pins)


def _under(target: Target, name: str) -> Pin | None:
    if name == PYTHON:
        return Pin(PYTHON, target.python)
    return Pin(name, package.version) if (package := target.get(name)) else None


def _moves_under(before: Target, after: Target) -> list[Move]:
    """Two builds of one version are told apart by their names."""
    old, new = ({package.name: package for package in target.conda} for target in (before, after))
    moves = [Move(PYTHON, _under(before, PYTHON), _under(after, PYTHON))] if before.python != after.python else []
    for name in (name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        if name in old and name in new and old[name].version == new[name].version:
            moves.append(Move(name, *(Pin(name, f"{each.version}={each.build}") for each in (old[name], new[name]))))
        else:
            moves.append(Move(name, _under(before, name), _under(after, name)))
    return moves
