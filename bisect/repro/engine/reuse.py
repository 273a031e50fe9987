"""When a recorded trial stands for a new one, and when a run's trials did not all have the same inputs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from repro.runners.job import Job, Runner
from repro.runners.outcome import Outcome
from repro.runners.seen import CHANGING, Seen
from repro.runners.world import stamps


@dataclass(frozen=True)
class Suspicion:
    """A file that makes the verdicts incomparable."""

    path: str
    cause: Literal["left by a trial", "changed during the run"]


@dataclass(frozen=True)
class Circumstances:
    """What holds for a run's trials as a whole."""

    trials: int = 0
    reused: int = 0
    why_no_overlay: str = ""
    """Empty if local trials had one, or if there were none."""
    suspicions: tuple[Suspicion, ...] = ()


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
    if (is_unsure and not resuming) or (project and not stamps.are_current(seen.project, project.root)):
        return False
    return runner.finds_the_same(job, seen, resuming)


def suspicions(trials: Iterable[tuple[Job, Seen]]) -> tuple[Suspicion, ...]:
    left: set[str] = set()
    found: dict[str, list[str]] = defaultdict(list)
    for job, seen in trials:
        left.update(seen.inherited)
        for path, stamp in _live_reads(job, seen):
            found[path].append(stamp)
    changed = {
        path for path, states in found.items() if len(states) > 1 and (len(set(states)) > 1 or CHANGING in states)
    }
    return (
        *(Suspicion(path, "left by a trial") for path in sorted(left)),
        *(Suspicion(path, "changed during the run") for path in sorted(changed - left)),
    )


def _live_reads(job: Job, seen: Seen) -> list[tuple[str, str]]:
    """The files that it read where they are, and not as they were when the run began."""
    reads = [(look.name, look.stamp) for look in seen.outside if look.how == "read"]
    if (project := job.inputs.project) and seen.is_live:
        unpinned = (look for look in seen.project if look.how == "read" and look.name not in project.pinned)
        reads += [(str(project.root / look.name), look.stamp) for look in unpinned]
    return reads
