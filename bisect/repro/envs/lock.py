"""A lock: one point's exact environment."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from repro.envs import origins
from repro.envs.cache import digest


@dataclass(frozen=True)
class Target:
    """What a lock is resolved for."""

    python: str
    """The full version, such as 3.10.13."""
    platform: str
    """The system and the processor, as uv spells them: x86_64-manylinux_2_36, aarch64-apple-darwin."""
    image: str | None = None
    """The image in which its sources are built. None stands for this machine."""

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])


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
        return digest(self.target.python, self.target.platform, self.base, pins)

    def get(self, name: str) -> Pin | None:
        return next((pin for pin in self.pins if pin.name == name), None)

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
        before, after = ({pin.name: pin for pin in lock.pins} for lock in (self, other))
        moves = (Move(name, before.get(name), after.get(name)) for name in sorted(before.keys() | after.keys()))
        return tuple(
            move for move in moves if not (move.before and move.after and move.before.identity == move.after.identity)
        )

    def requirements_text(self) -> str:
        """The pins in the requirements format, with hashes and without any index's address."""
        return "".join(" \\\n    --hash=".join((str(pin), *pin.hashes)) + "\n" for pin in self.pins)
