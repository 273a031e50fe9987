"""Chooses a Python where the scenario names none."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime

from repro import progress
from repro.envs import interpreters
from repro.envs.lock import Target
from repro.envs.releases import MINORS, Release
from repro.envs.resolver import pinned_release
from repro.envs.tools import widely_supported
from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.scripts.reading import pythons_allowed

_OWN = f"{sys.version_info.major}.{sys.version_info.minor}"
_OLDEST_BY_CHOICE = 8
_COMMONEST_PLATFORM = "x86_64-manylinux_2_36"


def python_for(scenario: Scenario, ends: Sequence[Release] = (), date: datetime | None = None) -> str:
    """One that the ends and the pins have wheels for: an installed one if possible, and one of their time."""
    if scenario.python:
        return scenario.python
    named = [*ends, *filter(None, map(pinned_release, scenario.requirements))]
    oldest = min(filter(None, (date, *(release.date for release in ends))), default=None)
    host = interpreters.host_platform()
    # A release with no wheel for this machine may still run in a container, on the platform that has most wheels.
    platforms = [host] if host.startswith("x86_64-manylinux") else [host, _COMMONEST_PLATFORM]

    def fit(minor: str) -> list[tuple[int, int]]:
        return [
            (sum(not each.obstacle(target) for each in named), sum(bool(each.wheels(target)) for each in named))
            for target in (Target(f"{minor}.99", platform) for platform in platforms)
        ]

    def rank(minor: str) -> tuple[bool, bool, bool, int]:
        number = int(minor.partition(".")[2])
        # Compiled dependencies have wheels only for the Pythons that existed when they were released.
        of_their_time = oldest is None or number <= _OLDEST_BY_CHOICE or widely_supported(minor) < oldest
        is_installed = interpreters.installed(minor) is not None
        return (
            is_installed,
            of_their_time and number >= _OLDEST_BY_CHOICE,
            minor == _OWN,
            number if of_their_time else -number,
        )

    existing = [minor for minor in MINORS if minor == _OWN or widely_supported(minor) < datetime.now(UTC)]
    existing = _allowed_by_the_script(scenario, existing)
    best_fit = max(map(fit, existing))
    fitting = [minor for minor in existing if fit(minor) == best_fit]
    is_own = _OWN in fitting and rank(_OWN)[1]
    chosen = _OWN if is_own else max(fitting, key=rank)
    if chosen != _OWN:
        progress.note(f"Using Python {chosen}, which suits these versions. --python names another.")
    return chosen


def _allowed_by_the_script(scenario: Scenario, minors: list[str]) -> list[str]:
    allowed = pythons_allowed(scenario)
    if not allowed:
        return minors
    if fitting := [each for each in minors if any(f"{each}.{patch}" in allowed for patch in range(30))]:
        return fitting
    raise BadInput(f"The script requires Python {allowed}, and there is none such.", "Name one with --python.")
