"""Finds the changes that fail, and holds them back until every scenario passes with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from repro.chains.bump.oracle import BumpOracle
from repro.chains.bump.output import watch_output
from repro.chains.bump.suite import Suite
from repro.engine.minimise import minimise
from repro.engine.trials import OutOfTime, Trial
from repro.envs.agreement import needs_between
from repro.search.subsets import Cause, Changes, Needs


@dataclass(frozen=True)
class Isolated:
    suite: Suite
    cause: Cause
    hunt: BumpOracle
    """Only the failures that this cause brings."""
    trial: Trial
    hidden: bool
    """Whether the whole bump failed in another way first."""


@dataclass
class Isolation:
    """It is filled as the search goes, so that it holds the range so far when time runs out."""

    suites: Sequence[Suite]
    everything: Changes
    causes: list[Isolated] = field(default_factory=list)
    suspects: Changes = frozenset()
    safe: Changes | None = None
    untestable: str = ""
    """Why the rest of the bump could not be tested."""
    needing: str = ""
    """A test that needs what is held back."""

    def run(self) -> None:
        self.suspects = rest = self.everything
        needs: dict[str, set[str]] = {}
        for suite in self.suites:
            for name, others in needs_between(suite.before, suite.after).items():
                needs.setdefault(name, set()).update(others)
        while failing := self._first_failing(rest):
            suite, trial = failing
            judgement = suite.baseline.judge(trial.reading)
            if judgement.verdict == "skip":
                self.untestable = judgement.reason
                return
            rest = self._hold_back(suite, rest, trial, needs)
        if lost := self._lost_without(rest):
            self.needing = lost[0]
        else:
            self.safe = rest

    def _lost_without(self, applied: Changes) -> list[str]:
        """Tests that were red in the old state because the new source needs what is held back."""
        return [
            failure.test
            for suite in self.suites
            for failure in (suite.run(applied).reading.failures if suite.baseline.red else ())
            if failure.test and failure.test in suite.run(self.everything).reading.tests_passed
        ]

    def _first_failing(self, applied: Changes) -> tuple[Suite, Trial] | None:
        for suite in self.suites if applied else ():
            trial = suite.run(applied)
            if suite.baseline.judge(trial.reading).verdict == "good":
                watch_output(suite, applied)
            if suite.baseline.judge(trial.reading).verdict != "good":
                return suite, trial
        return None

    def _hold_back(self, suite: Suite, failing: Changes, trial: Trial, needs: Needs) -> Changes:
        hunt = suite.hunt_for(suite.baseline.new_in(trial.reading))
        subset = minimise(failing, suite.build, suite.context(hunt), needs, every=True)
        hunt, self.suspects = BumpOracle.of(subset.context), subset.suspects
        found = (self._isolated(suite, each, hunt, subset.trials.get(each.applied, trial)) for each in subset.causes)
        self.causes += filter(None, found)
        if subset.rest is None:
            raise OutOfTime
        return subset.rest

    def _isolated(self, suite: Suite, cause: Cause, hunt: BumpOracle, trial: Trial) -> Isolated | None:
        """None for what only the holding back has broken: its tests pass with the whole bump."""
        whole = suite.run(self.everything).reading
        in_whole = suite.baseline.new_in(whole)
        own = [failure for failure in hunt.shown_in(trial.reading) if not whole.passed(failure.test or "")]
        if not own or not in_whole:
            return None
        hidden = not any(failure.resembles(other) for failure in own for other in in_whole)
        return Isolated(suite, cause, suite.hunt_for(own, hunt.whole_suite) if hunt.hunted else hunt, trial, hidden)
