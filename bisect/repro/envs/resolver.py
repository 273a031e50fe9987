"""Resolves requirements into a lock with uv, as of a date, keeping preferred versions and preferring wheels."""

import re
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.envs import cache, index, local_packages, origins, scope
from repro.envs.builds import run_build
from repro.envs.cutoffs import Leeway, filtered_by_date
from repro.envs.indexes import extras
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
    listed: Pin | None = None
    """The subject as the index lists it now. Some let a release be replaced, and a lock of its old files is stale."""

    @property
    def key(self) -> str:
        parts = asdict(replace(self, listed=None))
        del parts["listed"]
        parts["target"] = {name: value for name, value in parts["target"].items() if value}
        return cache.digest(parts, extras.in_use().key)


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
    return tuple(f"{pin.name}=={pin.release}" for pin in lock.pins if not pin.url and not pin.tree)


def resolve(resolution: Resolution) -> Lock:
    """Raises Untestable where the requirements cannot be met."""
    local = local_packages.split(resolution.requirements, resolution.target)
    provided = (*resolution.provided, *(pin.name for pin in local.pins))
    rest = replace(resolution, requirements=local.requirements, provided=provided)
    answer = _answer(rest) if rest.requirements else _Answer()
    for fallback in answer.fallbacks:
        scope.notice(fallback)
    if answer.reason:
        raise Untestable(f"it cannot be resolved: {answer.reason}")
    return Lock.of(resolution.target, (*answer.pins, *local.pins))


@dataclass(frozen=True)
class _Answer:
    pins: tuple[Pin, ...] = ()
    reason: str = ""
    """Why there are no pins."""
    fallbacks: tuple[scope.Fallback, ...] = ()
    local_state: str = ""
    """Of the folders of wheels that it drew on."""


def _answer(resolution: Resolution) -> _Answer:
    path = cache.area("locks") / f"{resolution.key}.json"
    with cache.exclusive(path):
        stored = _stored(path)
        if stored and _has_other_files(resolution, stored):
            stored = None
        if stored is None or not _stands(resolution, path, stored):
            try:
                found = _relaxing(resolution)
                stored = replace(found, local_state=_local_state(resolution, found))
                cache.write_note(path, asdict(stored))
            except MachineTrouble:
                if stored is None:
                    raise
    return stored


def _has_other_files(resolution: Resolution, stored: _Answer) -> bool:
    listed = resolution.listed
    locked = next((pin.hashes for pin in stored.pins if listed and pin.identity == listed.identity), ())
    is_replaced = listed and listed.hashes and locked and set(locked).isdisjoint(listed.hashes)
    return bool(is_replaced) or stored.local_state != _local_state(resolution, stored)


def _local_state(resolution: Resolution, answer: _Answer) -> str:
    missing = map(canonicalize_name, re.findall(r"\b[A-Za-z][\w.-]*", answer.reason))
    names = (*_names(resolution), *(pin.name for pin in answer.pins), *missing)
    return origins.local_state(names, extras.in_use())


def _names(resolution: Resolution) -> list[str]:
    return [canonicalize_name(each.name) for each in map(Requirement, resolution.requirements) if not each.url]


def _stands(resolution: Resolution, path: Path, stored: _Answer) -> bool:
    made = path.stat().st_mtime
    is_settled = not stored.reason and not any(each.kind == "undated" for each in stored.fallbacks)
    is_past = resolution.as_of is not None and resolution.as_of.timestamp() < made and is_settled
    return is_past or time.time() - made < _TODAY_SECONDS


def _stored(path: Path) -> _Answer | None:
    data: Any = cache.read_note(path, or_plain=True)
    if isinstance(data, list):  # Format 1 stored the pins alone.
        data = asdict(_Answer()) | {"pins": data}
    try:
        pins = (Pin(**row | {"hashes": tuple(row["hashes"]), "needs": tuple(row["needs"])}) for row in data["pins"])
        fallbacks = (scope.Fallback(**row) for row in data["fallbacks"])
        return _Answer(tuple(pins), data["reason"], tuple(fallbacks), data["local_state"])
    except (TypeError, KeyError):
        return None


def _relaxing(resolution: Resolution) -> _Answer:
    stated = map(Requirement, (*resolution.requirements, *resolution.constraints))
    pins = tuple((canonicalize_name(each.name), version) for each in stated if (version := exact_version(each)))
    leeway, reason = Leeway(resolution.target, resolution.as_of, pins), ""
    # With several indexes uv would not complain of an undated package, but take its namesake from another.
    if resolution.as_of and len(extras.in_use().indexes) > 1:
        leeway.exempt_undated(_names(resolution))
    for _ in range(_MOST_RELAXATIONS):
        try:
            found = _compile(resolution, leeway)
            lost = (index.fallback_for(pin.name) for pin in found if pin.name in leeway.undated)
            return _Answer(tuple(found), fallbacks=tuple(filter(None, lost)))
        except UvFailed as failure:
            reason = reason if leeway.oldest_tools else failure.reason
            if not _exempts_undated(resolution, leeway, failure.output) and not leeway.concede(failure.output):
                break
    return _Answer(reason=reason or "uv gave no reason")


def _exempts_undated(resolution: Resolution, leeway: Leeway, output: str) -> bool:
    """uv names one undated package at a time, so the first brings in all that today's lock has."""
    if not leeway.exempt_undated(filtered_by_date(output)):
        return False
    leeway.exempt_undated(pin.name for pin in _answer(replace(resolution, as_of=None)).pins if not pin.url)
    return True


def _compile(resolution: Resolution, leeway: Leeway) -> list[Pin]:
    command = ["pip", "compile", "-", "--quiet", "--generate-hashes", "--no-header", "--annotation-style", "line"]
    command += [*(oldest_tools() if leeway.oldest_tools else []), *leeway.options()]
    lists = {
        "--output-file": resolution.preferred,
        "--constraints": (*resolution.constraints, *leeway.limits().values()),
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
