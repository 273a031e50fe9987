"""Finds the values that separate failing cells from passing ones, and the neighbours between which a cell flips."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

Values = Mapping[str, str]


def separating(failing: Sequence[Values], passing: Sequence[Values]) -> dict[str, list[str]] | None:
    """The fewest conditions `key is one of values` that every failing cell meets and no passing one, or None."""
    shared = [key for key in failing[0] if all(key in cell for cell in failing)]
    conditions = {key: list(dict.fromkeys(cell[key] for cell in failing)) for key in shared}

    def admits_a_pass(kept: Mapping[str, list[str]]) -> bool:
        allowed = {key: set(values) for key, values in kept.items()}
        return any(all(cell.get(key) in values for key, values in allowed.items()) for cell in passing)

    if admits_a_pass(conditions):
        return None
    for key in sorted(shared, key=lambda key: -len(conditions[key])):
        fewer = {other: values for other, values in conditions.items() if other != key}
        conditions = conditions if admits_a_pass(fewer) else fewer
    return conditions


def flips_along(
    key: str, order: Sequence[str], cells: Sequence[tuple[Values, bool]]
) -> Iterator[tuple[Values, Values]]:
    """A passing and a failing cell that are neighbours in `key` and agree in the rest, once a pair of values."""
    lines: dict[tuple[tuple[str, str], ...], list[tuple[Values, bool]]] = {}
    for values, passed in cells:
        if key in values:
            lines.setdefault(tuple(pair for pair in values.items() if pair[0] != key), []).append((values, passed))
    rank = {value: index for index, value in enumerate(order)}
    seen = set()
    for line in lines.values():
        for (one, one_passed), (other, other_passed) in pairwise(sorted(line, key=lambda cell: rank[cell[0][key]])):
            good, bad = (one, other) if one_passed else (other, one)
            if one_passed != other_passed and (good[key], bad[key]) not in seen:
                seen.add((good[key], bad[key]))
                yield good, bad
