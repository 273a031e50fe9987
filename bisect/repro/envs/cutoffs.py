"""What a resolution as of a date has to concede: later files for some packages, builds from source for others."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from repro.envs import index, scope
from repro.envs.lock import Target


@dataclass
class Leeway:
    """What has been conceded so far, one package at a time."""

    target: Target
    as_of: datetime | None
    pins: tuple[tuple[str, str], ...]
    """The names and versions that are pinned exactly. No date applies to them."""
    later: dict[str, datetime | None] = field(default_factory=dict)
    undated: set[str] = field(default_factory=set)
    """Packages for which uv sees no upload times, and so would see no files."""
    built: set[str] = field(default_factory=set)
    all_built: bool = False
    oldest_tools: bool = False

    def __post_init__(self) -> None:
        self.later |= dict.fromkeys(name for name, _ in self.pins)

    def options(self) -> list[str]:
        """For uv."""
        options = (
            [] if self.all_built else ["--only-binary", ":all:", *(f"--no-binary={n}" for n in sorted(self.built))]
        )
        if self.as_of:
            options += ["--exclude-newer", self.as_of.isoformat()]
            for name, moment in (self.later | dict.fromkeys(sorted(self.undated))).items():
                options += ["--exclude-newer-package", f"{name}={moment.isoformat() if moment else 'false'}"]
        return options

    def limits(self) -> dict[str, str]:
        """For the packages that uv cannot date and another index can, a constraint that does what the date would."""
        found = {name: _limit(name, self.later.get(name, self.as_of)) for name in sorted(self.undated) if self.as_of}
        return {name: limit for name, limit in found.items() if limit}

    def exempt_undated(self, names: Iterable[str]) -> bool:
        """Whether any of these is newly found to be undated."""
        unknown = sorted(set(names) - self.undated)
        with scope.Pool(8) as pool:
            found = {name for name, lacks in zip(unknown, pool.map(_lacks_times, unknown), strict=True) if lacks}
        self.undated |= found
        return bool(found)

    def concede(self, output: str) -> bool:
        """Changes the least that uv's complaint calls for. False if nothing is left to change."""
        steps = (self._older_tools, self._builds_by_url, self._single_packages, self._every_date, self._every_build)
        return any(step(output) for step in steps)

    def _older_tools(self, output: str) -> bool:
        if self.oldest_tools or "The build backend returned an error" not in output or "setuptools" not in output:
            return False
        self.oldest_tools = True
        self.later |= {"setuptools": None, "wheel": None}
        return True

    def _builds_by_url(self, output: str) -> bool:
        names = set(re.findall(r"Building source distributions for `([\w.-]+)` is disabled", output)) - self.built
        self.built |= names
        return bool(names)

    def _single_packages(self, output: str) -> bool:
        without_wheels = set(re.findall(r"Wheels are required for `([\w.-]+)`", output)) - self.built
        held = (set(re.findall(r"([\w.-]+)(?:>=?[\w.]+, ?)?<", output)) & set(self.limits())) - without_wheels
        too_new = {name for name in filtered_by_date(output) | held if self.later.get(name, self.as_of) is not None}
        for name in sorted(too_new):
            # What a pin forces existed when the pin was released.
            forced = self._newest_pin()
            is_later = forced and self.as_of and forced > self.as_of and name not in self.later
            self.later[name] = forced if is_later else None
        for name in sorted(without_wheels - too_new):
            first_wheel = None if name in self.later else _first_wheel_after(name, self.target, self.as_of)
            if first_wheel:
                self.later[name] = index.cutoff_after(first_wheel)
            else:
                self.built.add(name)
        return bool(too_new or without_wheels)

    def _every_date(self, output: str) -> bool:
        if self.as_of is None or not re.search(r"exclude.newer|upload date|publish time|no versions? of", output):
            return False
        self.as_of, self.later = None, {}
        return True

    def _every_build(self, output: str) -> bool:
        if self.all_built or not re.search(r"no usable wheels|building from source is disabled", output):
            return False
        self.all_built = True
        return True

    def _newest_pin(self) -> datetime | None:
        pinned = (index.release_of(index.releases(name), index.parse_version(version)) for name, version in self.pins)
        dates = [release.date for release in pinned if release and release.date]
        return index.cutoff_after(max(dates)) if dates else None


def filtered_by_date(output: str) -> set[str]:
    """The packages of which uv says that a date hid the files."""
    return set(re.findall(r"`([\w.-]+)` was filtered by `exclude-newer", output))


def _lacks_times(name: str) -> bool:
    return any(all(file.dated_by or not file.uploaded for file in each.files) for each in index.releases(name))


def _limit(name: str, cutoff: datetime | None) -> str | None:
    """A release that nobody dates is allowed."""
    known = index.releases(name)
    too_new = {each.version.public for each in known if cutoff and each.date and each.date >= cutoff}
    versions = list(dict.fromkeys(each.version.public for each in known))
    allowed = [version for version in versions if version not in too_new]
    if not too_new or not allowed:
        return None
    between = [version for version in versions[: versions.index(allowed[-1])] if version in too_new]
    return ",".join((f"{name}<={allowed[-1]}", *(f"!={version}" for version in between)))


def _first_wheel_after(name: str, target: Target, as_of: datetime | None) -> datetime | None:
    """For a compiled package that is older than this Python: a later wheel beats a build that would fail."""
    known = [release for release in index.regular(index.releases(name)) if release.date]
    earlier = [release for release in known if as_of and release.date and release.date < as_of]
    if not as_of or (earlier and not earlier[-1].has_any_wheel):
        return None
    times = [file.uploaded for release in known for file in release.wheels(target) if file.uploaded]
    later = [moment for moment in times if moment > as_of.timestamp()]
    return datetime.fromtimestamp(min(later), UTC) if later else None
