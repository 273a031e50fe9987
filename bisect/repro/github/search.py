"""`python -m repro.github.search`: makes the call of the API that stdin describes, and prints its answer as JSON.

It is a process of its own, so that trials inherit none of the step's variables and its hold on the cache ends with it.
"""

import json
import sys
import time
from typing import Any

import repro
from repro import progress
from repro.api.options import seconds
from repro.chains.triage.extras import dispensable
from repro.errors import ReproError
from repro.journal.ranges import KINDS
from repro.reports.shrunk import listings_of

_SECONDS_TO_SHRINK = 300


def main() -> None:
    mode, arguments, options = json.load(sys.stdin)
    shrinks, began = options.pop("shrink", False), time.monotonic()
    try:
        call = getattr(repro, mode)
        result = call(*arguments, **options, on_progress=_tell)
    except ReproError as error:
        print(KINDS[mode](status="inconclusive", reason=error.cause, next_step=error.next_step).model_dump_json())
    else:
        answer = result.to_json()
        if shrinks and result.status == "found":
            budget = seconds(options.get("time_budget"), "time-budget") or float("inf")
            answer |= _shrunk(result, min(_SECONDS_TO_SHRINK, began + budget - time.monotonic()))
        print(json.dumps(answer, indent=1))


def _shrunk(found: repro.Result, left: float) -> dict[str, Any]:
    from repro.api.shrink import shrunk

    with progress.shown_by(progress.Lines(_tell)), dispensable("Shrinking"):
        if left > 0:
            small = shrunk(found.run, None, left, {"on_progress": _tell}, writes=False)
            _tell(small.headline)
            return {"shrunk": [listing._asdict() for listing in listings_of(small)]}
    return {}


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
