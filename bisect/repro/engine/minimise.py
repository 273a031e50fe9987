"""Which of these changes does the failure need?"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from repro import progress
from repro.axes.axis import Setup
from repro.engine.context import Context
from repro.engine.methods.choice import method_for
from repro.engine.stage import Disagrees, Series, Stage
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.search.positions import Verdict
from repro.search.subsets import Answer, Cause, Changes, Needs, Try, first_cause, next_step

Build = Callable[[Changes], tuple[Spot, Setup]]
"""The setup with just these changes made. With none it passes, and with all it shows the hunted failure."""


@dataclass(frozen=True)
class Subset:
    context: Context
    causes: tuple[Cause, ...]
    trials: Mapping[Changes, Trial]
    """A typical trial of each set that was tried."""
    rest: Changes | None
    """The largest set that holds no cause, if every cause was searched. None also when time ran out."""
    suspects: Changes = frozenset()
    """What the search was narrowing when time ran out."""


@dataclass(frozen=True)
class Proof:
    """How a cause stood up to being run again."""

    passed: int
    """The fewest times that the set passed without one of its parts."""
    failed: int
    refuted: tuple[Changes, Counter[Verdict]] | None = None
    """The set that disagreed with itself, and its verdicts."""


def minimise(changes: Changes, build: Build, context: Context, needs: Needs, every: bool = False) -> Subset:
    """One cause, or with `every` as many as it takes for the rest to pass. `prove` confirms each."""
    sets = _Sets(changes, build, context)
    subset = sets.search(needs, every)
    is_seen = all(cause.blamed and not cause.unsure and cause.applied != changes for cause in subset.causes)
    # On their own, the hunted tests may pass or fail otherwise even with all the changes.
    if sets.oracle.tests and not is_seen and not subset.suspects and sets.verdict(sets.of(changes)) != "bad":
        sets.try_whole_suite(sets.of(changes))
    if sets.oracle.tests != context.oracle.tests:
        return minimise(changes, build, sets.context, needs, every)
    return subset


def prove(cause: Cause, build: Build, context: Context, passes: int | None = None) -> Proof:
    """Runs the failing set again, and that set without each of its parts."""
    sets = _Sets(cause.applied, build, context)
    failing, passing = sets.of(cause.applied), [sets.of(cause.applied - unit) for unit in cause.blamed]
    try:
        method_for(context).confirm(sets, passing, failing, passes)
    except Disagrees as disagreement:
        applied = next(applied for applied, series in sets.seen.items() if series is disagreement.series)
        return Proof(0, 0, (applied, sets.tally(disagreement.series)))
    return Proof(min(sets.tally(series)["good"] for series in passing), sets.tally(failing)["bad"])


class _Sets(Stage):
    def __init__(self, changes: Changes, build: Build, context: Context) -> None:
        super().__init__(context, sorted(changes))
        self.changes, self.build = changes, build
        self.seen: dict[Changes, Series] = {changes: self._series(changes)}
        self.exemplar = self.seen[changes]

    def _series(self, applied: Changes) -> Series:
        """In a journal, a set's run in a fresh process is its repeat number 1."""
        return Series(*self.build(applied), asked=Counter({("fresh", self.oracle.tests): 1}))

    def of(self, applied: Changes) -> Series:
        if applied not in self.seen:
            self.seen[applied] = self._series(applied)
        try:
            return self.seen[applied] if self.seen[applied].trials else self.open(self.seen[applied])
        except Disagrees:  # The whole set has passed. `prove` meets that trial again, and refutes what rests on it.
            return self.seen[applied]

    def search(self, needs: Needs, every: bool) -> Subset:
        names, method = sorted(self.changes), method_for(self.context)
        verdicts: dict[Changes, Verdict] = {}
        while isinstance(step := (next_step if every else first_cause)(names, verdicts, needs), Try):
            if step.suspects:
                progress.narrowed(f"{len(step.suspects)} of {len(names)} changes left")
            try:
                verdicts[step.applied] = method.decide(self, self.of(step.applied))
            except OutOfTime:
                return self._subset(step.causes, verdicts, None, step.suspects or step.applied)
        return (
            self._subset(step.causes, verdicts, step.rest)
            if isinstance(step, Answer)
            else self._subset((step,), verdicts)
        )

    def _subset(
        self,
        causes: tuple[Cause, ...],
        verdicts: Mapping[Changes, Verdict],
        rest: Changes | None = None,
        suspects: Changes = frozenset(),
    ) -> Subset:
        trials = {applied: self.typical(self.seen[applied], verdict) for applied, verdict in verdicts.items()}
        return Subset(self.context, causes, trials, rest, suspects)
