"""Resolves requirements into a lock with uv, as of a date, keeping preferred versions and preferring wheels."""

import json
import re
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.envs import cache, index
from repro.envs.builds import run_build
from repro.envs.index_settings import index_settings
from repro.envs.layers import oldest_tools
from repro.envs.lock import Lock, Pin, Target
from repro.envs.releases import Release
from repro.envs.uv import UvFailed
from repro.errors import MachineTrouble, Untestable
from repro.secrets import redact

# How long a lock "as of today" stands.
_TODAY_SECONDS = 6 * 3600
_MOST_RELAXATIONS = 25


@dataclass(frozen=True)
class Resolution:
    """All that a lock depends on, so it never depends on what was resolved before."""

    target: Target
    requirements: tuple[str, ...]
    as_of: datetime | None = None
    """Files uploaded later are ignored, except for exact pins and what they force. None means today."""
    preferred: tuple[str, ...] = ()
    """Pins, as `name==version`, that stay unless a requirement forces them to move."""
    constraints: tuple[str, ...] = ()
    """Limits on packages that are installed only if something requires them."""
    provided: tuple[str, ...] = ()
    """Packages that come from elsewhere: requirements on them are ignored."""


def exact_version(requirement: Requirement) -> str | None:
    exact = (
        spec.version for spec in requirement.specifier if spec.operator in ("==", "===") and "*" not in spec.version
    )
    return next(exact, None)


def pinned_release(text: str) -> Release | None:
    requirement = Requirement(text)
    version = exact_version(requirement)
    return index.release_of(index.releases(requirement.name), index.parse_version(version)) if version else None


def preferences(lock: Lock) -> tuple[str, ...]:
    return tuple(
        f"{pin.name}=={pin.version.partition('+')[0] if pin.index else pin.version}"
        for pin in lock.pins
        if not pin.url and not pin.tree
    )


def resolve(resolution: Resolution) -> Lock:
    """Raises Untestable where the requirements cannot be met."""
    if not resolution.requirements:
        return Lock(resolution.target, ())
    path = cache.area("locks") / f"{cache.digest(asdict(resolution), index_settings().key)}.json"
    with cache.exclusive(path):
        stored = _stored(path)
        if stored is None or not _stands(resolution, path, stored):
            try:
                stored = _relaxing(resolution)
                cache.write_whole(path, json.dumps(stored if isinstance(stored, str) else list(map(asdict, stored))))
            except MachineTrouble:
                if stored is None:
                    raise
    if isinstance(stored, str):
        raise Untestable(f"it cannot be resolved: {stored}")
    return Lock.of(resolution.target, stored)


def _stands(resolution: Resolution, path: Path, stored: list[Pin] | str) -> bool:
    made = path.stat().st_mtime
    is_past = resolution.as_of is not None and resolution.as_of.timestamp() < made and not isinstance(stored, str)
    return is_past or time.time() - made < _TODAY_SECONDS


def _stored(path: Path) -> list[Pin] | str | None:
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, str):
            return data
        return [Pin(**row | {"hashes": tuple(row["hashes"]), "needs": tuple(row["needs"])}) for row in data]
    except (OSError, ValueError, TypeError, KeyError):
        return None


@dataclass
class _Leeway:
    """What has been conceded so far, one package at a time."""

    as_of: datetime | None
    later: dict[str, datetime | None] = field(default_factory=dict)
    built: set[str] = field(default_factory=set)
    all_built: bool = False
    oldest_tools: bool = False


def _relaxing(resolution: Resolution) -> list[Pin] | str:
    """The pins, or the reason why there are none."""
    pinned = [Requirement(text) for text in (*resolution.requirements, *resolution.constraints)]
    exact = {canonicalize_name(each.name) for each in pinned if exact_version(each)}
    leeway = _Leeway(resolution.as_of, dict.fromkeys(exact))
    reason = ""
    for _ in range(_MOST_RELAXATIONS):
        try:
            return _compile(resolution, leeway)
        except UvFailed as failure:
            reason = reason if leeway.oldest_tools else failure.reason
            if not _concede(resolution, leeway, failure.output):
                break
    return reason


def _concede(resolution: Resolution, leeway: _Leeway, output: str) -> bool:
    """Changes the least that uv's complaint calls for. False if nothing is left to change."""
    if not leeway.oldest_tools and "The build backend returned an error" in output and "setuptools" in output:
        leeway.oldest_tools = True
        leeway.later |= {"setuptools": None, "wheel": None}
        return True
    if by_url := set(re.findall(r"Building source distributions for `([\w.-]+)` is disabled", output)) - leeway.built:
        leeway.built |= by_url
        return True
    without_wheels = set(re.findall(r"Wheels are required for `([\w.-]+)`", output)) - leeway.built
    too_new = set(re.findall(r"`([\w.-]+)` was filtered by `exclude-newer", output))
    too_new = {name for name in too_new if leeway.later.get(name, leeway.as_of) is not None}
    for name in sorted(too_new):
        # What a pin forces existed when the pin was released.
        dates = [release.date for text in resolution.requirements if (release := pinned_release(text)) and release.date]
        forced = index.cutoff_after(max(dates)) if dates else None
        is_later = forced and leeway.as_of and forced > leeway.as_of and name not in leeway.later
        leeway.later[name] = forced if is_later else None
    for name in sorted(without_wheels - too_new):
        first_wheel = None if name in leeway.later else _first_wheel_after(name, resolution.target, leeway.as_of)
        if first_wheel:
            leeway.later[name] = index.cutoff_after(first_wheel)
        else:
            leeway.built.add(name)
    if too_new or without_wheels:
        return True
    if leeway.as_of is not None and re.search(r"exclude.newer|upload date|publish time|no versions? of", output):
        leeway.as_of, leeway.later = None, {}
        return True
    if not leeway.all_built and re.search(r"no usable wheels|building from source is disabled", output):
        leeway.all_built = True
        return True
    return False


def _first_wheel_after(name: str, target: Target, as_of: datetime | None) -> datetime | None:
    """For a compiled package that is older than this Python: a later wheel beats a build that would fail."""
    known = [release for release in index.regular(index.releases(name)) if release.date]
    earlier = [release for release in known if as_of and release.date and release.date < as_of]
    if not as_of or (earlier and not earlier[-1].has_any_wheel):
        return None
    times = [file.uploaded for release in known for file in release.wheels(target) if file.uploaded]
    later = [moment for moment in times if moment > as_of.timestamp()]
    return datetime.fromtimestamp(min(later), UTC) if later else None


def _compile(resolution: Resolution, leeway: _Leeway) -> list[Pin]:
    command = ["pip", "compile", "-", "--quiet", "--generate-hashes", "--no-header", "--annotation-style", "line"]
    command += oldest_tools() if leeway.oldest_tools else []
    if not leeway.all_built:
        command += ["--only-binary", ":all:", *(f"--no-binary={name}" for name in sorted(leeway.built))]
    if leeway.as_of:
        command += ["--exclude-newer", leeway.as_of.isoformat()]
        for name, moment in leeway.later.items():
            command += ["--exclude-newer-package", f"{name}={moment.isoformat() if moment else 'false'}"]
    lists = {
        "--output-file": resolution.preferred,
        "--constraints": resolution.constraints,
        "--excludes": resolution.provided,
    }
    with (
        cache.disk_errors(),
        cache.temporary_folder("locks") as folder,
    ):
        for option, lines in lists.items():
            path = Path(folder, f"{option[2:]}.txt")
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            command += [option, str(path)]
        run_build(resolution.target, command, stdin="\n".join(resolution.requirements))
        return _parse(Path(folder, "output-file.txt").read_text(encoding="utf-8"))


def _parse(text: str) -> list[Pin]:
    entries: dict[str, tuple[Requirement, list[str]]] = {}
    needs: dict[str, list[str]] = defaultdict(list)
    for line in re.sub(r"\\\n|\n\s+(?=#)", " ", text).splitlines():
        if line.strip() and not line.lstrip().startswith(("#", "-")):
            body, _, via = line.partition("# via")
            requirement, *hashes = (part.strip() for part in body.split("--hash="))
            parsed = Requirement(requirement)
            name = canonicalize_name(parsed.name)
            entries[name] = parsed, hashes
            for parent in via.split(","):
                needs[canonicalize_name(parent.strip())].append(name)
    return [
        Pin(
            name,
            exact_version(parsed) or "0",
            tuple(hashes),
            url=parsed.url and redact(parsed.url).replace("***@", "git@" if "ssh://" in parsed.url else ""),
            needs=tuple(needs[name]),
        )
        for name, (parsed, hashes) in entries.items()
    ]
