"""The deprecations that a trial heard under lines of the user's code."""

from contextlib import suppress
from dataclasses import dataclass

from repro.runners.outcome import Outcome


@dataclass(frozen=True)
class Deprecation:
    category: str
    """Empty for one that a filter hid, or that was logged."""
    message: str
    file: str
    line: int
    """With `file`, the innermost line of the user's code on the stack."""
    source: str = ""
    """The installed file that gave it, such as pandas/core/frame.py. Empty for compiled code and the user's own."""
    test: str = ""

    @property
    def module(self) -> str:
        return self.source.partition("/")[0].removesuffix(".py")


def deprecations_in(outcome: Outcome) -> tuple[Deprecation, ...]:
    """In the order in which they came, and each message once for a line."""
    found: dict[tuple[str, str, int], Deprecation] = {}
    for note in outcome.noted("deprecation"):
        with suppress(KeyError, TypeError, ValueError):
            message = " ".join(str(note["message"]).split())
            place = str(note["file"]), int(note["line"])
            heard = Deprecation(str(note["category"]), message, *place, str(note["source"]), str(note["test"]))
            if (message, *place) not in found or not found[message, *place].category:
                found[message, *place] = heard
    return tuple(found.values())
