"""What a side lists and its rebuilt lock does not have. Such a gap is no culprit, and it rules out an acquittal."""

from collections.abc import Iterator

from repro.envs.agreement import suits
from repro.envs.index import parse_version
from repro.envs.listings.listing import Listing
from repro.envs.lock import PYTHON, Lock, Move, Pin
from repro.envs.lockfiles.sides import Sides

_UNKNOWN = "unknown"


def evened(before: Lock, after: Lock, sides: Sides) -> tuple[Lock, Lock]:
    """A package that one side lists and could not get is as on the other side. Otherwise it would count as removed."""

    def filled(lock: Lock, listing: Listing | None, other: Lock) -> Lock:
        lacking = (name for name in _listed(listing) if not lock.get(name) and not lock.target.get(name))
        pins = filter(None, map(other.get, lacking))
        return lock.with_pins(*(pin for pin in pins if suits(pin, other.target, lock.target)))

    return filled(before, sides.before.listing, after), filled(after, sides.after.listing, before)


def gaps(before: Lock, after: Lock, sides: Sides, in_good: bool = True, in_bad: bool = True) -> Iterator[Move]:
    """The differences between the sides as they are listed, for which one of these locks has something else."""
    pairs = (before, sides.before.listing), (after, sides.after.listing)
    old, new = (_listed(listing) if listing and not listing.floating else _locked(lock) for lock, listing in pairs)
    built = [listing.built if listing else {} for _, listing in pairs]
    counted = [(before, old)] * in_good + [(after, new)] * in_bad
    for name in sorted(old.keys() | new.keys()):
        is_known = old.get(name) != _UNKNOWN or (name in built[0] and built[0][name] == built[1].get(name))
        if (is_known and old.get(name) == new.get(name)) or (name == PYTHON and not (name in old and name in new)):
            continue
        if any(name in listed and not _has(lock, name, listed[name]) for lock, listed in counted):
            yield Move(name, *(Pin(name, each[name]) if name in each else None for each in (old, new)))


def _listed(listing: Listing | None) -> dict[str, str]:
    """Each package's version, or its address."""
    if listing is None:
        return {}
    conda = {spec.name: spec.exact or _UNKNOWN for spec in listing.conda.specs} if listing.conda else {}
    pins = {pin.name: pin.url or pin.version or _UNKNOWN for pin in (*listing.editables, *listing.pins)}
    return conda | pins | ({PYTHON: listing.python} if listing.python else {})


def _locked(lock: Lock) -> dict[str, str]:
    return {each.name: each.version for each in lock.target.conda} | {p.name: p.url or p.release for p in lock.pins}


def _has(lock: Lock, name: str, listed: str) -> bool:
    if name == PYTHON:
        return listed in (lock.target.minor, lock.target.python)
    pin, package = lock.get(name), lock.target.get(name)
    if pin and (pin.url or "://" in listed):
        return pin.url == listed or (listed.startswith("file:") and (pin.tree or "").startswith("local-"))
    versions = {pin.version, pin.release} if pin else {package.version} if package else set()
    return listed in versions or parse_version(listed) in set(filter(None, map(parse_version, versions)))
