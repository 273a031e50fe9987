"""One scenario between the two states of a bump, run with any part of the changes."""

from dataclasses import dataclass, field

from repro.axes.axis import Setup
from repro.chains.blame import moving
from repro.chains.bump.hunt import BumpHunt
from repro.chains.bump.states.locks import Locks
from repro.engine.context import Context
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.lock import Lock
from repro.scenario.model import Scenario
from repro.search.subsets import Changes
from repro.verdict.hunt import Hunt


@dataclass
class Suite:
    locks: Locks
    before: Lock
    """The new lock again, if the old state has none."""
    after: Lock
    trials: Trials
    baseline: BumpHunt = field(default_factory=BumpHunt)
    """Hunts whatever the old state does not show."""

    @property
    def scenario(self) -> Scenario:
        return self.locks.scenario

    @property
    def changes(self) -> Changes:
        return frozenset(move.name for move in self.before.moves_to(self.after))

    @property
    def untested(self) -> Changes:
        """Packages that the files change, and that are absent or the same in both locks."""
        return self.locks.changed - self.changes if isinstance(self.locks.before, Lock) else frozenset()

    def build(self, applied: Changes) -> tuple[Spot, Setup]:
        return moving(self.before, Setup(self.scenario, self.after), applied)

    def lock(self, applied: Changes) -> Lock:
        return self.build(applied)[1].lock

    def context(self, oracle: Hunt) -> Context:
        return Context(self.scenario, self.trials, oracle)

    def run(self, applied: Changes, nth: int = 0) -> Trial:
        """With every test."""
        spot, setup = self.build(applied)
        return self.run_whole(setup.lock, spot.point, nth)

    def run_whole(self, lock: Lock, label: str, nth: int = 0) -> Trial:
        trial = self.trials.run(self.trials.job(Setup(self.scenario, lock)), Spot("package", "moving", label), nth)
        self.trials.report(trial, self.baseline.judge(trial.reading))
        return trial

    def passes(self, lock: Lock, label: str) -> bool:
        return self.baseline.judge(self.run_whole(lock, label).reading).verdict == "good"
