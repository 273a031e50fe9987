"""A trial without the user's code: `plan` plans the stand-in on the shelf, and `check` puts it to use."""

import os
import sys
import traceback
from typing import Any, Dict, List, Optional

from ..notes import note
from ..workload.stops import CannotTest
from . import shelf


def main(task: str, entry: str) -> None:
    from . import fitness, planning

    folder = os.path.join(os.environ[shelf.VARIABLE], entry)
    error: Optional[BaseException] = None
    plan = None
    try:
        if task == "plan":
            plan = planning.plan(folder)
        else:
            error = fitness.misfit(folder)
    except (Exception, CannotTest) as raised:
        error = raised
    note("survey", plan=plan, error=error and {"summary": fitness.summary(error), "signs": _signs(error)})


def _signs(error: Optional[BaseException]) -> List[Dict[str, Any]]:
    """By which the same error is known in the user's trial: its own, and those of what it was raised from."""
    signs: List[Dict[str, Any]] = []
    while error is not None and len(signs) < 8:
        for frame in traceback.extract_tb(error.__traceback__)[-1:]:
            place = {"file": os.path.basename(frame.filename), "line": frame.lineno}
            signs.append(dict(place, type=type(error).__name__, message=str(error).strip().partition("\n")[0]))
        error = error.__cause__ or error.__context__
    return signs


if __name__ == "__main__":
    main(*sys.argv[1:])
