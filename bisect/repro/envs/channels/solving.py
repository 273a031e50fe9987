"""Finds the exact conda packages for what is wanted, and for one package at another version beside the rest."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from repro.envs import scope
from repro.envs.channels.needs import agree, by_name, disagreeing
from repro.envs.channels.records import Channels, address_of, meets, name_in
from repro.envs.channels.wanted import Spec, Wanted, subdir_of
from repro.envs.lock import PYTHON, CondaPackage
from repro.errors import Untestable

Packages = tuple[CondaPackage, ...]


def solved(wanted: Wanted, platform: str, as_of: datetime | None = None) -> Packages:
    """Raises Untestable."""
    channels = _channels_for(wanted, platform)
    if wanted.is_whole:
        listed = _as_listed(wanted, channels)
        return _as_of(listed, channels, as_of) if as_of else listed
    specs = (f"{address_of(spec.channel)}::{spec}" if spec.channel else str(spec) for spec in wanted.specs)
    return channels.solve(specs, as_of=as_of)


def _channels_for(wanted: Wanted, platform: str) -> Channels:
    """An export names every channel that was configured. If one has all its builds, no other is asked."""
    named = [*wanted.channels, *(spec.channel for spec in wanted.specs)]
    if wanted.is_whole and wanted.channels[1:] and not any(spec.channel for spec in wanted.specs):
        first = Channels.named(["conda-forge" if "conda-forge" in named else named[0]], platform)
        builds = first.builds(*(spec.name for spec in wanted.specs))
        found = ((spec, _nearest(spec, builds[spec.name])) for spec in wanted.specs)
        if all(each and each.build == spec.build for spec, each in found):
            return first
    return Channels.named(named, platform)


def _as_of(packages: Packages, channels: Channels, as_of: datetime) -> Packages:
    """Those that nothing else asks for, on the same minor version of Python, as they were then."""
    needed = {name_in(text) for package in packages for text in package.depends}
    python = [f"python {p.version.rpartition('.')[0]}.*" for p in packages if p.name == PYTHON]
    return channels.solve([*python, *(p.name for p in packages if p.name not in needed)], as_of=as_of)


def _as_listed(wanted: Wanted, channels: Channels) -> Packages:
    """The very builds if the channels have them here, or else the same versions, as far as those go together."""
    builds = channels.builds(*(spec.name for spec in wanted.specs))
    nearest = {spec.name: found for spec in wanted.specs if (found := _nearest(spec, builds[spec.name]))}
    exact = [each for spec in wanted.specs if (each := nearest.get(spec.name)) and each.build == spec.build]
    is_foreign = bool(wanted.platform) and not subdir_of(channels.platform).startswith(wanted.platform or "")
    if is_foreign:
        scope.notice(scope.Fallback("other platform", wanted.name, wanted.platform or ""))
    elif len(exact) == len(wanted.specs):
        return tuple(exact)
    for_python = {name for name, found in builds.items() if name == PYTHON or any(b.is_for_python for b in found)}
    # Another system's libraries are not this one's, and what runs on them asks for its own.
    names = for_python | (nearest.keys() if is_foreign else {name for name, found in builds.items() if found})
    kept = (nearest.keys(), nearest.keys() & for_python, nearest.keys() & {PYTHON})
    tries = [[f"{name} =={nearest[name].version}" if name in each else name for name in sorted(names)] for each in kept]
    tries[1] = [spec for spec in tries[1] if not is_foreign or spec.split()[0] in for_python]
    if PYTHON not in nearest and wanted.python:
        tries = [[*specs, f"python {'.'.join(wanted.python.split('.')[:2])}.*"] for specs in tries]
    packages = _first_solved(channels, tries, exact or nearest.values())
    _name_stand_ins(wanted, by_name(packages), is_foreign, for_python)
    return packages


def _nearest(spec: Spec, builds: Sequence[CondaPackage]) -> CondaPackage | None:
    same = [each for each in builds if each.version == spec.exact] or [
        b for b in builds if meets(b, f"{spec.name} =={spec.exact}")
    ]
    channel = spec.channel.rstrip("/")
    ranked = sorted(same, key=lambda each: (each.build == spec.build, bool(channel) and each.channel.endswith(channel)))
    return ranked[-1] if ranked else None


def _name_stand_ins(
    wanted: Wanted, taken: Mapping[str, CondaPackage], is_foreign: bool, matter: Collection[str]
) -> None:
    for spec in (spec for spec in wanted.specs if not is_foreign or spec.name in matter):
        if (package := taken.get(spec.name)) is None:
            scope.notice(scope.Fallback("not on an index", spec.name, wanted.name))
        elif not meets(package, f"{spec.name} =={spec.exact}"):
            scope.notice(scope.Fallback("not as listed", f"{spec.name} {package.version}", wanted.name))
        elif spec.build and spec.build != package.build and not is_foreign:
            scope.notice(scope.Fallback("not as listed", f"{spec.name} {package.version}={package.build}", wanted.name))


def _first_solved(channels: Channels, tries: Sequence[Sequence[str]], preferred: Collection[CondaPackage]) -> Packages:
    for specs in tries[:-1]:
        with suppress(Untestable):
            return channels.solve(specs, preferred)
    return channels.solve(tries[-1], preferred)


def channels_of(packages: Iterable[CondaPackage], platform: str) -> Channels:
    return Channels.named(sorted({package.channel for package in packages}), platform)


def placed(
    builds: Sequence[CondaPackage], beside: Sequence[Packages], held: Collection[str], channels: Channels
) -> Packages:
    """One of these builds of a version, in the first set that takes it; or else in the first, with what must move.

    Raises Untestable.
    """
    name, version = builds[0].name, builds[0].version
    for packages in beside:
        present, known = by_name(packages), disagreeing(packages)
        for build in (*(each for each in builds if each == present.get(name)), *reversed(builds)):
            if disagreeing((mixed := present | {name: build}).values()) <= known:
                return tuple(mixed.values())
    others = [package for package in beside[0] if package.name != name]
    known_builds = channels.builds(*(package.name for package in others))

    def can_stay(package: CondaPackage) -> bool:
        same = [package, *(each for each in known_builds[package.name] if each.version == package.version)]
        return any(agree(each, build) for each in same for build in builds)

    staying = [package for package in others if package.name in held or can_stay(package)]
    # What is there only for another package, and cannot stay, is left to that package to ask for.
    needed = {name_in(text) for package in beside[0] for text in package.depends}
    asked = [package for package in others if package in staying or package.name not in needed]
    fixed: Sequence[list[CondaPackage]] = (
        staying,
        [each for each in staying if each.is_for_python or each.name == PYTHON],
        [],
    )
    tries = [
        [f"{name} =={version}", *(f"{p.name} =={p.version}" if p in kept or p.name in held else p.name for p in asked)]
        for kept in fixed
    ]
    return _first_solved(channels, tries, others)
