"""What holds for a run's trials as a whole, as facts for the answer."""

import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from repro.envs.scope import Fallback, fallbacks
from repro.runners.job import Job
from repro.runners.outcome import Outcome
from repro.runners.seen import CHANGING, MISSING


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


class StandIn(NamedTuple):
    """A tiny model that trials loaded in place of the one named."""

    name: str
    why: str
    """Why its real config could not be had. Empty if it could."""
    family: str
    architecture: str
    parameters: int
    is_quantized: bool


@dataclass(frozen=True)
class Circumstances:
    emulated: bool = False
    is_tiny: bool = False
    stand_ins: tuple[StandIn, ...] = ()
    emulations: tuple[str, ...] = ()
    """What the trials met of emulated devices."""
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
    loaded = (note for trial in trials for note in trial.outcome.noted("stand_in"))
    models = (note for note in loaded if note["parameters"] and (note["why"] or note["role"] != "other"))
    emulations = tuple(dict.fromkeys(note["what"] for trial in trials for note in trial.outcome.noted("emulated")))
    return Circumstances(
        emulated=bool(emulations),
        is_tiny=any(trial.job.scenario.tiny for trial in trials),
        stand_ins=tuple(dict.fromkeys(StandIn(*(note[key] for key in StandIn._fields)) for note in models)),
        emulations=emulations,
        cautions=tuple(cautions.values()),
        placements=tuple(dict.fromkeys(placements)),
        fallbacks=fallbacks(),
        why_no_overlay=next(filter(None, reasons), ""),
        suspicions=_suspicions(trials),
    )


def _suspicions(trials: Sequence[Ran]) -> tuple[Suspicion, ...]:
    left = {path for trial in trials if trial.outcome.seen for path in trial.outcome.seen.inherited}
    found: dict[str, list[str]] = defaultdict(list)
    for seen in filter(None, (trial.outcome.seen for trial in trials)):
        for look in seen.outside:
            found[look.name] += [look.stamp] * (look.how == "read")
    changed = {path for path, stamps in found.items() if len(set(stamps)) > 1 or stamps.count(CHANGING) > 1}
    changed.update(path for trial in trials if len(trials) > 1 for path in _edited(trial))
    return (
        *(Suspicion(path, "left by a trial") for path in sorted(left)),
        *(Suspicion(path, "changed during the run") for path in sorted(changed - left)),
    )


def _edited(trial: Ran) -> list[str]:
    """The project's files that it read as they were made, changed or deleted after the run began."""
    seen, project = trial.outcome.seen, trial.job.inputs.project
    if not (seen and project and seen.is_live):
        return []
    unpinned = [look for look in seen.project if look.how == "read" and look.name not in project.pinned]
    listed = project.listing.entries
    gone = [look for look in unpinned if look.stamp == MISSING and look.name in listed]
    gone = [look for look in gone if not stat.S_ISLNK(listed[look.name].st_mode)]
    return [str(project.root / look.name) for look in unpinned if look.stamp == CHANGING or look in gone]
