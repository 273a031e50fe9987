"""The commits between two ends, in the order in which a search tries them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from repro.axes.history.log import Commit, commit_at, commits, edits
from repro.axes.history.mirror import Mirror
from repro.axes.history.refs import too_shallow
from repro.errors import BadInput

Run = tuple[Commit, ...]
"""A commit, then the commits after it that are taken to leave the package as it is."""


@dataclass(frozen=True)
class Range:
    line: tuple[Commit, ...]
    """From the last commit that the ends share up to the newer end. Each is a parent of the next."""
    branch: tuple[Commit, ...]
    """From that same commit up to the older end. It is empty if the older end is on `line`."""


def between(mirror: Mirror, older: str, newer: str) -> Range:
    base = shared_commit(mirror, older, newer)
    return Range(line_to(mirror, base, newer), () if base == older else line_to(mirror, base, older))


def shared_commit(mirror: Mirror, one: str, other: str) -> str:
    base = mirror.git.answer("merge-base", one, other)
    if base is None and mirror.cut_off:
        mirror.refresh()
        base = mirror.git.answer("merge-base", one, other)
    if base is not None:
        return base
    if mirror.cut_off:
        raise too_shallow(mirror, f"the commits between {one[:10]} and {other[:10]} are not in it")
    raise BadInput(
        f"{one[:10]} and {other[:10]} share no history in {mirror.name}.", "Give two commits of the same project."
    )


def line_to(mirror: Mirror, base: str, tip: str) -> tuple[Commit, ...]:
    """`base` and its descendants up to `tip`, by first parents wherever those lead back to `base`."""
    descendants = {commit.hash: commit for commit in commits(mirror, "--ancestry-path", f"{base}..{tip}")}
    line, at = [], tip
    while at != base:
        line.append(descendants[at])
        at = next(parent for parent in descendants[at].parents if parent in descendants or parent == base)
    return (commit_at(mirror, base), *reversed(line))


def collapse(mirror: Mirror, line: Sequence[Commit], matters: Callable[[str], bool]) -> list[Run]:
    """Starts a run at each commit that changes a path that matters."""
    runs = [[line[0]]]
    steps = [(before.hash, after.hash) for before, after in pairwise(line)]
    for commit, changed in zip(line[1:], edits(mirror, steps), strict=True):
        if any(matters(edit.path) for edit in changed):
            runs.append([commit])
        else:
            runs[-1].append(commit)
    return [tuple(run) for run in runs]
