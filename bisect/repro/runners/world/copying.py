"""Copies a project, so that nothing in the copy leads back to the user's files, or says what to leave out."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from repro import progress
from repro.envs.usage import readable
from repro.errors import BadInput
from repro.payload.world.copies import clone, copy_file
from repro.runners.listing import MOST_ENTRIES, listing_of
from repro.runners.project import Project, is_personal

MOST_COPIED_BYTES = 2 << 30
_DEEPEST_LINKS = 8


class Part(NamedTuple):
    """One entry of a copy."""

    name: str
    source: Path | None = None
    """For a file."""
    link: str | None = None
    """For a link. With neither, it is a folder."""
    size: int = 0


def copy_whole(project: Project, folder: Path) -> None:
    """A link that leaves the project is replaced by what it leads to."""
    parts = list(islice(parts_of(project, follow=True), MOST_ENTRIES))
    if len(parts) == MOST_ENTRIES or project.listing.unvisited:
        counted = [part._replace(size=1) for part in parts]
        raise too_large(project, f"copy for each trial: it has over {MOST_ENTRIES:,} files", counted)
    size = sum(part.size for part in parts)
    if size > MOST_COPIED_BYTES and not _clones(max(parts, key=lambda part: part.size), folder):
        why = f"copy for each trial: it has {readable(size)}, and the limit is {readable(MOST_COPIED_BYTES)}"
        raise too_large(project, why, parts)
    lay_out(parts, folder)


def lay_out(parts: list[Part], folder: Path) -> None:
    for above in sorted({os.path.dirname(part.name) for part in parts}):
        (folder / above).mkdir(parents=True, exist_ok=True)
    for part in parts:
        if part.source:
            with suppress(FileNotFoundError, PermissionError):  # A trial could not have read it either.
                copy_file(str(part.source), f"{folder}/{part.name}")
        elif part.link:
            (folder / part.name).symlink_to(part.link)
        else:
            (folder / part.name).mkdir(exist_ok=True)


def parts_of(project: Project, follow: bool) -> Iterator[Part]:
    """Without `follow`, links that leave the project are left out."""
    return _parts(project.root, project.listing.entries, {project.root: ""}, follow)


def _parts(root: Path, entries: dict[str, os.stat_result], copies: dict[Path, str], follow: bool) -> Iterator[Part]:
    """`copies` are the folders that are being copied, this root among them, each with its place in the copy."""
    for own, facts in entries.items():
        name = os.path.join(copies[root], own)
        if stat.S_ISLNK(facts.st_mode):
            yield from _behind(name, Path(os.path.realpath(root / own)), copies, follow)
        else:
            yield Part(name, root / own, size=facts.st_size) if stat.S_ISREG(facts.st_mode) else Part(name)


def _behind(name: str, end: Path, copies: dict[Path, str], follow: bool) -> Iterator[Part]:
    if within := next((root for root in copies if end.is_relative_to(root)), None):
        place = os.path.join("/", copies[within], end.relative_to(within))
        yield Part(name, link=os.path.relpath(place, os.path.dirname(f"/{name}")))
    elif str(end) == os.devnull:
        yield Part(name, link=os.devnull)
    elif follow and os.path.isfile(end):
        yield Part(name, end, size=end.stat().st_size)
    elif follow and os.path.isdir(end) and len(copies) < _DEEPEST_LINKS:
        if is_personal(end):
            progress.note(f"Trials do not see {name}, which leads to {end}.")
            return
        yield Part(name)
        yield from _parts(end, listing_of(end).entries, copies | {end: name}, follow)


def _clones(part: Part, folder: Path) -> bool:
    probe = folder / f".clone-{os.urandom(4).hex()}"
    try:
        return clone(str(part.source), str(probe))
    finally:
        probe.unlink(missing_ok=True)


def too_large(project: Project, purpose: str, parts: list[Part]) -> BadInput:
    weights = Counter[str]()
    for part in parts:
        weights[part.name.partition("/")[0]] += part.size
    heaviest = [name for name, weight in weights.most_common(3) if weight * 10 >= weights.total()]
    example = ", ".join(heaviest or [weights.most_common(1)[0][0]])
    return BadInput(
        f"{project.root} is too large to {purpose}.",
        f"Leave out what the trials do not need, with `leave_out: [{example}]` in the scenario. "
        "They can read large data by its absolute path. Or name a narrower folder with `project`.",
    )
