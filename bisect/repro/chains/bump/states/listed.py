"""Rebuilds a listed environment as a lock: the very versions, with no resolver, and every stand-in named."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Literal
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.chains.bump.states.resolving import pytorch_part
from repro.envs import cache, index, local_packages, scope, torch_builds, torch_index
from repro.envs.agreement import from_conda, requirements_in
from repro.envs.gpus import Device
from repro.envs.index_settings import index_settings, local_path
from repro.envs.layers import layer_of
from repro.envs.listings.copies import copied, is_from_source
from repro.envs.listings.installed import files_of
from repro.envs.listings.listing import Listing
from repro.envs.listings.texts import version_in
from repro.envs.lock import Lock, Pin, Target
from repro.envs.releases import Release
from repro.envs.resolver import Resolution, resolve
from repro.errors import MachineTrouble, Untestable

_TOOLS = ("pip", "setuptools", "wheel")
# A freeze that lacks more than this share of its packages' requirements was written by hand, or by MLflow.
_MOST_REMOVED = 0.2


def listed_lock(
    listing: Listing, other: Listing | None, target: Target, device: Device, as_of: datetime | None
) -> Lock:
    """`other` is the side that it is compared with. Raises Untestable."""
    theirs = {pin.name: pin for pin in other.pins} if other else {}
    hidden = _TOOLS[: 3 if int(target.minor.partition(".")[2]) < 12 else 1] if listing.hides_tools else ()
    pins = {name: theirs[name] for name in hidden if name in theirs} | {pin.name: pin for pin in listing.pins}
    with scope.Pool(8) as pool:
        reachable = pool.map(lambda pin: _within_reach(pin, listing, target), pins.values())
        pins = {pin.name: pin for pin in reachable if pin}
        known = dict(
            zip(pins, pool.map(lambda pin: () if pin.url else index.releases(pin.name), pins.values()), strict=True)
        )
    dates = (release.date for pin in pins.values() if (release := _release_of(pin, known[pin.name])))
    newest = max(filter(None, dates), default=None)
    for name in listing.by_path:
        scope.notice(scope.Fallback("paths", name, listing.name))
    pins |= {name: _dated(pin, known[name], listing, theirs.get(name), newest) for name, pin in pins.items()}
    with scope.Pool(4) as pool:
        had = pool.map(lambda pin: _available(pin, known[pin.name], listing, target, theirs), pins.values())
        lock = Lock.of(target, filter(None, had))
    if listing.floating:
        lock = lock.with_pins(*_resolved(listing.floating, lock, as_of))
    lock = torch_builds.fitted(lock, device)
    return lock if listing.floating else _completed(lock, listing, theirs.keys() if other else set(), as_of or newest)


def _within_reach(pin: Pin, listing: Listing, target: Target) -> Pin | None:
    """A URL may need a login or a network that this machine lacks. Its file's name may still tell a release."""
    if not pin.url:
        return pin
    hosts = {urlsplit(url).hostname for url in (*index_settings().indexes, "file:///")}
    with suppress(Untestable, MachineTrouble, ValueError):
        if (path := local_path(pin.url)) and path.is_dir():
            return local_packages.built(path, target)  # From a copy, since a build writes beside its source.
        if not cache.index_only() or urlsplit(pin.url).hostname in hosts:
            layer_of(pin, target)
            return pin
    release = on_the_index(Pin(pin.name, version_in(pin.url)))
    kind: Literal["not as listed", "not on an index"] = "not as listed" if release else "not on an index"
    scope.notice(scope.Fallback(kind, f"{pin.name} {release.version}" if release else pin.name, listing.name))
    return release


def on_the_index(pin: Pin) -> Pin | None:
    """With the hashes of its release."""
    release = None if pin.url or not pin.version else _release_of(pin, index.releases(pin.name))
    return _pin_of(pin.name, release) if release else None


def _release_of(pin: Pin, known: Sequence[Release]) -> Release | None:
    return index.release_of(known, index.parse_version(pin.version))


def _pin_of(name: str, release: Release) -> Pin:
    hashes = [f"sha256:{file.sha256}" for file in release.files if file.sha256]
    return Pin(name, str(release.version), tuple(sorted(hashes)) if len(hashes) == len(release.files) else ())


def _dated(pin: Pin, known: Sequence[Release], listing: Listing, theirs: Pin | None, newest: datetime | None) -> Pin:
    """One without a version gets the release of the day that it was built, or the other side's, or that of the rest."""
    if pin.version or pin.url or not (regular := index.regular(known)):
        return pin
    scope.notice(scope.Fallback("no version", pin.name, listing.name))
    if pin.name not in listing.built and theirs and theirs.version:
        return theirs
    moment = listing.built.get(pin.name) or newest
    earlier = [each for each in regular if not moment or (each.date and each.date <= moment)]
    return replace(pin, version=str((earlier or regular[:1])[-1].version))


def _available(
    pin: Pin, known: Sequence[Release], listing: Listing, target: Target, theirs: Mapping[str, Pin]
) -> Pin | None:
    record, release = listing.records.get(pin.name), _release_of(pin, known)
    if pin.url or pin.tree:
        return pin
    is_usable = release and not (record and is_from_source(record)) and not _is_for_another_system(release, target)
    if release and is_usable and _installs(pin.name, release, target):
        return _pin_of(pin.name, release)
    if not release and (part := pytorch_part(pin.name, pin.version)) and torch_index.is_in_reach():
        return replace(pin, index=part)
    if record and listing.interpreter:
        scope.notice(scope.Fallback("copied", pin.name, listing.name))
        return copied(pin, record)
    others = [each for each in index.regular(known) if each.wheels(target)] if is_usable or not release else []
    if nearest := _nearest(pin, others, theirs.get(pin.name)):
        scope.notice(scope.Fallback("not as listed", f"{pin.name} {nearest.version}", listing.name))
        return _pin_of(pin.name, nearest)
    if record and not any(name.endswith((".so", ".pyd")) for name in files_of(record)):
        scope.notice(scope.Fallback("copied", pin.name, listing.name))
        return copied(pin, record)
    scope.notice(scope.Fallback("not on an index", pin.name, listing.name))
    return None


def _installs(name: str, release: Release, target: Target) -> bool:
    """A real list has packages that only its own system could build. One of them must not cost the whole answer."""
    with suppress(Untestable):
        return bool(
            release.wheels(target) or (not release.obstacle(target) and layer_of(_pin_of(name, release), target))
        )
    return False


def _nearest(pin: Pin, releases: Sequence[Release], theirs: Pin | None) -> Release | None:
    """The release that it is a build of, or else the next one towards the other side's, so as to add no change."""
    version, other = (index.parse_version(each.version if each else "") for each in (pin, theirs))
    if version is None or not releases:
        return None
    older = [each for each in releases if each.version.release <= version.release]
    newer = [each for each in releases if each.version.release >= version.release]
    return older[-1] if older and (not newer or (other and other < version)) else newer[0]


def _is_for_another_system(release: Release, target: Target) -> bool:
    """As pywin32 is. One whose wheels are only for another Python is not."""
    tags = [file.name.rpartition("-")[2] for file in release.files if file.name.endswith(".whl")]
    own = "macosx" if "darwin" in target.platform else "linux"
    return bool(tags) and not any(own in tag or tag == "any.whl" for tag in tags)


def _resolved(requirements: Sequence[str], lock: Lock, as_of: datetime | None) -> tuple[Pin, ...]:
    provided = sorted({*(pin.name for pin in lock.pins), *from_conda(lock.target)})
    return resolve(Resolution(lock.target, tuple(requirements), as_of, provided=tuple(provided))).pins


def _completed(lock: Lock, listing: Listing, theirs: Collection[str], newest: datetime | None) -> Lock:
    """With what its packages require and it does not list, unless that is really gone from it."""
    if listing.interpreter:
        return lock
    listed = {pin.name for pin in (*lock.pins, *listing.pins)} | from_conda(lock.target).keys()
    missing = [each for each in requirements_in(lock) if _name(each) not in listed]
    is_whole = listing.is_whole or len(set(map(_name, missing))) <= _MOST_REMOVED * len(listing.pins)
    # What has a marker may have been of no use where the list was made.
    wanted = [each for each in missing if not is_whole or each.marker or _name(each) not in theirs]
    if wanted:
        with suppress(Untestable):
            added = _resolved(sorted(map(str, wanted)), lock, newest and index.cutoff_after(newest))
            for pin in added:
                scope.notice(scope.Fallback("completed", pin.name, listing.name))
            return lock.with_pins(*added)
    return lock


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
