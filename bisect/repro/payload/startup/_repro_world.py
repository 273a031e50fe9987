"""Two small programs on the overlay, which the host's own Python runs.

`try FOLDER` prints why no overlay can have its scratch files in that folder, or nothing.
`run SCRATCH COVERED COMMAND...` runs a command whose changes to one folder land in the scratch folder.
"""

import os
import sys
from typing import List

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
_overlay = __import__("_repro_payload.world.overlay").world.overlay


def _cover(scratch: str, covered: str) -> None:
    overlay = _overlay.Overlay(scratch)
    overlay.cover(covered)
    overlay.apply()


def _try(folder: str) -> None:
    """Making a deleted folder anew needs attributes that some file systems lack."""
    try:
        os.makedirs(os.path.join(folder, "old", "older"))
        os.mkdir(os.path.join(folder, "scratch"))
        _cover(os.path.join(folder, "scratch"), folder)
        os.rmdir(os.path.join(folder, "old", "older"))
        os.mkdir(os.path.join(folder, "old", "older"))
    except OSError as error:
        print(error.strerror)


def _run(command: List[str]) -> None:
    import signal

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print("repro: {}: {}".format(command[0], error.strerror), file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    if sys.argv[1] == "try":
        _try(sys.argv[2])
    else:
        _cover(sys.argv[2], sys.argv[3])
        _run(sys.argv[4:])
