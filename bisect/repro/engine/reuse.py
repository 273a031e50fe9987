"""When a recorded trial stands for a new one."""

from dataclasses import replace

from repro.runners.job import Job, Runner
from repro.runners.outcome import Outcome
from repro.runners.world import stamps


def with_project_stamps(outcome: Outcome, job: Job) -> Outcome:
    seen, project = outcome.seen, job.inputs.project
    if not seen or not project:
        return outcome
    looks = stamps.stamped(seen.project, project.listed_at, project.root)
    return replace(outcome, seen=replace(seen, project=looks, project_digest=project.digest))


def still_holds(outcome: Outcome, job: Job, runner: Runner, resuming: bool) -> bool:
    """Whether all that the trial read is as it was. Its id vouches for the rest of its inputs.

    When unsure, it runs again. Only a run that was interrupted takes the benefit of the doubt, or it could not resume.
    """
    seen, project = outcome.seen, job.inputs.project
    if seen is None or outcome.untestable:  # What could not be installed then may install now.
        return False
    is_unsure = bool(seen.programs) and seen.world != "container"
    if project and not seen.is_complete:
        if seen.project_digest != project.digest:
            return False
        is_unsure |= project.digest is None
    if is_unsure and not resuming:
        return False
    if project and not stamps.are_current(seen.project, project.root, project.tracked):
        return False
    return runner.finds_the_same(job, seen, resuming)
