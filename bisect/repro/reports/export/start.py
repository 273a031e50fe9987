"""Reads from a run's journal what `repro shrink` starts with."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import decode_source

from repro.axes.axis import Setup
from repro.chains.shrink.case import Case, Start, folders_around
from repro.chains.shrink.code.program import Invalid, Program, Source
from repro.engine.trials import Spot
from repro.errors import BadInput
from repro.journal.reproducer import SideName
from repro.payload.reproducer import with_secrets
from repro.reports.export.needed import needed_files
from repro.reports.export.sides import Exported, Pair
from repro.reports.stored import StoredRun
from repro.runners.project import Project, project_of
from repro.runners.seen import Seen
from repro.scenario.scripts.reading import stand_in_for
from repro.secrets import HIDDEN, redact
from repro.verdict.failure import Failure
from repro.verdict.metrics import is_timed

_LARGEST_SOURCE = 1 << 20
_MOST_TRIES = 30


def start_of(run: StoredRun) -> Start:
    """Raises BadInput for a run that has no pair of sides, or whose failure no single trial shows."""
    names: tuple[SideName, ...] = ("good", "bad")
    sides = {name: Exported.of(run, run.sides[name]) for name in names if name in run.sides}
    pair = Pair(run, sides)
    if len(sides) < 2 or not (failure := pair.failures()[0]):
        lacking = "passed" if "good" not in sides else "failed"
        raise BadInput(
            f"The run {run.journal.name} has no trial that {lacking}, and shrinking keeps a good and a bad side true.",
            "Find the two with `repro bisect`, or name another run from `repro report --list`.",
        )
    good, bad = sides.values()
    spots = tuple(Spot(side.record.axis, side.record.subject, side.record.point) for side in (good, bad))
    seconds = max(
        (trial.seconds for trial in run.result.trials if (trial.axis, trial.subject, trial.point) in spots), default=0
    )
    case = Case(_setup(good), _setup(bad), test=failure.test, is_alone="::" in (failure.test or "::"))
    tries, threshold = min(pair.tries(), _MOST_TRIES), _threshold(pair, good, bad)
    start = Start(run.journal.name, case, (spots[0], spots[1]), failure, seconds, tries=tries, threshold=threshold)
    return start if bad.scenario.model and not bad.scenario.reads_files else _with_project(start, pair, bad)


def _setup(side: Exported) -> Setup:
    scenario, subject = side.scenario, side.record.subject
    key, words = ("command", scenario.command) if scenario.command else ("args", scenario.args)
    keys = {"share": (), "leave_out": (), **({key: tuple(with_secrets(words))} if words else {})}
    ready = scenario.model_copy(update={key: value for key, value in keys.items() if getattr(scenario, key)})
    return Setup(ready, side.lock, subject if side.lock.get(subject) else None)


def _threshold(pair: Pair, good: Exported, bad: Exported) -> tuple[float, bool] | None:
    if not (metric := bad.scenario.metric):
        return None
    low, high = pair.number(good), pair.number(bad)
    if is_timed(metric) or metric.name == "peak_memory" or low is None or high is None:
        raise BadInput(
            f"That run hunts {metric.name}, which every edit would change.",
            "Have the script assert what is wrong and bisect that, or write it as it is with `repro export`.",
        )
    return (low + high) / 2 if metric.threshold is None else metric.threshold, high > low


def _with_project(start: Start, pair: Pair, bad: Exported) -> Start:
    project, seen = project_of(bad.scenario), pair.seen()
    needed, whole = (needed_files(project, bad.scenario, seen, everything) for everything in (False, True))
    linked = {*needed.credentials, *needed.too_large, *whole.credentials, *whole.too_large, *project.linked}
    files = {*needed.files, *needed.credentials, *needed.too_large}
    originals = dict(
        _texts(project, (name for name in files - linked if name.endswith(".py") or name == project.script))
    )
    texts, then = dict(originals), pair.run.journal.start.script
    if project.script in texts and then and HIDDEN not in then and "script" not in bad.record.changed:
        is_as_then = redact(texts[project.script], bad.scenario.env) == then or "\ufffd" in then
        texts |= {} if is_as_then else {project.script: then}
    if project.script and (code := stand_in_for(bad.scenario)) is not None:
        texts[project.script] = code
    sources = {}
    for name, text in sorted(texts.items()):
        with suppress(Invalid):
            sources[name] = Source.read(name, text)
    program = Program(sources, next((name for name in _mains(project, start.failure) if name in sources), None))
    written, main, data = program, project.script, frozenset(files - sources.keys())
    if main in sources and main and main.endswith(".ipynb"):
        main = f"{main.removesuffix('.ipynb')}.py"
        program = Program({main if name == project.script else name: each for name, each in sources.items()}, main)
    script = {"script": os.path.relpath(main, project.workdir)} if main else {}
    folders = frozenset(needed.folders) - {"."} | folders_around(files)
    return replace(
        start,
        case=replace(start.case, program=program, data=data, folders=folders).setting(**script),
        root=project.root,
        workdir=str(project.workdir),
        linked=frozenset(linked),
        others=frozenset({*whole.files, *whole.credentials, *whole.too_large} - files),
        other_folders=frozenset(whole.folders) - {"."},
        originals=originals,
        written=written,
        named=tuple(sorted({path for each in seen if each for path in _outside(each)})),
    )


def _outside(seen: Seen) -> list[str]:
    return [*seen.wrote, *(look.name for look in seen.outside if look.how == "named")]


def _texts(project: Project, names: Iterable[str]) -> Iterable[tuple[str, str]]:
    """As Python decodes them."""
    for name in names:
        with suppress(OSError, SyntaxError, ValueError):
            if (project.root / name).stat().st_size <= _LARGEST_SOURCE:
                yield name, decode_source((project.root / name).read_bytes())


def _mains(project: Project, failure: Failure) -> list[str]:
    """The file into which the others are inlined: the script, the test's file, or the first on the stack."""
    if project.script:
        return [project.script]
    test = (failure.test or "").partition("::")[0]
    named = [os.path.normpath(os.path.join(folder, test)) for folder in (project.workdir, ".")]
    return [*named, *(os.path.normpath(frame.file) for frame in failure.place or ())]
