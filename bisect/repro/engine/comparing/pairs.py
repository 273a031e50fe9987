"""Runs two sides until what differs between them is known not to be noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from repro import progress
from repro.axes.axis import Setup
from repro.engine.comparing.comparison import Comparison
from repro.engine.context import Context
from repro.engine.stage import Series, Stage
from repro.engine.trials import Spot, Trial
from repro.payload.showing.chance import SHAKE_VARIABLE
from repro.payload.showing.difference import Difference
from repro.payload.showing.items import Shown
from repro.scenario.comparing import Compare
from repro.verdict.showing.hints import fit
from repro.verdict.showing.separating import WEIGHTS, Separating, Sides, erratic, is_reordering, separating, varying

Wanted = Callable[[Separating], bool]
# A coin that falls alike twice at each end is met once in eight, so quick trials run more often.
_MOST_RUNS = 6
_SECONDS_FOR_REPEATS = 1.0
_RUNS_OF_AN_ORDER = 7
_RUNS_OF_A_FLAKY_END = 100
_MOST_TO_INTERLEAVE = 20


@dataclass
class Pair:
    """Two series that have had their first trials."""

    stage: Stage
    good: Series
    bad: Series
    shaken: dict[str, Series] = field(default_factory=dict)

    @property
    def compare(self) -> Compare:
        return self.stage.context.scenario.compare or Compare()

    @property
    def ends_alike(self) -> bool:
        """Whether both pass, or both fail in the same places."""
        mine, theirs = (series.trials[0].reading.failures for series in (self.good, self.bad))
        return len(mine) == len(theirs) and all(any(map(each.resembles, theirs)) for each in mine)

    def chosen(self, wanted: Wanted = lambda _: True) -> Separating | None:
        """The difference to hunt, once it has stood up to every repeat."""
        if self.stage.context.is_flaky:
            self._provoke(wanted)
        while found := next(filter(wanted, self.candidates()), None):
            if not (runs := list(self._lacking(found.difference))):
                return found
            progress.narrowed("learning what varies from run to run")
            for run in runs:
                run()
        return None

    def repeat(self) -> None:
        """Where no difference is left, what the answer says of noise needs two runs of each side."""
        sides = self._sides()
        if sides.good and sides.bad and separating(Sides(sides.good[:1], sides.bad[:1]), 0):
            for series in (self.bad, self.good):
                if len(series.trials) < 2:
                    self.stage.run(series)

    def candidates(self) -> list[Separating]:
        """The best first: the one that the hints describe, else the first of those that weigh most."""
        compare, sides = self.compare, self._sides()
        if not sides.good or not sides.bad:
            return []
        found = separating(sides, compare.tolerance)
        if (compare.expected or compare.actual) and not any(map(self.is_hinted, found)):
            found += [each for each in separating(sides, 0) if min(fit(each.difference, compare)[:2]) > 0]
        stops = bool(self.good.trials[0].reading.failures)
        found = [each._replace(difference=each.difference._replace(stops=stops)) for each in found]
        ranked = sorted(found, key=lambda each: (-self._fit(each), WEIGHTS.index(each.weight)))
        return [each for each in ranked if self._is_possible(each)]

    def is_hinted(self, each: Separating) -> bool:
        return self._fit(each) > 0

    def is_asked_for(self, each: Separating) -> bool:
        """Where only one side fails, that failure is hunted, unless a hint or `line` says otherwise."""
        if self.compare.line:
            return each.difference.good.line == self.compare.line
        return self.is_hinted(each) or (self.ends_alike and not self.compare.strict)

    def comparison(self, hunted: Separating | None) -> Comparison:
        sides, compare, known = self._sides(), self.compare, self.stage.context.comparison or Comparison()
        if not sides.good or not sides.bad:
            return known
        others = tuple(each for each in self.candidates() if each != hunted)
        notes = [note for side in (self.good, self.bad) for note in side.trials[0].outcome.noted("files")]
        slight = () if hunted or others else separating(sides, 0)
        return Comparison(
            hunted,
            others,
            is_hinted=hunted is not None and self.is_hinted(hunted),
            noise=tuple(varying(sides, compare.tolerance)),
            unsteady=known.unsteady,
            erratic=tuple(erratic(sides, compare.tolerance)),
            slight=next((each for each in slight if each.difference.size), None),
            is_empty=not sides.good[0].items and not sides.bad[0].items,
            is_cut=sides.good[0].is_cut or sides.bad[0].is_cut,
            unwritten=tuple(p for p in compare.files if not any(n["names"] for n in notes if n["pattern"] == p)),
        )

    def _fit(self, each: Separating) -> float:
        return round(fit(each.difference, self.compare).total, 2)

    def _is_possible(self, each: Separating) -> bool:
        difference = each.difference
        if self._doubts(difference) > 1:
            return False
        # A side that stopped early lacks what follows.
        stopped = (bool(series.trials[0].reading.failures) for series in (self.good, self.bad))
        return self.ends_alike or all(word or not stops for word, stops in zip(difference.words, stopped, strict=True))

    def _doubts(self, difference: Difference) -> int:
        """How often its item has misled a search. After once the ends run more, and after twice it is left out."""
        known = self.stage.context.comparison
        return sum(item.key == difference.good.key for item in known.unsteady) if known else 0

    def _sides(self) -> Sides:
        def of(side: Series, way: str) -> list[Shown]:
            series = self.shaken.get(way)
            return _shown(series.trials, side.trials[0]) if series else []

        good, bad = (_shown(side.trials, side.trials[0]) for side in (self.good, self.bad))
        if self.stage.context.is_flaky:
            return Sides([*good, *of(self.good, "clock")], bad[-1:], of(self.good, "seeds"))
        return Sides([*good, *of(self.good, "clock")], [*bad, *of(self.bad, "order")], of(self.good, "seeds"))

    def _provoke(self, wanted: Wanted) -> None:
        """Under --flaky only the good side says what is noise, and the bad one runs until it differs."""
        while len(self.good.trials) < _MOST_RUNS + 2:
            self.stage.run(self.good, "fresh")
        while len(self.bad.trials) < _RUNS_OF_A_FLAKY_END and not any(map(wanted, self.candidates())):
            self.stage.run(self.bad, "fresh")

    def _lacking(self, found: Difference) -> Iterator[Callable[[], object]]:
        """The next runs that the difference has to survive. None once it has had them all."""
        sides = (self.good,) if self.stage.context.is_flaky else (self.bad, self.good)
        if few := [series for series in sides if len(series.trials) < 2]:
            yield lambda: self.stage.run(few[0])
        elif behind := self._not_interleaved():
            yield lambda: self.stage.run(behind)
        elif few := [series for series in sides if len(series.trials) < _affordable(series)]:
            yield lambda: self.stage.run(few[0])
        elif "clock" not in self.shaken:
            yield lambda: self._shake(self.good, "clock")
        elif found.good.draws != found.bad.draws and self._count("seeds") < _affordable(self.good):
            yield lambda: self._shake(self.good, "seeds")
        # Forks of one warm parent put a set in the same order, so these runs are new processes.
        elif (is_reordering(found) or self._doubts(found)) and self._count("order") < _RUNS_OF_AN_ORDER:
            yield lambda: self._shake(self.good, "clock")
            yield lambda: self._shake(self.bad, "order")

    def _not_interleaved(self) -> Series | None:
        """A date is the same in two runs, and another in the next two. So each side must have run after the other."""
        good, bad = ([each.began for each in _shown(s.trials, s.trials[0])] for s in (self.good, self.bad))
        behind = self.good if max(good) < min(bad) else self.bad if max(bad) < min(good) else None
        return behind if behind and len(behind.trials) < _MOST_TO_INTERLEAVE else None

    def _count(self, way: str) -> int:
        return len(self.shaken[way].trials) if way in self.shaken else 0

    def _shake(self, side: Series, way: str) -> None:
        assert side.setup is not None
        scenario = side.setup.scenario
        shaken = scenario.model_copy(update={"env": {**scenario.env, SHAKE_VARIABLE: way}})
        spot = side.spot._replace(
            point=f"{side.spot.point} with {'other seeds' if way == 'seeds' else 'another clock'}"
        )
        self.stage.run(self.shaken.setdefault(way, Series(spot, replace(side.setup, scenario=shaken))), "fresh")


def _shown(trials: list[Trial], first: Trial) -> list[Shown]:
    """Of the trials that ended as the first did."""
    alike = (each.reading for each in trials if bool(each.reading.failures) == bool(first.reading.failures))
    return [reading.shown for reading in alike if reading.shown and not reading.skip]


def _affordable(series: Series) -> int:
    """By the first two runs alone, so that a resumed search asks for the same trials."""
    seconds = min(trial.outcome.seconds for trial in series.trials[:2])
    return min(2 + int(_SECONDS_FOR_REPEATS / max(seconds, 0.01)), _MOST_RUNS)


def hunting(context: Context, comparison: Comparison) -> Context:
    """The context of a search for the difference that the comparison chose."""
    if comparison.hunted is None:
        return replace(context, comparison=comparison)
    oracle = replace(context.oracle, differences=(comparison.hunted.difference,), expect=None)
    return replace(context, comparison=comparison, oracle=oracle)


def between(context: Context, good: tuple[Spot, Setup], bad: tuple[Spot, Setup]) -> Context:
    """For two setups outside any search. Its oracle has no `differences` if they show the same."""
    stage = Stage(context)
    pair = Pair(stage, stage.open(Series(*good)), stage.open(Series(*bad)))
    found = hunting(context, pair.comparison(pair.chosen(pair.is_asked_for)))
    stage.set_oracle(found.oracle)
    return found
