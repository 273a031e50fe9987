"""`python -m repro.github.search`: calls `repro.bump` with the options on stdin, and prints its answer as JSON.

It is a process of its own, so that trials inherit none of the step's variables and its hold on the cache ends with it.
"""

import json
import sys

import repro
from repro.errors import ReproError
from repro.journal.bump import Bump


def main() -> None:
    scenarios, options = json.load(sys.stdin)
    try:
        result = repro.bump(*scenarios, **options, on_progress=lambda line: print(line, file=sys.stderr, flush=True))
    except ReproError as error:
        print(Bump(status="inconclusive", reason=error.cause, next_step=error.next_step).model_dump_json())
    else:
        print(json.dumps(result.to_json(), indent=1))


if __name__ == "__main__":
    main()
