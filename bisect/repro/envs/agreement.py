"""Whether a lock's requirements agree, and which moves between two locks cannot be made without which others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs import index
from repro.envs.layers import groups, layer_of, layers_of
from repro.envs.lock import PYTHON, Lock, Pin, Target
from repro.envs.metadata import Distribution, applies


def needs_between(before: Lock, after: Lock) -> dict[str, set[str]]:
    """For each package that moves, those that must move with it for every requirement to hold."""
    moves = {move.name: move for move in before.moves_to(after)}
    needs: dict[str, set[str]] = defaultdict(set)
    for name, other, requirement in _in_force(after, moves):
        if other in moves and not _meets(moves[other].before, requirement):
            needs[name].add(other)
    for name, other, requirement in _in_force(before, moves):
        if other in moves and not _meets(moves[other].after, requirement):
            needs[other].add(name)
    pairs = list(_tied_to_python(before, after)) if before.target.minor != after.target.minor else []
    if before.target.conda != after.target.conda:
        from repro.envs.channels.needs import tied_by_conda

        pairs += tied_by_conda(before.target.conda, after.target.conda)
        pairs += _under_two_names(before, after)
    for name, other in pairs:
        if name in moves and other in moves:
            needs[name].add(other)
    return needs


def mixed(before: Lock, after: Lock, moved: frozenset[str]) -> Lock:
    """`before`, with these packages as they are in `after`."""
    kept = (package for package in before.target.conda if package.name not in moved)
    taken = (package for package in after.target.conda if package.name in moved)
    under = after if PYTHON in moved else before
    pins = (*before.without(*moved).pins, *(pin for pin in after.pins if pin.name in moved))
    return Lock.of(under.target.with_conda((*kept, *taken)), pins, under.base)


def suits(pin: Pin, own: Target, other: Target) -> bool:
    """Whether a pin of one Python can be had on another, without a build that it did not need there."""
    if pin.tree:
        return own.minor == other.minor or not any(layer_of(pin, own).rglob("*.cpython-*.so"))
    if pin.url:
        return not pin.url.endswith(".whl") or not re.search(r"-cp3\d+m?-[^-]+$", pin.url)
    release = index.release_of(index.releases(pin.name), index.parse_version(pin.release))
    return not release or bool(release.wheels(other)) or not (release.wheels(own) or release.obstacle(other))


def from_conda(target: Target) -> dict[str, Pin]:
    """The Python packages among the target's conda packages, by the names that pip has for them. It installs them."""
    if not target.conda:
        return {}
    from repro.envs.channels.prefixes import python_packages

    return python_packages(target)


def disagreements(lock: Lock) -> set[tuple[str, str]]:
    """Each package with one that it requires and that is missing or at a wrong version. It installs the lock."""
    present = from_conda(lock.target) | {pin.name: pin for pin in lock.pins}
    return {
        (name, other)
        for name, layer in layers_of(lock).items()
        for requirement in _declared(layer, name, lock.target).get("", ())
        if not _meets(present.get(other := canonicalize_name(requirement.name)), requirement)
    }


def requirements_in(lock: Lock, target: Target | None = None) -> Iterator[Requirement]:
    """What its packages always require, by default on its own target. It installs the lock."""
    for name, layer in layers_of(lock).items():
        yield from _declared(layer, name, target or lock.target).get("", ())


def _tied_to_python(before: Lock, after: Lock) -> Iterator[tuple[str, str]]:
    """Each move with one that it needs: what only one of the Pythons can install, and what only one requires."""
    yield from ((PYTHON, pin.name) for pin in before.pins if not suits(pin, before.target, after.target))
    yield from ((pin.name, PYTHON) for pin in after.pins if not suits(pin, after.target, before.target))
    for lock, other in ((after, before), (before, after)):
        for requirement in set(requirements_in(lock)) - set(requirements_in(lock, other.target)):
            if not _meets(other.get(name := canonicalize_name(requirement.name)), requirement):
                yield (PYTHON, name) if lock is after else (name, PYTHON)
    # Until 3.12 every new environment came with setuptools, so its going is a part of that change of Python.
    was_seeded, is_seeded = (int(lock.target.minor.partition(".")[2]) < 12 for lock in (before, after))
    if was_seeded and not is_seeded and not after.get("setuptools"):
        yield PYTHON, "setuptools"


def _under_two_names(before: Lock, after: Lock) -> Iterator[tuple[str, str]]:
    """Pip's torch on one side and conda's pytorch on the other are one package, which neither may be without."""
    from repro.envs.channels.prefixes import conda_names

    for lock, other in ((before, after), (after, before)):
        for pin in (pin for pin in lock.pins if other.target.conda and not other.get(pin.name)):
            if (name := conda_names(other.target).get(pin.name, pin.name)) != pin.name:
                yield from ((pin.name, name), (name, pin.name))


def _in_force(lock: Lock, names: Collection[str]) -> Iterator[tuple[str, str, Requirement]]:
    """What the lock meets of its packages' requirements: one that it breaks was overridden, and binds nobody.

    A lock does not say which extras were asked for, so one counts if all that it requires is there.
    """
    # Only layers that hold one of the names are installed, since the trials may run on other machines.
    wanted = Lock.of(lock.target, (pin for pins in groups(lock) if any(p.name in names for p in pins) for pin in pins))
    for name, layer in layers_of(wanted).items():
        for extra, requirements in _declared(layer, name, lock.target).items() if name in names else ():
            named = [(canonicalize_name(each.name), each) for each in requirements]
            met = [(name, other, each) for other, each in named if _meets(_either(lock, other), each)]
            yield from met if not extra or len(met) == len(named) else ()


@cache
def _declared(layer: Path, name: str, target: Target) -> Mapping[str, list[Requirement]]:
    """A package's requirements on the target by extra, and under "" those that it always has."""
    found: dict[str, list[Requirement]] = defaultdict(list)
    distribution = Distribution.find(layer, name)
    for text in distribution.field("Requires-Dist") if distribution else ():
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            for extra in ("", *re.findall(r'extra == "([^"]+)"', str(requirement.marker))):
                if applies(requirement, target, frozenset([extra])):
                    found[extra].append(requirement)
                    break
    return found


def _either(lock: Lock, name: str) -> Pin | None:
    package = lock.target.get(name)
    return lock.get(name) or (Pin(name, package.version) if package and package.is_for_python else None)


def _meets(pin: Pin | None, requirement: Requirement) -> bool:
    """A conda package's build, which follows `=`, is nothing to pip."""
    return pin is not None and bool(
        pin.url or pin.tree or requirement.specifier.contains(pin.version.partition("=")[0], prereleases=True)
    )
