"""Whether a lock's requirements agree, and which moves between two locks cannot be made without which others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs.layers import groups, layers_of
from repro.envs.lock import Lock, Pin, Target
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
    return needs


def mixed(before: Lock, after: Lock, moved: frozenset[str]) -> Lock:
    """`before`, with these packages as they are in `after`."""
    return before.without(*moved).with_pins(*(pin for pin in after.pins if pin.name in moved))


def disagreements(lock: Lock) -> set[tuple[str, str]]:
    """Each package with one that it requires and that is missing or at a wrong version. It installs the lock."""
    return {
        (name, canonicalize_name(requirement.name))
        for name, layer in layers_of(lock).items()
        for requirement in _declared(layer, name, lock.target).get("", ())
        if not _meets(lock.get(canonicalize_name(requirement.name)), requirement)
    }


def _in_force(lock: Lock, names: Collection[str]) -> Iterator[tuple[str, str, Requirement]]:
    """What the lock meets of its packages' requirements: one that it breaks was overridden, and binds nobody.

    A lock does not say which extras were asked for, so one counts if all that it requires is there.
    """
    # Only layers that hold one of the names are installed, since the trials may run on other machines.
    wanted = Lock.of(lock.target, (pin for pins in groups(lock) if any(p.name in names for p in pins) for pin in pins))
    for name, layer in layers_of(wanted).items():
        for extra, requirements in _declared(layer, name, lock.target).items() if name in names else ():
            named = [(canonicalize_name(each.name), each) for each in requirements]
            met = [(name, other, each) for other, each in named if _meets(lock.get(other), each)]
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


def _meets(pin: Pin | None, requirement: Requirement) -> bool:
    return pin is not None and bool(
        pin.url or pin.tree or requirement.specifier.contains(pin.version, prereleases=True)
    )
