"""Chooses the parts of a project that are too heavy to copy for each container, which reads them where they are."""

import os
from collections import Counter
from collections.abc import Container, Iterator

from repro.runners.project import Project

_MOST_IGNORED_ENTRIES = 1_000
_MOST_ENTRIES = 20_000
_MOST_BYTES = 400 << 20


def bulk_of(project: Project, most: int) -> set[str]:
    """Large files and crowded folders that git ignores; then the heaviest folders, until the rest is light enough."""
    listing, large = project.listing, set(project.linked)
    counts, sizes = Counter[str](), Counter[str]()
    for name, facts in listing.entries.items():
        for folder in _folders_around(name):
            counts[folder] += 1
            sizes[folder] += 0 if name in large else facts.st_size
    # A folder's weight is the share of either limit that it takes up.
    weights = {folder: max(counts[folder] / _MOST_ENTRIES, sizes[folder] / _MOST_BYTES) for folder in counts}
    needed = {"", *_folders_around(f"{project.workdir}/"), *_folders_around(project.script or "")}
    needed.update(folder for name in listing.withheld for folder in _folders_around(name))
    chosen = {name for name in listing.ignored - needed if counts[name] > _MOST_IGNORED_ENTRIES}
    chosen |= {_outermost(name, needed) for name in listing.unvisited}
    load = weights.get("", 0) - sum(weights.get(name, 0) for name in _tops(chosen))
    for name in sorted(weights.keys() - needed, key=lambda name: (-weights[name], name)):
        if load > 1 and not is_among(name, chosen):
            chosen.add(name)
            load -= weights[name]
    chosen |= large if len(large) < most else {_outermost(name, needed) for name in large}
    return set(sorted(_tops(chosen - needed), key=lambda name: (name not in counts, name))[:most])


def is_among(name: str, chosen: Container[str]) -> bool:
    """Whether it is one of them, or within one."""
    return name in chosen or any(folder in chosen for folder in _folders_around(name))


def _folders_around(name: str) -> Iterator[str]:
    while name:
        name = os.path.dirname(name)
        yield name


def _outermost(name: str, needed: set[str]) -> str:
    return [name, *(folder for folder in _folders_around(name) if folder not in needed)][-1]


def _tops(names: set[str]) -> set[str]:
    return {name for name in names if not is_among(os.path.dirname(name), names)}
