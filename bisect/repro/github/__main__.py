"""`python -m repro.github STEP`, as action.yml calls it."""

import sys

from repro.errors import BadInput, ReproError
from repro.github import inputs, steps, workflow
from repro.journal.bump import Bump
from repro.journal.ranges import KINDS

STEPS = {"prepare": steps.prepare, "run": steps.run, "comment": steps.comment, "conclude": steps.conclude}


def main(words: list[str]) -> int:
    try:
        if len(words) != 1 or words[0] not in STEPS:
            raise BadInput(f"Name one step: {', '.join(STEPS)}.")
        STEPS[words[0]]()
    except ReproError as error:
        workflow.say("error", str(error))
        if words == ["prepare"] and workflow.has_summary():
            kind = KINDS.get(inputs.given("mode").lower(), Bump)
            stopped = kind(status="inconclusive", reason=error.cause, next_step=error.next_step)
            steps.publish(stopped, stopped.model_dump_json())
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
