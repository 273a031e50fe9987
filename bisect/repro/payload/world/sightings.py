"""Sums up the log that a trial's processes kept of what they read and wrote."""

import os
import re
from typing import Any, Dict, Iterable, Optional, Set

from . import watching

_MOST_BYTES = 32 << 20
_MOST_LOOKS = 20000
_LOOKS = {watching.READ: "read", watching.LISTED: "listed", watching.PROBED: "probed"}
_BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]*\.pyc$")


def log_of(path: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            return file.read(_MOST_BYTES) or b""
    except OSError:
        return b""


def summary(log: bytes, project: Optional[str], private: Iterable[str]) -> Dict[str, Any]:
    """Paths in the project are made relative. Those in the `private` folders are dropped."""
    found: Dict[str, Set[str]] = {}
    dropped = tuple(folder + "/" for folder in private)
    for entry in map(os.fsdecode, filter(None, log.split(b"\0"))):
        kind, text = entry[0], entry[1:]
        if kind in _LOOKS:
            text = _BYTECODE.sub(r"/\1.py", text)
            is_its_own = kind != watching.LISTED and text in found.get(watching.MADE, ())
            if is_its_own or "/__pycache__" in text:
                continue
        found.setdefault(kind, set()).add(text)

    def places(*kinds: str) -> Any:
        paths = sorted({path for kind in kinds for path in found.get(kind, ())})
        names = (_relative(path, project) for path in paths)
        return [name for name in names if not (name + "/").startswith(dropped)]

    looks = {how: places(kind) for kind, how in _LOOKS.items()}
    is_cut = len(log) >= _MOST_BYTES or any(len(paths) > _MOST_LOOKS for paths in looks.values())
    texts = {"variables": watching.VARIABLE, "copied": watching.COPIED, "programs": watching.PROGRAM}
    texts.update(words=watching.WORDS, refused=watching.REFUSED, escaped=watching.ESCAPED)
    return dict(
        {key: sorted(found.get(kind, ()))[:_MOST_LOOKS] for key, kind in texts.items()},
        looks={how: paths[:_MOST_LOOKS] for how, paths in looks.items()},
        wrote=places(watching.WROTE, watching.MADE)[:_MOST_LOOKS],
        compiled=watching.COMPILED in found,
        is_cut=is_cut,
    )


def _relative(path: str, project: Optional[str]) -> str:
    if project and (path + "/").startswith(project.rstrip("/") + "/"):
        return path[len(project) :].lstrip("/") or "."
    return path
