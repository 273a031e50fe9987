"""Weighs the candidates of a search by reading their code. Weights choose the next trial, and decide nothing."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from repro.axes.sources import Sources
from repro.engine.points import Points
from repro.engine.trees import trees_of
from repro.engine.trials import Trial
from repro.errors import ReproError
from repro.explain.changes import model_changes, ranked, snapshots_in
from repro.explain.clues import Clue, Code, Reader, words_in
from repro.explain.code.trees import module_of
from repro.payload.imported import short
from repro.search.positions import Flip
from repro.verdict.failure import Failure

# Beside the clues' weights: what all candidates share, what they share if it is known which files each changed, and
# then what those share that changed an imported file.
_UNREAD, _UNTOUCHING, _TOUCHING = 4.0, 0.3, 6.0
_SUSPECT = 1000.0
_MOST_FILES = 4
_MOST_SCRIPTS = 5
_MOST_CHANGES = 2

Shown = frozenset[Clue]


def weights_of(points: Points, flip: Flip, stop: threading.Event) -> Mapping[int, float]:
    """How likely each candidate is to have made the change. Whatever cannot be read is left out."""
    weights, usual = dict.fromkeys(flip.candidates, 0.0), _UNREAD

    def add(weight: float, positions: Sequence[int]) -> None:
        total = sum(map(points.axis.prior, positions))
        for position in positions:
            weights[position] += weight * points.axis.prior(position) / total

    if points.axis.suspect in weights:
        add(_SUSPECT, [points.axis.suspect])
    with suppress(OSError, ReproError):
        if (sources := points.axis.sources(flip)) and (reader := _reader(points, flip)):
            files, clues = reader.files(), reader.clues()
            if touching := sources.touching(files):
                usual, total = _UNTOUCHING, sum(map(files.__getitem__, touching))
                for path, positions in touching.items():
                    add(_TOUCHING * files[path] / total, positions)
            for clue, span in _Tracing(points, sources, stop).turns(_heaviest(clues) if touching is None else clues):
                add(clues[clue], span)
    add(usual, flip.candidates)
    return weights


def _reader(points: Points, flip: Flip) -> Reader | None:
    good, bad = (points.typical(points.seen[position]) for position in points.ends.sides(flip))
    trees, failure = trees_of(points.axis.subject, good, bad), points.judge(bad).failure
    if not trees or not failure:
        return None
    seen = {
        each for trial in (good, bad) for note in trial.outcome.noted("imported") for each in note["modules"].split()
    }
    imported = {path for tree in trees for path in tree.modules() if short(module_of(path)) in seen}
    return Reader(*trees, failure, imported, _used(bad), _changed(good, bad, failure))


def _used(trial: Trial) -> set[str]:
    assert trial.job is not None
    project, model, seen = trial.job.inputs.project, trial.job.scenario.model, trial.outcome.seen
    words = words_in(model.model_dump_json(exclude_defaults=True) if model else trial.job.inputs.code or "")
    for name in [name for name in (seen.project_files if seen else ()) if name.endswith(".py")][:_MOST_SCRIPTS]:
        with suppress(OSError):
            words |= words_in((project.root / name).read_text("ascii", "replace")) if project else set()
    return words


def _changed(good: Trial, bad: Trial, failure: Failure) -> list[str]:
    changes = ranked(model_changes(snapshots_in(good.outcome), snapshots_in(bad.outcome)), failure)
    names = (name for each in changes for name in ((each.before, each.after) if each.what == "dtype" else (each.name,)))
    return list(dict.fromkeys(name.rpartition(".")[2] for name in names if name))[:_MOST_CHANGES]


def _heaviest(clues: Mapping[Clue, float]) -> list[Clue]:
    """Each file of a wheel costs a request."""
    files: dict[str, float] = {}
    for clue, weight in clues.items():
        files[clue.path] = files.get(clue.path, 0) + weight
    paths = dict(Counter(files).most_common(_MOST_FILES))
    return [clue for clue in clues if clue.path in paths]


class _Tracing:
    """Finds where each clue comes or goes, by halving too. Reading takes the place of a trial."""

    def __init__(self, points: Points, sources: Sources, stop: threading.Event) -> None:
        self._together, self._sources, self._stop = points.trials.together, sources, stop

    def turns(self, clues: Sequence[Clue] | Mapping[Clue, float]) -> list[tuple[Clue, range]]:
        last = len(self._sources.positions) - 1
        if not clues or last < 1:
            return []
        older, newer = self._together(partial(self._shown, index, frozenset(clues)) for index in (0, last))
        return self._between(0, last, older, older ^ newer)

    def _between(self, low: int, high: int, at_low: Shown, turning: Shown) -> list[tuple[Clue, range]]:
        positions = self._sources.positions
        if not turning or high - low == 1 or self._stop.is_set():
            return [(clue, range(positions[low] + 1, positions[high] + 1)) for clue in turning]
        middle = (low + high) // 2
        at_middle = self._shown(middle, turning)
        early = (at_low & turning) ^ at_middle
        halves = (low, middle, at_low, early), (middle, high, at_middle, turning - early)
        return [turn for turns in self._together(partial(self._between, *half) for half in halves) for turn in turns]

    def _shown(self, index: int, clues: Shown) -> Shown:
        paths = {clue.path for clue in clues}
        files = self._sources.read(self._sources.positions[index], paths)
        code = {path: Code(files.get(path)) for path in paths}
        return frozenset(clue for clue in clues if code[clue.path].has(clue))
