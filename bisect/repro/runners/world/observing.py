"""Turns what the payload saw a trial do into a `Seen`, with the state of this machine's files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from repro.envs import cache
from repro.runners.job import Job
from repro.runners.seen import CHANGING, How, Look, Seen, World
from repro.runners.world import stamps, variables
from repro.runners.world.edited import words_in
from repro.runners.world.plan import Plan
from repro.scenario.private import Secrets

_PATH = re.compile(r"(?<![\w./:<)}*-])(?:/|~/|\.\./|\$HOME/)[\w.@+-][\w./@+-]*")
_QUOTED_PATH = re.compile(r"""["']((?:/|~/|\.\./)[^"'\n]+)["']""")
_NAMED_VARIABLE = re.compile(r"\$\{?(\w+)")
# A file's time may lag behind the clock by one tick of the kernel.
_TICK = 10_000_000
_MOST_TEXTS, _LONGEST_TEXT, _MOST_NAMED = 200, 1 << 18, 500


class Sightings(BaseModel, frozen=True):
    """As `payload.world.sightings` sums them up. The project's paths are relative, and all others absolute."""

    looks: dict[How, list[str]]
    wrote: list[str]
    refused: list[str]
    escaped: list[str]
    variables: list[str]
    copied: list[str]
    programs: list[str]
    words: list[str]
    compiled: bool
    is_cut: bool


def in_project(sightings: Sightings, job: Job, world: World) -> Seen:
    """The project's files get their stamps where the project is, which may be on another machine."""
    looks = tuple(Look(name, how) for how, names in sightings.looks.items() for name in names if name[:1] != "/")
    if (project := job.inputs.project) and project.script:  # An old Python opens it before anything watches.
        looks = tuple(dict.fromkeys((*looks, Look(project.script, "read"))))
    programs = (*sightings.programs, *["too many files to list"] * sightings.is_cut)
    seen = Seen(world, looks, programs=programs, is_complete=not (sightings.compiled or programs))
    if not job.inputs.edited:
        return seen
    handed = words_in(sightings.words if programs else ())
    return replace(seen, touched=(*sightings.wrote, *sightings.refused), handed=tuple(sorted(set(handed))))


def on_this_machine(sightings: Sightings, job: Job, plan: Plan, started: int) -> Seen:
    """`started` is by time.time_ns()."""
    sightings = _without_shared_in_project(sightings, job, plan)
    seen = in_project(sightings, job, "overlay" if plan.covers else "copy")
    looks = [Look(name, how) for how, names in sightings.looks.items() for name in names if name[:1] == "/"]
    wrote = {path: _zone(path, plan) for path in sightings.wrote if path[:1] == "/"}
    spoken = {name for words in sightings.words for name in _NAMED_VARIABLE.findall(words)}
    if not seen.is_complete:
        known = {look.name for look in looks if look.how == "read"} | wrote.keys()
        looks += [Look(path, "named") for path in _named(sightings, seen, job, plan, spoken) if path not in known]
    # What is shared and written is the user's business: a log, a counter, a download.
    touched = {place for path, zone in wrote.items() if zone == "shared" for place in (path, os.path.dirname(path))}
    shared = [look for look in looks if _zone(look.name, plan) == "shared"]
    outside = stamps.stamped(sorted(set(looks) - set(shared)), started)
    inherited = tuple(sorted({look.name for look in outside if _was_left(look, wrote)}))
    real = [path for path, zone in wrote.items() if zone is None]
    if not seen.is_complete:  # What changed as it ran is likely the work of code that cannot be watched.
        changed = (look.name for look in outside if look.stamp == CHANGING and look.how != "probed")
        real += [path for path in changed if path not in wrote and _zone(path, plan) is None]
    return replace(
        seen,
        outside=outside,
        shared=stamps.stamped((look for look in shared if look.name not in touched), started),
        variables=variables.looks_at(sorted({*sightings.variables, *spoken}), sightings.copied),
        wrote=tuple(path for path in real if _remember(path, started)),
        inherited=inherited,
        is_live=bool(plan.root and not plan.source),
    )


def is_unchanged(seen: Seen, resuming: bool) -> bool:
    """Whether what a trial read on this machine, besides its project, is as it was."""
    return variables.are_current(seen.variables, resuming) and stamps.are_current((*seen.outside, *seen.shared))


def _without_shared_in_project(sightings: Sightings, job: Job, plan: Plan) -> Sightings:
    """A shared path is real wherever it lies, so it goes by its absolute name."""
    root = f"{job.inputs.project.root}/" if job.inputs.project else None
    inner = tuple(f"{path}/".removeprefix(root) for path in plan.shared if root and f"{path}/".startswith(root))
    if not inner:
        return sightings

    def named(names: list[str]) -> list[str]:
        return [f"{root}{name}" if name[:1] != "/" and f"{name}/".startswith(inner) else name for name in names]

    looks = {how: named(names) for how, names in sightings.looks.items()}
    return sightings.model_copy(update={"looks": looks, "wrote": named(sightings.wrote)})


def _zone(path: str, plan: Plan) -> str | None:
    zones = [*((folder, "shared") for folder in plan.shared), *((folder, "own") for folder in plan.covers)]
    real = f"{os.path.realpath(path)}/"
    around = [zone for zone in zones if real.startswith(f"{zone[0].rstrip('/')}/")]
    return max(around, key=lambda zone: len(zone[0]))[1] if around else None


def _named(sightings: Sightings, seen: Seen, job: Job, plan: Plan, spoken: set[str]) -> list[str]:
    """The paths outside the project that its command, its variables or the texts that it read spell out."""
    project, given = job.inputs.project, variables.inherited() | job.scenario.env
    values = [given.get(name, "") for name in {*sightings.variables, *spoken, *job.scenario.env} - {"PWD", "TMPDIR"}]
    texts = [*sightings.words, *job.scenario.args, *(value for value in values if os.pathsep not in value)]
    texts += _texts(project.root, seen, sightings.words) if project else ()
    start = project.root / project.workdir if project else Path("/")
    texts = list(map(Secrets.of(job.scenario).text, texts))
    found = (path for text in texts for pattern in (_PATH, _QUOTED_PATH) for path in pattern.findall(text))
    paths = {os.path.normpath(start / os.path.expanduser(path.replace("$HOME", "~"))) for path in found}
    known = (*plan.installed, "/dev", "/proc", "/sys", *([str(project.root)] if project else []))
    inside = tuple(f"{folder}/" for folder in known)
    return sorted(path for path in paths if not f"{path}/".startswith(inside))[:_MOST_NAMED]


def _texts(root: Path, seen: Seen, commands: list[str]) -> Iterator[str]:
    names = [word for command in commands for word in command.split() if word[:1] != "/"]
    names += [look.name for look in seen.project if look.how == "read"]
    for name in names[:_MOST_TEXTS]:
        with suppress(OSError, ValueError):
            if (root / name).is_file() and (root / name).stat().st_size <= _LONGEST_TEXT:
                data = (root / name).read_bytes()
                yield "" if b"\0" in data else os.fsdecode(data)


def _remember(path: str, started: int) -> bool:
    """Notes a real file that the trial changed. It outlasts the run, and would mislead the next one too."""
    try:
        is_new_folder = os.path.isdir(path) and os.stat(path).st_ctime_ns > started - _TICK
    except OSError:
        return False
    if not is_new_folder and stamps.stamped([Look(path, "probed")], started - _TICK)[0].stamp != CHANGING:
        return False
    cache.write_whole(_note_on(path), _state(path))
    return True


def _was_left(look: Look, wrote: dict[str, str | None]) -> bool:
    """Whether the trial read the file as an earlier one had left it."""
    with suppress(OSError):
        left, facts = _note_on(look.name).read_text(encoding="utf-8"), os.stat(look.name)
        if os.path.isdir(look.name):  # A trial that makes sure of its own folder would have made it too.
            return left == _state(look.name) and look.name not in wrote and look.how != "named"
        if look.how == "named":
            return left == _state(look.name) and facts.st_atime_ns > facts.st_mtime_ns
        return left == _state(look.name) or (look.name in wrote and wrote[look.name] is None)
    return False


def _note_on(path: str) -> Path:
    return cache.area("leftovers") / cache.digest(os.path.realpath(path))


def _state(path: str) -> str:
    with suppress(OSError):
        facts = os.stat(path)
        return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns}"
    return ""
