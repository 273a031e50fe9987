"""Moves a test tool forward where a date resolved it into a release from before this Python.

Such tools reach into the interpreter: pytest 6.2.2 installs on Python 3.10, and then crashes in every test file.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.envs import index, scope, torch_index
from repro.envs.layers import layer_of
from repro.envs.lock import Lock, Pin, Target
from repro.envs.metadata import Distribution
from repro.envs.resolver import Resolution, resolve
from repro.errors import Untestable

_TOOL_CLASSIFIERS = ("Topic :: Software Development :: Testing", "Framework :: Pytest")


def widely_supported(minor: str) -> datetime:
    """A Python comes out each October, and most packages follow by the new year."""
    return datetime(2012 + int(minor.partition(".")[2]), 1, 1, tzinfo=UTC)


def resolve_with_working_tools(asked: Resolution, subject: str | None = None) -> Lock:
    """As `resolve`. The subject stays where it is, and so does a tool that a requirement holds back."""
    lock, since = resolve(asked), widely_supported(asked.target.minor)
    if asked.as_of is None or asked.as_of >= since:
        return lock
    pins = [pin for pin in lock.pins if pin.name != subject and _may_be_a_tool(pin)]
    with scope.Pool(8) as pool:
        later = list(filter(None, pool.map(lambda pin: _later_release(pin, asked, since), pins)))
    # A plugin and its host may be able to move only together.
    for moves in [later, *([each] for each in later if len(later) > 1)] if later else ():
        with suppress(Untestable):
            moved = replace(asked, constraints=(*asked.constraints, *map(str, moves)))
            lock, asked = resolve(moved), moved
            for pin in moves:
                scope.notice(scope.Fallback("tool moved", pin.name, pin.version))
            if moves is later:
                break
    return lock


def _may_be_a_tool(pin: Pin) -> bool:
    """Telling means installing, which for torch is not worth doing before its build is chosen."""
    is_heavy = any(name == "torch" or torch_index.is_gpu_library(name) for name in (pin.name, *pin.needs))
    return not (pin.tree or pin.url or is_heavy)


def _later_release(pin: Pin, asked: Resolution, since: datetime) -> Pin | None:
    if not _is_an_unready_tool(pin, asked.target):
        return None
    stated = map(Requirement, (*asked.requirements, *asked.constraints))
    limits = [each.specifier for each in stated if canonicalize_name(each.name) == pin.name]
    allowed = [
        release
        for release in index.regular(index.releases(pin.name))
        if release.date and release.date < since and not release.obstacle(asked.target)
        if all(limit.contains(release.version) for limit in limits)
    ]
    own = index.parse_version(pin.version)
    return Pin(pin.name, str(allowed[-1].version)) if allowed and own and allowed[-1].version > own else None


def _is_an_unready_tool(pin: Pin, target: Target) -> bool:
    """By its own account: it is for testing, and it does not claim this Python."""
    try:
        found = Distribution.find(layer_of(pin, target), pin.name)
    except Untestable:
        return False
    classifiers = found.field("Classifier") if found else []
    if not found or f"Programming Language :: Python :: {target.minor}" in classifiers:
        return False
    is_for_tests = any(each.startswith(_TOOL_CLASSIFIERS) for each in classifiers)
    return is_for_tests or any("test" in script for script in found.scripts())
