"""A failure's place: the lines of the user's code on its stack. That code is the same at every point."""

import os
import re
from collections.abc import Iterable, Sequence

from repro.verdict.tracebacks import Frame

PAYLOAD_FOLDER = "repro/payload/"
Place = tuple[Frame, ...]
"""Outermost first, and each line once."""
Strand = tuple[Place, ...]
"""The places at which one thread of a hung trial was found."""

_STANDARD_LIBRARY = re.compile(r"^<frozen |/lib/python\d[\d.]*t?/(?!(?:site|dist)-packages/)")


def is_users(frame: Frame) -> bool:
    """For a frame that was read from a log, where a trial's own files are named relative to the project."""
    # Compiled extensions have relative names too, but name each function with its module.
    is_compiled = "." in frame.function or frame.file.endswith((".pyx", ".pxd", ".pxi", ".c", ".cpp", "stringsource"))
    return not is_compiled and not frame.file.startswith(("/", "<", PAYLOAD_FOLDER)) and not is_librarys(frame)


def is_librarys(frame: Frame) -> bool:
    return "site-packages/" in frame.file


def is_standard(frame: Frame) -> bool:
    return _STANDARD_LIBRARY.search(frame.file) is not None


def place_from(*stacks: Iterable[Frame]) -> Place:
    """A line counts once, however deep a recursion went, and whether or not a comprehension has a frame of its own."""
    lines = {(frame.file, frame.line): frame for stack in stacks for frame in stack}
    return tuple(lines.values())


def same_place(one: Place, other: Place) -> bool:
    return len(one) == len(other) and all(map(_same_line, one, other))


def shared_by(places: Sequence[Place]) -> Place:
    """The outer lines that all have in common."""
    shared = []
    for lines in zip(*places, strict=False):
        if not all(_same_line(lines[0], line) for line in lines):
            break
        shared.append(lines[0])
    return tuple(shared)


def same_hang(place: Place, strands: Sequence[Strand], other: Place, others: Sequence[Strand]) -> bool:
    """Each thread of either was found where one of the other's was. With no strands, only the outer lines count."""
    if strands and others:
        return _covers(strands, others) and _covers(others, strands)
    outer = [each for each, its_strands in ((place, strands), (other, others)) if not its_strands]
    return len(shared_by((place, other))) >= min(map(len, outer))


def _covers(strands: Sequence[Strand], others: Sequence[Strand]) -> bool:
    found = [place for strand in strands for place in strand]
    return all(any(same_place(mine, theirs) for mine in found for theirs in strand) for strand in others)


def _same_line(one: Frame, other: Frame) -> bool:
    """Up to Python 3.8 a log names the script as it was typed, which may be from a folder inside the project."""
    mine, theirs = (f"/{os.path.normpath(frame.file)}" for frame in (one, other))
    return one.line == other.line and (mine.endswith(theirs) or theirs.endswith(mine))
