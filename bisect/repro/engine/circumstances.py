"""What holds for a run's trials as a whole, as facts for the answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from repro.envs.scope import Fallback, fallbacks
from repro.runners.job import Job
from repro.runners.outcome import Outcome
from repro.runners.seen import CHANGING


class Ran(NamedTuple):
    point: str
    job: Job
    outcome: Outcome


class Suspicion(NamedTuple):
    """A file that makes the verdicts incomparable."""

    path: str
    cause: Literal["left by a trial", "changed during the run"]


class Placement(NamedTuple):
    """What a point's trials ran on."""

    point: str
    gpus: str
    """Empty for the CPU."""
    build: str
    """Of torch. Empty if there is none."""
    unused: str
    """The machine's GPUs, if the trial got none."""


@dataclass(frozen=True)
class Circumstances:
    emulated: bool = False
    cautions: tuple[str, ...] = ()
    """On settings that had no effect."""
    placements: tuple[Placement, ...] = ()
    fallbacks: tuple[Fallback, ...] = ()
    why_no_overlay: str = ""
    """Empty if local trials had one, or if there were none."""
    suspicions: tuple[Suspicion, ...] = ()


def circumstances_of(trials: Sequence[Ran]) -> Circumstances:
    cautions: dict[str, str] = {}
    for trial in trials:
        for note in trial.outcome.noted("caution"):
            cautions.setdefault(note["about"], note["text"])
        cautions |= trial.job.scenario.idle_settings()
    devices = ((trial.point, note) for trial in trials for note in trial.outcome.noted("device"))
    placements = (Placement(point, note["gpus"], note["build"], note["unused"]) for point, note in devices)
    reasons = (trial.outcome.seen.why_copy for trial in trials if trial.outcome.seen)
    return Circumstances(
        emulated=any(trial.outcome.noted("emulated") for trial in trials),
        cautions=tuple(cautions.values()),
        placements=tuple(dict.fromkeys(placements)),
        fallbacks=fallbacks(),
        why_no_overlay=next(filter(None, reasons), ""),
        suspicions=_suspicions(trials),
    )


def _suspicions(trials: Sequence[Ran]) -> tuple[Suspicion, ...]:
    left = {path for trial in trials if trial.outcome.seen for path in trial.outcome.seen.inherited}
    found: dict[str, list[str]] = defaultdict(list)
    for trial in trials:
        for path, stamp in _live_reads(trial):
            found[path].append(stamp)
    changed = {path for path, stamps in found.items() if len(set(stamps)) > 1 or stamps.count(CHANGING) > 1}
    return (
        *(Suspicion(path, "left by a trial") for path in sorted(left)),
        *(Suspicion(path, "changed during the run") for path in sorted(changed - left)),
    )


def _live_reads(trial: Ran) -> list[tuple[str, str]]:
    """The files that it read where they are, and not as they were when the run began."""
    seen, project = trial.outcome.seen, trial.job.inputs.project
    reads = [(look.name, look.stamp) for look in seen.outside if look.how == "read"] if seen else []
    if seen and project and seen.is_live:
        unpinned = (look for look in seen.project if look.how == "read" and look.name not in project.pinned)
        reads += [(str(project.root / look.name), look.stamp) for look in unpinned]
    return reads
