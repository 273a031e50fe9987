"""Runs one side of a pair with some of the other side's hunks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from repro.axes.axis import Setup
from repro.chains.why.pair import Pair
from repro.engine.flips import Mixes
from repro.engine.stage import Series
from repro.engine.trials import Spot
from repro.envs.scratch_layers import Scratch
from repro.explain.code.carrying import Carrier, needs_among
from repro.explain.code.delta import Delta
from repro.explain.code.hunks import BAD, Hunk
from repro.explain.code.mixes import Mix, mixed
from repro.explain.code.ranking import Clues, Place
from repro.explain.code.trees import installed_path
from repro.search.positions import Verdict
from repro.search.subsets import with_needs
from repro.verdict.failure import Failure


@dataclass(frozen=True)
class Attempt:
    base: int
    hunks: tuple[Hunk, ...]
    carried: tuple[Hunk, ...]
    mix: Mix | None = None
    """None if it is not well formed, and so was not run."""
    series: Series | None = None
    flips: bool | None = None
    """None for a skip."""
    clues: Clues | None = None
    """Of the other failure, if that is why it is a skip."""


@dataclass(frozen=True)
class Mixer:
    pair: Pair
    stage: Mixes
    scratch: Scratch
    carrier: Carrier

    @property
    def base(self) -> int:
        return self.carrier.base

    @property
    def delta(self) -> Delta:
        return self.carrier.delta

    @property
    def wanted(self) -> Verdict:
        return "good" if self.base == BAD else "bad"

    @cached_property
    def hunks(self) -> dict[str, Hunk]:
        return {hunk.key: hunk for hunk in (*self.delta.hunks(self.carrier.loaded), *self.delta.data)}

    @cached_property
    def needs(self) -> dict[str, set[str]]:
        return needs_among(self.delta, list(self.hunks.values()), self.base)

    def attempt(self, chosen: Sequence[Hunk]) -> Attempt:
        keys = [hunk.key for hunk in chosen]
        hunks = tuple(self.hunks[key] for key in dict.fromkeys([*keys, *sorted(with_needs(keys, self.needs))]))
        carried = tuple(self.carrier.carried(hunks))
        if (mix := mixed(self.delta, self.base, [*hunks, *carried])) is None:
            return Attempt(self.base, hunks, carried)
        key = self.base, hash(frozenset(mix.files.items()))
        series, verdict = self.stage.decide(key, lambda: self._setup(hunks, mix))
        if verdict != "skip":
            return Attempt(self.base, hunks, carried, mix, series, verdict == self.wanted)
        failure = self.stage.judge(series.trials[0]).failure
        clues = clues_of(failure, self.base, mix) if failure else None
        return Attempt(self.base, hunks, carried, mix, series, None, clues)

    def _setup(self, hunks: Sequence[Hunk], mix: Mix) -> tuple[Spot, Setup]:
        pair, names = self.pair, list(dict.fromkeys(hunk.name for hunk in hunks))
        setup = (pair.good, pair.bad)[self.base].setup
        what = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
        # Reports group trials by their labels, and two mixes may take different hunks of one function.
        which = f"mix {len(self.stage.seen) + 1}" + (f", {len(hunks)} hunks" if len(hunks) > 1 else "")
        label = f"{pair.labels[self.base]} with {what} of {pair.labels[1 - self.base]} ({which})"
        lock = self.scratch.with_files(setup.lock, pair.subject, mix.files)
        return Spot("change", pair.subject, label), replace(setup, lock=lock)


def clues_of(failure: Failure, side: int, mix: Mix | None = None) -> Clues:
    """A frame in a mixed file is traced back to the side that its line came from."""
    places = []
    for frame in (frame for each in (failure, *failure.clues) for frame in each.frames):
        if path := installed_path(frame.file):
            origins = mix.origins.get(path, ()) if mix else ()
            places.append(
                Place(path, *(origins[frame.line - 1] if 0 < frame.line <= len(origins) else (side, frame.line)))
            )
    return Clues(places, "\n".join((failure.type.rpartition(".")[2], *failure.texts)))
