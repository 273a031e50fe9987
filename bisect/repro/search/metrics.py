"""The search for where a number changed. Position 0 is the good end and the last is the bad end."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from repro.search import flaky
from repro.search.belief import CERTAIN, CROSSINGS
from repro.search.flaky import Limits, Observation
from repro.search.positions import Change
from repro.search.sampling import LOOKS, Runs, Sampler, Spent, Unreadable
from repro.search.shifts import Shift

_MOST_STEPS = 5
# Shares of the whole change:
_STEADY = 0.1  # The most by which the repeats of a steady number differ.
_WORTH_A_SEARCH = 0.15  # The least that is left on one side of a step for another step to be sought there.
_WORTH_BLAME = 0.25  # The least that the largest step makes up. Below it the change is gradual.


@dataclass(frozen=True)
class Goal:
    threshold: float | None = None
    """By default halfway between the ends."""
    worse: Literal["higher", "lower"] | None = None
    """By default the side of the bad end."""
    timed: bool = False
    """Whether the machine's load moves the number, however steady it looks at first."""
    least: float = 0.0
    """Without a threshold, ends that differ by a smaller fraction than this count as the same."""


Kind = Literal["found", "hidden", "gradual", "unclear", "spent", "same", "better", "under", "over", "untestable"]


@dataclass(frozen=True)
class Answer:
    kind: Kind
    """`hidden`: skips leave a range. `gradual`: no step is large. `unclear`: the step did not show when it was
    measured again. `better`: the bad end is the better one. `under`: the bad end is not beyond the given threshold.
    `over`: the good end is. `untestable`: the position `before` gives no number."""
    before: int
    after: int
    confidence: float = 0.0
    whole: Change | None = None
    """From end to end."""
    steps: tuple[Change, ...] = ()
    """In the order of the axis."""
    steady: bool = False


def search(size: int, goal: Goal, limits: Limits) -> Runs[Answer]:
    """Yields one position at a time, is sent its reading, and returns the answer."""
    hunt = _Hunt(size - 1, goal, Sampler(limits))
    try:
        try:
            return (yield from hunt.answer(may_be_steady=not goal.timed))
        except _Wavered:
            return (yield from hunt.answer(may_be_steady=False))
    except Spent:
        return hunt.so_far("spent")
    except Unreadable as error:
        return replace(hunt.so_far("untestable"), before=error.position, after=error.position)


class _Wavered(Exception):
    """A number that looked steady is not."""


@dataclass(frozen=True)
class _Step:
    before: int
    after: int
    start: float
    """The level at `before`."""
    shift: Shift
    confidence: float = 1.0


class _Hunt:
    def __init__(self, last: int, goal: Goal, sampler: Sampler) -> None:
        self.last = last
        self.goal = goal
        self.sampler = sampler
        self.steady = False
        self.whole: _Step | None = None
        self.steps: list[_Step] = []
        self.likely = flaky.Answer("spent", 0, last, 0.0)

    def answer(self, *, may_be_steady: bool) -> Runs[Answer]:
        self.whole, self.steps = None, []
        self.likely = flaky.Answer("spent", 0, self.last, 0.0)
        self.whole = whole = yield from self._ends(may_be_steady)
        if objection := self._objection(whole):
            return self.so_far(objection)
        given = self.goal.threshold
        crossing = whole.shift.size / 2 if given is None else self.sampler.level(given) - whole.start
        # Noise now and then leads the search astray. The step then fails its check, and a second search is cheap.
        main = (yield from self._step(whole, crossing)) or (yield from self._step(whole, crossing))
        main = main and (yield from self._lasting(whole, main, whole.start + crossing))
        if main is None:
            return self.so_far("unclear")
        self.steps = [main]
        try:
            yield from self._other_steps(whole, main)
        except (Spent, Unreadable):
            if given is None and main.shift.size / whole.shift.size < 0.5:
                return replace(self.so_far("spent"), before=0, after=self.last, confidence=0.0)
        if given is None:
            main = max(self.steps, key=lambda step: abs(step.shift.size))
            if main.shift.size / whole.shift.size < _WORTH_BLAME:
                return replace(self.so_far("gradual"), before=0, after=self.last, confidence=0.0)
        kind: Kind = "found" if main.after == main.before + 1 else "hidden"
        return replace(self.so_far(kind), before=main.before, after=main.after, confidence=main.confidence)

    def so_far(self, kind: Kind) -> Answer:
        steps = tuple(self._change(step) for step in sorted(self.steps, key=lambda step: step.before))
        whole = self._change(self.whole) if self.whole else None
        confidence = self.likely.confidence if kind == "spent" else 0.0
        return Answer(kind, self.likely.before, self.likely.after, confidence, whole, steps, self.steady)

    def _change(self, step: _Step) -> Change:
        moves = (0.0, step.shift.size, step.shift.low, step.shift.high)
        return Change(step.before, step.after, *(self.sampler.value(step.start + move) for move in moves))

    def _ends(self, may_be_steady: bool) -> Runs[_Step]:
        sampler = self.sampler
        for position in (self.last, 0, 0, self.last) if may_be_steady else (self.last, 0):
            yield from sampler.insist(position)
        good, bad = sampler.values[0], sampler.values[self.last]
        if may_be_steady and (len(set(good)) > 1 or len(set(bad)) > 1 or good == bad):
            for position in (self.last, 0):
                yield from sampler.insist(position)
        threshold = 1.0 if self.goal.threshold is None else self.goal.threshold
        sampler.by_ratio = min(*good, *bad, threshold) > 0
        start = sampler.usual(0)
        negligible = self._negligible(start)
        seen = self._spread(0, self.last)
        blur = seen.high - seen.low
        self.steady = may_be_steady and (blur <= _STEADY * abs(seen.size) or seen.is_within(negligible / 4))
        if not self.steady:
            seen = yield from sampler.compare(0, self.last, negligible)
        return _Step(0, self.last, sampler.usual(0), seen)

    def _negligible(self, start: float) -> float:
        if self.goal.threshold is not None:
            return abs(self.sampler.level(self.goal.threshold) - start) / 2
        return self.goal.least * (1.0 if self.sampler.by_ratio else abs(start))

    def _spread(self, before: int, after: int) -> Shift:
        sampler = self.sampler
        old, new = ([sampler.level(value) for value in sampler.values[at]] for at in (before, after))
        return Shift(sampler.usual(after) - sampler.usual(before), min(new) - max(old), max(new) - min(old))

    def _objection(self, whole: _Step) -> Kind | None:
        """Why there is nothing to search between the ends."""
        rise = whole.shift.size
        worse = {None: math.copysign(1, rise), "higher": 1, "lower": -1}[self.goal.worse]
        if self.goal.threshold is not None and (self.goal.worse or whole.shift.is_clear):
            room = (self.sampler.level(self.goal.threshold) - whole.start) * worse
            if room < 0:
                return "over"
            if room >= rise * worse:
                return "under"
        if not whole.shift.is_clear or abs(rise) <= self._negligible(whole.start):
            return "same"
        return "better" if rise * worse < 0 else None

    def _step(self, within: _Step, crossing: float) -> Runs[_Step | None]:
        """Finds where the level has moved by `crossing`, and measures that step afresh. None if it is not there."""
        place = yield from self._place(within, crossing)
        before, after = within.before + place.before, within.before + place.after
        if place.kind == "untestable_end":
            raise Unreadable(within.after)
        if self.steady:
            for position in (before, after):
                yield from self.sampler.insist(position)
            start, moved = self.sampler.usual(before), self._spread(before, after)
            assert self.whole
            if moved.high - moved.low > 2 * _STEADY * abs(self.whole.shift.size):
                raise _Wavered
        else:
            small = _WORTH_A_SEARCH * abs(within.shift.size)
            moved = within.shift
            if (before, after) != (within.before, within.after):
                # To give up here would waste the whole search, so this comparison may go on the longest.
                moved = yield from self.sampler.compare(before, after, small, most=LOOKS[-1])
            start = self.sampler.usual(before)
        if not moved.is_clear or moved.size * within.shift.size < 0:
            return None
        return _Step(before, after, start, moved, place.confidence)

    def _lasting(self, whole: _Step, step: _Step, threshold: float) -> Runs[_Step | None]:
        """A step that is larger than the whole change may have been undone. Then a later one made the change."""
        way = math.copysign(1, whole.shift.size)
        if step.after == self.last or step.shift.size / whole.shift.size < 1 + _WORTH_BLAME:
            return step
        self.steps = [step]
        back = yield from self._between(step.after, self.last, _WORTH_A_SEARCH * abs(whole.shift.size))
        is_back = back.shift.is_clear and back.shift.size * way < 0
        fall = (yield from self._step(back, back.shift.size / 2)) if is_back else None
        if fall is None or fall.after == self.last or (fall.start + fall.shift.size - threshold) * way > 0:
            return step
        rest = yield from self._between(fall.after, self.last, _WORTH_A_SEARCH * abs(whole.shift.size))
        later = (yield from self._step(rest, threshold - rest.start)) if rest.shift.size * way > 0 else None
        return later and (yield from self._lasting(whole, later, threshold))

    def _between(self, before: int, after: int, small: float) -> Runs[_Step]:
        if self.steady:
            moved = self._spread(before, after)
        else:
            moved = yield from self.sampler.compare(before, after, small, most=LOOKS[2])
        return _Step(before, after, self.sampler.usual(before), moved)

    def _place(self, within: _Step, crossing: float) -> Runs[flaky.Answer]:
        """Searches as for a failure, where to fail is to lie beyond the crossing."""
        sampler, first, size = self.sampler, within.before, within.after - within.before + 1
        prior = CERTAIN if self.steady else CROSSINGS
        seen = [Observation(0, False, 0.0), Observation(size - 1, True, 0.0)]
        limits = Limits(sampler.limits.confidence, trials=sampler.limits.trials + len(seen))
        while isinstance(move := flaky.step(size, seen, limits, prior=prior), flaky.Try):
            if not self.steps:
                self.likely = flaky.Answer("spent", *move.likely, limits.confidence)
            [offset] = move.positions
            position, began = first + offset, sampler.seconds
            if not self.steady:
                rise = yield from sampler.pair(first, position)
            elif sampler.values[position] or (yield from sampler.read(position)) is not None:
                rise = sampler.usual(position) - sampler.usual(first)
            else:
                rise = None
            beyond = None if rise is None else (rise - crossing) * within.shift.size > 0
            seen.append(Observation(offset, beyond, sampler.seconds - began))
        return move

    def _other_steps(self, whole: _Step, main: _Step) -> Runs[None]:
        """Looks on both sides of each step for the rest of the change, the largest remainder first."""
        small = _WORTH_A_SEARCH * abs(whole.shift.size)
        left = yield from self._remainders(whole, main, small)
        while left and len(self.steps) < _MOST_STEPS:
            left.sort(key=lambda rest: abs(rest.shift.size))
            rest = left.pop()
            if found := (yield from self._step(rest, rest.shift.size / 2)):
                self.steps.append(found)
                left += yield from self._remainders(rest, found, small)

    def _remainders(self, within: _Step, step: _Step, small: float) -> Runs[list[_Step]]:
        rests: list[_Step] = []
        if abs(within.shift.size) - abs(step.shift.size) < small:
            return rests
        for before, after in ((within.before, step.before), (step.after, within.after)):
            if before == after:
                continue
            rest = yield from self._between(before, after, small)
            if rest.shift.is_clear and rest.shift.size * math.copysign(1, within.shift.size) >= small:
                rests.append(rest)
        return rests
