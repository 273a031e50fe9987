"""Resolves requirements for a user's image: what it holds stays, and only the rest is laid over it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs import index, torch_index
from repro.envs.holdings import Held
from repro.envs.layers import layers_of
from repro.envs.lock import Lock, Pin
from repro.envs.metadata import Distribution, applies
from repro.envs.resolver import Resolution
from repro.errors import Untestable

# Each is built for one torch release, and libraries import them wherever they are installed.
_BUILT_FOR_TORCH = ("torchvision", "torchaudio")


def laid_over(
    held: Mapping[str, Held], asked: Resolution, laid: Collection[str], solve: Callable[[Resolution], Lock]
) -> Lock:
    """`laid` come from the index whatever the image holds. Raises Untestable.

    The lock also has a pin without hashes for each held package that is required. A trial gets the image's own copy of
    those. They are there so that two locks show it when only one of them has replaced a package.
    """
    # torch finds CUDA's libraries beside its own files.
    freed = {*laid, *asked.provided, *filter(torch_index.is_gpu_library, held)}
    wanted = list(asked.requirements)
    while True:
        kept = {name: each for name, each in held.items() if name not in freed}
        missing = tuple(text for text in wanted if _name(Requirement(text)) not in kept)
        lock = solve(replace(asked, requirements=missing, provided=(*asked.provided, *kept)))
        survey = _Survey(kept, lock, asked.provided)
        survey.follow(map(Requirement, wanted), "")
        followers = [name for name in _BUILT_FOR_TORCH if name in kept and "torch" in laid]
        more = [text for text in dict.fromkeys((*survey.unmet, *followers)) if text not in missing]
        if not more:
            return survey.whole()
        freed |= {_name(Requirement(text)) for text in more}
        wanted += more


def is_held(pin: Pin | None, held: Mapping[str, Held]) -> bool:
    """Whether it stands for the image's own copy."""
    return pin is not None and pin.name in held and pin == Pin(pin.name, held[pin.name].version)


@dataclass
class _Survey:
    """Follows requirements through a lock and into the image."""

    kept: Mapping[str, Held]
    lock: Lock
    provided: Collection[str]
    unmet: list[str] = field(default_factory=list)
    needs: dict[str, set[str]] = field(default_factory=dict)
    seen: set[tuple[str, frozenset[str]]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.layers = layers_of(self.lock)

    def follow(self, requirements: Iterable[Requirement], by: str) -> None:
        for requirement in requirements:
            name, extras = _name(requirement), frozenset(requirement.extras)
            self.needs.setdefault(by, set()).add(name)
            if name in self.kept and not _meets(self.kept[name], requirement):
                self.unmet.append(str(requirement))
            elif name not in self.kept and name not in self.layers:
                self.unmet += [str(requirement)] * (name not in self.provided)
            elif (name, extras) not in self.seen:
                self.seen.add((name, extras))
                self.follow(self._required_by(name, extras), name)

    def whole(self) -> Lock:
        waiting, pins = [name for name, _ in self.seen], {pin.name: pin for pin in self.lock.pins}
        while waiting:
            if (name := waiting.pop()) in self.kept and name not in pins:
                pins[name] = Pin(name, self.kept[name].version)
                self.needs.setdefault(name, set()).update(self._always_needed(self.kept[name]))
                waiting += self.needs[name]
        needs = {name: tuple(sorted({*pin.needs, *self.needs.get(name, ())})) for name, pin in pins.items()}
        return self.lock.with_pins(*(replace(pin, needs=needs[name]) for name, pin in pins.items()))

    def _required_by(self, name: str, extras: frozenset[str]) -> list[Requirement]:
        """The image's own packages are taken as they are, whether or not they agree with each other."""
        if name in self.kept:
            return self.kept[name].added_by(extras, self.lock.target)
        found = Distribution.find(self.layers[name], name)
        try:
            return found.requirements(self.lock.target, extras) if found else []
        except InvalidRequirement as error:
            raise Untestable(f"the requirements of {name} cannot be read: {str(error).splitlines()[0]}") from None

    def _always_needed(self, held: Held) -> Iterable[str]:
        for text in held.requires:
            with suppress(InvalidRequirement):
                if applies(requirement := Requirement(text), self.lock.target):
                    yield _name(requirement)


def _meets(held: Held, requirement: Requirement) -> bool:
    """A vendor's build, such as torch 2.1.0a0+b5021ba, counts as the release that it leads to."""
    if requirement.url or not (version := index.parse_version(held.version)):
        return not requirement.url and not requirement.specifier
    spellings = (version, version.base_version) if version.local else (version,)
    return any(requirement.specifier.contains(each, prereleases=True) for each in spellings)


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
