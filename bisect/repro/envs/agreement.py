"""Which of the moves between two locks cannot be made without which others."""

from collections import defaultdict
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs.layers import layers_of
from repro.envs.lock import Lock, Pin
from repro.envs.metadata import Distribution


def needs_between(before: Lock, after: Lock) -> dict[str, set[str]]:
    """For each package that moves, those that must move with it for every requirement to hold."""
    moves = {move.name: move for move in before.moves_to(after)}
    needs: dict[str, set[str]] = defaultdict(set)
    for name, requirement in _requirements(after, set(moves)):
        other = canonicalize_name(requirement.name)
        if other in moves and not _meets(moves[other].before, requirement):
            needs[name].add(other)
    for name, requirement in _requirements(before, set(moves)):
        other = canonicalize_name(requirement.name)
        if other in moves and not _meets(moves[other].after, requirement):
            needs[other].add(name)
    return needs


def mixed(before: Lock, after: Lock, moved: frozenset[str]) -> Lock:
    """`before`, with these packages as they are in `after`."""
    return before.without(*moved).with_pins(*(pin for pin in after.pins if pin.name in moved))


def _requirements(lock: Lock, names: set[str]) -> list[tuple[str, Requirement]]:
    layers, found = layers_of(lock), []
    for name in sorted(names & set(layers)):
        with suppress(InvalidRequirement):
            distribution = Distribution.find(layers[name], name)
            found += [(name, each) for each in distribution.requirements(lock.target)] if distribution else []
    return found


def _meets(pin: Pin | None, requirement: Requirement) -> bool:
    return pin is not None and bool(
        pin.url or pin.tree or requirement.specifier.contains(pin.version, prereleases=True)
    )
