"""The user will run the result among their real files, so it may change none that their own code leaves alone."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from repro.chains.shrink.case import Held, Start
from repro.envs import cache


def reach_of(held: Held, start: Start, folder: Path) -> frozenset[str]:
    """The paths that it would change, or hand to a program, if it ran in the user's project and not in `folder`."""
    if start.root is None:
        return frozenset()
    ours = (f"{cache.root().resolve()}/", "/dev/", "/proc/")
    paths = (os.path.normpath(path.replace(str(folder), str(start.root))) for path in _paths(held, start, start.root))
    return frozenset(path for path in paths if Path(path).is_relative_to(start.root) or not path.startswith(ours))


def is_harmful(reach: frozenset[str], own: frozenset[str]) -> bool:
    """`own` is the reach of the code that the user wrote."""
    return any(os.path.lexists(path) or next(glob.iglob(path), None) for path in reach - own)


def reads_leftovers(held: Held) -> bool:
    """As when the statement that writes a real file is dropped, and an earlier trial's is still there."""
    return any(trial.outcome.seen and trial.outcome.seen.inherited for trial in (held.good, held.bad))


def _paths(held: Held, start: Start, root: Path) -> Iterator[str]:
    for seen in filter(None, (held.good.outcome.seen, held.bad.outcome.seen)):
        yield from (os.path.join(root, name) for name in (*seen.touched, *seen.wrote))
        yield from (os.path.join(root, start.workdir, os.path.expanduser(word)) for word in seen.handed)
