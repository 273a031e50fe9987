"""Which of a project's groups, extras and workspace members are installed."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

FOR_DEVELOPMENT = frozenset({"dev", "develop", "development"})
FOR_TESTS = FOR_DEVELOPMENT | {"test", "tests", "testing"}
EVERY = "*"
"""Stands for all names, even where one is called `all`."""


def normalised(names: Iterable[str]) -> frozenset[str]:
    return frozenset(canonicalize_name(name) for name in names)


@dataclass(frozen=True)
class Selection:
    """With nothing named, the tool's default groups and those that a test suite usually needs are taken."""

    groups: tuple[str, ...] = ()
    """In place of the default ones."""
    extras: tuple[str, ...] = ()
    more_groups: tuple[str, ...] = ()
    """Beside the others, as in `uv run --group`."""
    more_extras: tuple[str, ...] = ()
    no_groups: tuple[str, ...] = ()
    no_extras: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    """Of uv's workspace. By default all of them."""

    def of_groups(self, known: frozenset[str], defaults: Iterable[str] = ()) -> frozenset[str]:
        return _chosen(known, self.groups, defaults, self.more_groups) - normalised(self.no_groups)

    def of_extras(self, known: frozenset[str], defaults: Iterable[str] = ()) -> frozenset[str]:
        return _chosen(known, self.extras, defaults, self.more_extras) - normalised(self.no_extras)


def _chosen(
    known: frozenset[str], named: tuple[str, ...], defaults: Iterable[str], more: tuple[str, ...]
) -> frozenset[str]:
    if EVERY in more or ("all" in named and "all" not in known):
        return known
    return known & normalised([*(named or (*defaults, *FOR_TESTS)), *more])
