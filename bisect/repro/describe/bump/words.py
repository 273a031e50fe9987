"""The small parts of which the answers of `bump`, `upgrade` and `bounds` are made."""

from collections.abc import Callable, Iterator, Sequence

from repro.journal.ranges import Symptom

Quote = Callable[[str], str]
"""Sets off a text that came from elsewhere."""
Listing = tuple[str, str, Sequence[str]]
"""A title, the language of the lines, and the lines."""

MOST_LISTED = 8


def listed(items: Sequence[str], most: int = MOST_LISTED) -> str:
    shown = [*items[:most], *([f"{len(items) - most} more"] if items[most:] else [])]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def symptom_rows(symptom: Symptom, quote: Quote) -> Iterator[tuple[str, str]]:
    yield "failure", quote(symptom.failure)
    if symptom.where:
        yield "at", quote(symptom.where) + (f"  {quote(symptom.code)}" if symptom.code else "")
    if symptom.tests:
        yield "tests", listed([quote(test) for test in symptom.tests], 3)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
