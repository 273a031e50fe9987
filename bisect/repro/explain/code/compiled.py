"""Which compiled file words a failure. Its code cannot be read, but its messages can."""

import mmap
import re
from collections.abc import Iterable
from contextlib import suppress

from repro.explain.code.trees import Tree

# Plain words in a row are no value that was filled in, and so stand in the file as they are.
_PHRASE = re.compile(r"(?:\b[A-Za-z][a-z]* ){4,}[a-z]+")


def holding(message: str, tree: Tree, paths: Iterable[str]) -> tuple[str, ...]:
    """Those of these files that have the message's first phrase."""
    phrase = _PHRASE.search(message[:1000])
    return tuple(path for path in paths if phrase and _has(tree, path, phrase[0].encode()))


def _has(tree: Tree, path: str, text: bytes) -> bool:
    with (
        suppress(OSError, ValueError),
        (tree.folder / path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return data.find(text) >= 0
    return False
