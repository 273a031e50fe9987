"""Moves a test tool forward where a date resolved it into a release from before this Python.

Such tools reach into the interpreter: pytest 6.2.2 installs on Python 3.10, and then crashes in every test file.
"""

from dataclasses import replace
from datetime import UTC, datetime

from packaging.version import Version

from repro.envs import scope, torch_index
from repro.envs.layers import layer_of
from repro.envs.lock import Lock, Pin, Target
from repro.envs.metadata import Distribution
from repro.envs.resolver import Resolution, preferences, resolve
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
        unready = pool.map(lambda pin: _is_an_unready_tool(pin, asked.target), pins)
        tools = [pin for pin, is_unready in zip(pins, unready, strict=True) if is_unready]
    return _with_later(tools, lock, replace(asked, as_of=since), subject) if tools else lock


def _with_later(tools: list[Pin], lock: Lock, asked: Resolution, subject: str | None) -> Lock:
    """All else is preferred as it is, so only what the tools force moves, and to their own time."""
    kept = preferences(lock.without(*(pin.name for pin in tools)))
    held = [str(pin) for pin in lock.pins if pin.name == subject and not pin.url and not pin.tree]
    try:
        later = resolve(replace(asked, preferred=kept, constraints=(*asked.constraints, *held)))
    except Untestable:
        return lock
    moved = [new for old in tools if (new := later.get(old.name)) and Version(new.version) > Version(old.version)]
    for pin in moved:
        scope.notice(scope.Fallback("tool moved", pin.name, pin.version))
    return later if moved else lock


def _may_be_a_tool(pin: Pin) -> bool:
    """Telling means installing, which for torch is not worth doing before its build is chosen."""
    is_heavy = any(name == "torch" or torch_index.is_gpu_library(name) for name in (pin.name, *pin.needs))
    return not (pin.tree or pin.url or is_heavy)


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
