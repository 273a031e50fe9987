"""Chooses the worker for a trial."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from repro.envs.lock import Lock, Pin
from repro.runners.dask.members import Member

# Installing torch takes about as long as this many other packages.
_WEIGHT_OF_TORCH = 100
# How long a worker whose machine was in trouble gets no trials, if there are others.
_REST_SECONDS = 120


def layer_name(pin: Pin, lock: Lock) -> str:
    """A layer's name without its digest, which depends on the worker's index."""
    return f"{pin.name}-{pin.version}" + ("" if pin.tree else f"-py{lock.target.minor}")


def places(able: Sequence[Member], capacities: Mapping[str, int]) -> int:
    """How many trials these workers can run at once. `capacities` are by machine."""
    workers = Counter(member.facts.machine for member in able)
    return sum(min(count, capacities.get(machine, 1)) for machine, count in workers.items())


def choose(able: Sequence[Member], every: Sequence[Member], capacities: Mapping[str, int], lock: Lock) -> Member | None:
    """The best of the able workers that are free. GPUs are left for the trials that need them, all else being equal."""
    running = Counter(member.facts.machine for member in every if member.busy)
    rested = [each for each in able if each.troubled_at is None or time.monotonic() - each.troubled_at > _REST_SECONDS]
    free = [
        member
        for member in rested or sorted(able, key=lambda each: each.troubled_at or 0)[:1]
        if not member.busy
        if running[member.facts.machine] < capacities.get(member.facts.machine, 1)
    ]
    return min(free, key=lambda each: (each.other_tasks, _lacking(each, lock), each.facts.gpus), default=None)


def _lacking(member: Member, lock: Lock) -> int:
    missing = (pin for pin in lock.pins if layer_name(pin, lock) not in member.layers)
    return sum(_WEIGHT_OF_TORCH if pin.name == "torch" else 1 for pin in missing)
