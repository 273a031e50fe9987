"""`python -m repro.github.search`: makes the call of the API that stdin describes, and prints its answer as JSON.

It is a process of its own, so that trials inherit none of the step's variables and its hold on the cache ends with it.
"""

import json
import sys

import repro
from repro.errors import ReproError
from repro.journal.ranges import KINDS


def main() -> None:
    mode, arguments, options = json.load(sys.stdin)
    try:
        call = getattr(repro, mode)
        result = call(*arguments, **options, on_progress=lambda line: print(line, file=sys.stderr, flush=True))
    except ReproError as error:
        print(KINDS[mode](status="inconclusive", reason=error.cause, next_step=error.next_step).model_dump_json())
    else:
        print(json.dumps(result.to_json(), indent=1))


if __name__ == "__main__":
    main()
