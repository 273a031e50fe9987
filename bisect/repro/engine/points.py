"""The points of one axis in one search: the lock that stands for each, and the findings that they add up to."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from repro import progress
from repro.axes.axis import Axis
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, LocksDiffer, Narrowed, NoAnswer, Reason
from repro.engine.stage import Series, Stage
from repro.engine.trials import Spot, Trial
from repro.errors import Untestable
from repro.search.positions import Flip, Verdict

_OLD_TOOLS = ("'pkg_resources'", "'setuptools'", "'distutils'")


class Points(Stage):
    def __init__(self, axis: Axis, ends: Ends, context: Context) -> None:
        super().__init__(context, axis.subject, [axis.labels[end] for end in ends.span])
        self.axis, self.ends = axis, ends
        self.is_inherited = bool(context.oracle.failures)
        """Whether an earlier search has learned the failure."""
        self.seen: dict[int, Series] = {}
        self._given_up: dict[int, list[Series]] = defaultdict(list)
        axis.tried = self.seen if context.trials.options.shortcuts else ()

    def spot(self, position: int) -> Spot:
        return Spot(self.axis.name, self.axis.subject, self.axis.labels[position])

    def observe(self, position: int, cancel: threading.Event | None = None) -> Series:
        """The point after its first trial. If that is a skip, it gets a second try as of its own date."""
        if position not in self.seen:
            series = self._first_try(position, cancel)
            self.seen[position] = (
                self.second_try(position, series, cancel) if self.verdict(series) == "skip" else series
            )
        return self.seen[position]

    def _first_try(self, position: int, cancel: threading.Event | None) -> Series:
        series, began = Series(self.spot(position), None), time.monotonic()
        try:
            if obstacle := self.axis.obstacle(position):
                raise Untestable(obstacle)
            series.setup = self.axis.setup(position)
        except Untestable as reason:
            self.keep(series, self.trials.untestable(series.spot, reason.cause))
        first = self.open(series, cancel).trials[0]
        series.seconds[first.id] = max(time.monotonic() - began, first.outcome.seconds)
        return series

    def second_try(self, position: int, first: Series, cancel: threading.Event | None = None) -> Series:
        """The point as of its own date, if that is another lock."""
        latest = first
        for attempt in ("own date", "with setuptools") if first.attempt == "kept" else ():
            trial = latest.trials[0]
            if attempt == "with setuptools" and not any(name in self.judge(trial).reason for name in _OLD_TOOLS):
                break
            try:
                setup = self.axis.setup(position, attempt)
            except Untestable as obstacle:
                progress.note(f"{first.spot} cannot be tried as of its own date: {obstacle.cause}")
                break
            if latest.setup and setup.lock.key == latest.setup.lock.key:
                continue
            series = self.open(Series(first.spot, setup, attempt), cancel)
            if series.trials[0].outcome.untestable and not trial.outcome.untestable:
                break
            self._given_up[position].append(latest)
            latest = series
        return latest

    def learn(self, trial: Trial) -> None:
        """A lock that was given up for failing in that way stands for its point again."""
        super().learn(trial)
        for position, given_up in list(self._given_up.items()):
            if position in self.seen and self.verdict(self.seen[position]) == "skip":
                hunted = (series for series in given_up if self.verdict(series) == "bad")
                self.seen[position] = next(hunted, self.seen[position])

    def take_recorded(self, wants: Callable[[int], bool], positions: Iterable[int] | None = None) -> None:
        """Takes in the trials that cost nothing, by default wherever this command or the last search has been.

        They come first, since the picks depend on timing and on what is cached, and may not lead there again.
        """
        for position in self._earlier() if positions is None else positions:
            with suppress(Untestable):
                while wants(position) and self.is_recorded(self._next_of(position)):
                    if self.advance(position).outcome.untestable:
                        break

    def _next_of(self, position: int) -> Series:
        if position in self.seen or self.axis.obstacle(position):
            return self.seen.get(position) or Series(self.spot(position), None)
        return Series(self.spot(position), self.axis.setup(position))

    def _earlier(self) -> list[int]:
        axis, own = self.axis, (self.axis.name, self.axis.subject)
        labels = [*sorted(spot.point for spot in self.context.tried if spot[:2] == own)]
        labels += self.trials.journal.earlier_points(*own)
        positions = {axis.labels[position]: position for position in self.ends.way} if labels else {}
        return [positions[label] for label in labels if label in positions]

    def advance(self, position: int) -> Trial:
        """The point's next trial, which may be its first."""
        return self.run(self.seen[position]) if position in self.seen else self.observe(position).trials[0]

    def verdicts(self) -> dict[int, Verdict]:
        return {position: self.verdict(series) for position, series in list(self.seen.items())}

    def closed(self) -> frozenset[int]:
        """The positions that are known to be untestable without a trial."""
        return frozenset(filter(self.axis.obstacle, self.ends.way))

    def survey(self) -> dict[str, Any]:
        """The fields that every finding on an axis has."""
        seen = sorted(self.seen.items())
        context = replace(self.context, tried=frozenset(series.spot for _, series in seen))
        judgements = {position: self.judge(self.typical(series)) for position, series in seen}
        axis = self.axis
        return {"context": context, "subject": axis.subject, "axis": axis, "ends": self.ends, "judgements": judgements}

    def no_answer(self, reason: Reason, position: int | None = None, shows: bool = True) -> NoAnswer:
        """`position` is by default the bad end, and `shows` whether the reader needs its output."""
        position, end = self.ends.bad if position is None else position, self.seen.get(self.ends.bad)
        shown = self.typical(self.seen[position]) if shows and position in self.seen else None
        own = self.judge(shown).failure if shown else None
        failure = own if reason == "fails otherwise" else next(iter(self.oracle.failures), own)
        bad = self.typical(end, "bad") if end and self.tally(end)["bad"] else None
        seen: dict[str, Any] = {"bad": bad, "failure": failure, "facts": {"runs": len(end.trials) if end else 0}}
        return NoAnswer(**self.survey() | seen, reason=reason, position=position, shown=shown)

    def locks_differ(self, position: int, passing: Series, failing: Series) -> LocksDiffer:
        good, bad = self.typical(passing, "good"), self.typical(failing, "bad")
        return LocksDiffer(**self.survey(), position=position, good=good, bad=bad, failure=self.judge(bad).failure)

    def narrowed(self, flip: Flip, confidence: float | None, is_final: bool = True) -> Narrowed:
        """A `Boundary` if the search is over and has seen both sides."""
        passing, failing = (self.seen.get(position) for position in self.ends.sides(flip))
        good, bad = passing and self.typical(passing, "good"), failing and self.typical(failing, "bad")
        fields = self.survey()
        fields["passing"], fields["failing"] = (self.tally(each) if each else Counter() for each in (passing, failing))
        fields |= {"flip": flip, "confidence": confidence, "bad": bad, "failure": bad and self.judge(bad).failure}
        return Boundary(**fields, good=good) if is_final and good and bad else Narrowed(**fields)
