"""One scenario between the two states of a bump, run with any part of the changes."""

from dataclasses import dataclass, field

from repro.axes.axis import Setup
from repro.chains.blame import moving
from repro.chains.bump.hunt import BumpHunt
from repro.engine.context import Context
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.lock import Lock
from repro.scenario.model import Scenario
from repro.search.subsets import Changes
from repro.verdict.hunt import Hunt


@dataclass
class Suite:
    scenario: Scenario
    before: Lock
    after: Lock
    trials: Trials
    baseline: BumpHunt = field(default_factory=BumpHunt)
    """Hunts whatever the old state does not show."""

    def build(self, applied: Changes) -> tuple[Spot, Setup]:
        return moving(self.before, Setup(self.scenario, self.after), applied)

    def context(self, oracle: Hunt) -> Context:
        return Context(self.scenario, self.trials, oracle)

    def run(self, applied: Changes) -> Trial:
        """With every test."""
        spot, setup = self.build(applied)
        trial = self.trials.run(self.trials.job(setup), spot)
        self.trials.report(trial, self.baseline.judge(trial.reading))
        return trial
