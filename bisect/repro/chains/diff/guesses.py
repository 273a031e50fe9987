"""What a good side may have had that its files do not say. Each is tried only once it has failed without."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from repro.chains.bump.states.listed import on_the_index
from repro.chains.releases import release_of
from repro.envs import index
from repro.envs.lock import PYTHON, Lock, Pin, Target
from repro.envs.lockfiles.formats import Side, python_named
from repro.envs.releases import MINORS
from repro.envs.scope import Fallback
from repro.envs.tools import widely_supported
from repro.explain.suspects import suspects
from repro.verdict.failure import Failure

_OF_SETUPTOOLS = re.compile(r"\b(?:pkg_resources|setuptools)\b")
_OLDEST_GUESSED = MINORS.index("3.8")


class Failed(NamedTuple):
    """A good side that was rebuilt, and failed."""

    side: Side
    name: str
    lock: Lock
    failures: tuple[Failure, ...]
    other: Lock
    """The bad side's."""


class Guess(NamedTuple):
    side: Side
    fallback: Fallback


def with_setuptools(failed: Failed) -> Guess | None:
    """`pip freeze` leaves it out before Python 3.12, when every new environment came with it."""
    listing = failed.side.listing
    texts = (text for each in failed.failures for text in (*each.texts, *(frame.file for frame in each.frames)))
    if not listing or not listing.hides_tools or any(pin.name == "setuptools" for pin in listing.pins):
        return None
    if not any(map(_OF_SETUPTOOLS.search, texts)):
        return None
    time, known = _time_of(failed), index.regular(index.releases("setuptools"))
    fitting = [each for each in known if each.wheels(failed.lock.target)]
    if not (earlier := [each for each in fitting if (each.date or time) <= time] or fitting[:1]):
        return None
    pin = Pin("setuptools", str(earlier[-1].version))
    side = replace(failed.side, listing=replace(listing, pins=(*listing.pins, pin)))
    return Guess(side, Fallback("guessed", f"setuptools {pin.version}", failed.name))


def with_the_others_packages(failed: Failed) -> Guess | None:
    """MLflow logs what a model needs, and not what the script around it imports."""
    listing = failed.side.listing
    if not listing or listing.is_whole or not any(each.type == "ModuleNotFoundError" for each in failed.failures):
        return None
    lacking = (pin for pin in failed.other.pins if not failed.lock.get(pin.name) and pin.name != "setuptools")
    if _points_to_python(failed) or not (pins := [pin for pin in lacking if not pin.tree and on_the_index(pin)]):
        return None
    side = replace(failed.side, listing=replace(listing, pins=(*listing.pins, *pins)))
    return Guess(side, Fallback("guessed", "the bad side's other packages", failed.name))


def on_a_python_of_its_time(failed: Failed) -> Guess | None:
    time = _time_of(failed)
    earlier = [minor for minor in _older_pythons(failed) if widely_supported(minor) < time]
    is_too_new = widely_supported(failed.lock.target.minor) > time
    return _on(earlier[-1], failed) if earlier and is_too_new else None


def on_its_oldest_python(failed: Failed) -> Guess | None:
    """Many keep a Python for years. That is worth another environment only where the failure points to it."""
    older = _older_pythons(failed) if _points_to_python(failed) else []
    return _on(older[0], failed) if older else None


GUESSES: tuple[Callable[[Failed], Guess | None], ...] = (
    with_setuptools, with_the_others_packages, on_a_python_of_its_time, on_its_oldest_python
)  # fmt: skip


def _on(python: str, failed: Failed) -> Guess:
    return Guess(replace(failed.side, python=python), Fallback("guessed", f"Python {python}", failed.name))


def _points_to_python(failed: Failed) -> bool:
    return PYTHON in suspects(failed.failures, (), lambda _: ())


def _older_pythons(failed: Failed) -> list[str]:
    """Those that have the wheels that this one has. None if the side says which it had."""
    target = failed.lock.target
    if python_named(replace(failed.side, python=None)) or target.conda:
        return []
    releases = filter(None, (release_of(failed.lock, pin.name) for pin in failed.lock.pins))
    built = [each for each in releases if each.wheels(target)]
    older = MINORS[_OLDEST_GUESSED : MINORS.index(target.minor)]
    return [minor for minor in older if all(each.wheels(Target(f"{minor}.99", target.platform)) for each in built)]


def _time_of(failed: Failed) -> datetime:
    """That of its newest package. What it has only because the other side does says nothing."""
    listed = {pin.name for pin in (failed.side.listing or failed.lock).pins}
    releases = filter(None, (release_of(failed.lock, name) for name in listed))
    return failed.side.as_of or max(filter(None, (each.date for each in releases)), default=datetime.now(UTC))
