"""The answers of `upgrade` and `bounds`. Each is a bump's answer with more keys, and validates itself likewise."""

from collections.abc import Mapping
from typing import Any, Literal

from repro.journal.bump import Break, Bump, Part


class Symptom(Part):
    """One way in which tests fail at a release."""

    failure: str
    tests: tuple[str, ...] = ()
    where: str = ""
    """The innermost line of the project's own code, as `file:line`."""
    code: str = ""
    advice: tuple[str, ...] = ()


class BreakAhead(Break):
    """Its `failure`, `where` and `code` are those of its first symptom."""

    where: str = ""
    code: str = ""
    advice: tuple[str, ...] = ()
    symptoms: tuple[Symptom, ...] = ()
    candidates: tuple[str, ...] = ()
    hides: bool = False
    """Whether it stops its tests before they reach whatever else would break them."""
    mended: bool = False
    """Whether it is gone again with the newest of everything."""


class Deprecated(Part):
    where: str
    message: str
    category: str = ""
    package: str = ""
    """The top-level module that warned, where that is known."""


class Held(Part):
    """A package that stays below its newest release."""

    package: str
    at: str
    newest: str
    cause: Literal["break", "conflict", "cap", "python", "requirements"]
    detail: str = ""
    """The first bad release, the failure, the declared cap, or why the newest does not install."""


class Upgrade(Bump):
    mode: Literal["upgrade"] = "upgrade"
    breaks: tuple[BreakAhead, ...] = ()
    deprecations: tuple[Deprecated, ...] = ()
    held: tuple[Held, ...] = ()
    upgraded: tuple[str, ...] = ()
    """The pins of the safe set that differ from the present state's."""


class Bound(Part):
    package: str
    declared: str | None
    """The floor as it is written. None where there is none."""
    lowest_passing: str | None = None
    """None if the floor is untested."""
    verdict: Literal["true", "false", "missing", "untested"] = "untested"
    requirement: str = ""
    python: str = ""
    lowest_tested: str | None = None
    """For a floor that cannot be installed, the lowest release that can. It passed."""
    last_failing: str | None = None
    symptom: Symptom | None = None
    """Of `last_failing`."""
    note: str = ""


class Together(Part):
    """All floors in one trial."""

    python: str
    pins: tuple[str, ...]
    failure: str = ""
    """Empty if it passed."""


class Bounds(Bump):
    mode: Literal["bounds"] = "bounds"
    bounds: tuple[Bound, ...] = ()
    together: tuple[Together, ...] = ()


KINDS: Mapping[str, type[Bump]] = {"bump": Bump, "upgrade": Upgrade, "bounds": Bounds}


def answer_in(data: Any) -> Bump:
    """Of whichever command wrote it. Raises ValidationError."""
    mode = data.get("mode") if isinstance(data, dict) else None
    return KINDS.get(str(mode), Bump).model_validate(data)
