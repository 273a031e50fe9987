"""A change in output as a failure: what a trial showed, and the failure that it is where that differs."""

from collections.abc import Sequence
from functools import lru_cache

from repro.envs.lock import Lock
from repro.payload.showing.difference import Difference
from repro.payload.showing.edits import edits, tokens, versions_between
from repro.payload.showing.items import Item, Shown, shown_in
from repro.runners.outcome import Outcome
from repro.verdict.fingerprint import Failure
from repro.verdict.tracebacks import Frame

_LONGEST_QUOTE = 60
difference_in = lru_cache(maxsize=64)(Difference.from_json)


def shown_by(outcome: Outcome, lock: Lock) -> Shown:
    versions = {pin.name: pin.version for pin in lock.pins} | {"python": lock.target.python}
    return shown_in(outcome.notes, [rank.stdout for rank in outcome.ranks], versions)


def failures_by_output(hunted: Sequence[Difference], shown: Shown, own: tuple[Failure, ...]) -> tuple[Failure, ...]:
    """`own` are the ways in which the trial failed by itself. Output that is missing then proves nothing."""
    found, is_whole = [], True
    for difference in hunted:
        side, has_item = difference.side(shown), bool(difference.item_in(shown).text)
        is_whole = is_whole and difference.stops and (has_item or not difference.good.text) and side is not None
        if side == "bad" and (not own or (has_item and difference.words[1])):
            found.append(failure_of(difference, difference.towards(shown, "bad") or difference))
        elif side is None and not own:
            other = difference.towards(shown, "bad") or difference
            found.append(failure_of(other, other, "output differs in another way"))
    return (*found, *(() if is_whole else own))


def failure_of(hunted: Difference, seen: Difference, label: str = "output differs") -> Failure:
    """`seen` is the hunted difference as this trial has it."""
    (expected, actual), item = seen.texts(), hunted.good
    label = label.replace("output", {"file": item.name, "warnings": "a warning"}.get(item.source, "output"))
    return Failure(
        "output",
        label,
        " -> ".join(_brief(expected, actual, seen)),
        (item.rank,),
        detail=repr((label, item.key, hunted.aspect, hunted.edit[:2], hunted.words[1][:200])),
        place=place_of(item),
        expected=expected,
        actual=actual,
        difference=hunted.to_json(),
    )


def place_of(item: Item) -> tuple[Frame, ...] | None:
    return (Frame(item.name, item.line, "<module>", item.code),) if item.line else None


def brief(difference: Difference) -> str:
    return " -> ".join(_brief(*difference.texts(), difference))


def _brief(expected: str, actual: str, difference: Difference) -> list[str]:
    """On one line, from shortly before the place where they part."""
    old, new = (" ".join(text.split()) for text in (expected, actual))
    old, new = (repr(expected), repr(actual)) if old == new else (old, new)
    changes = edits(old, new, difference.tolerance, versions_between(*difference.versions))
    own = (each for each in changes if "".join(tokens(new)[each.new_start : each.new_end]) == difference.words[1])
    edit = next(own, next(iter(changes), None))
    quotes = []
    for text, at in ((old, edit.start if edit else 0), (new, edit.new_start if edit else 0)):
        start = max(len("".join(tokens(text)[:at])) - _LONGEST_QUOTE // 4, 0)
        start = start if max(len(old), len(new)) > _LONGEST_QUOTE else 0
        end = start + _LONGEST_QUOTE
        quotes.append("..." * (start > 0) + text[start:end] + "..." * (end < len(text)) or "(nothing)")
    return quotes
