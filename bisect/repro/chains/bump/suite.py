"""One scenario between the two states of a bump, run with any part of the changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from repro.axes.axis import Setup
from repro.chains.blame import moving
from repro.chains.bump.oracle import BumpOracle
from repro.chains.bump.states.locks import Locks
from repro.engine.context import Context
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.lock import Lock
from repro.scenario.model import Scenario
from repro.search.subsets import Changes
from repro.verdict.failure import Failure
from repro.verdict.oracle import Oracle


@dataclass
class Suite:
    locks: Locks
    before: Lock
    """The new lock again, if the old state has none."""
    after: Lock
    trials: Trials
    baseline: BumpOracle = field(default_factory=BumpOracle)
    """Hunts whatever the old state does not show."""
    unmoved: Spot | None = None
    """What a trial of the old state is called, if it has a name of its own."""
    added_tools: list[str] = field(init=False)
    """As the files stood before anything was written."""

    def __post_init__(self) -> None:
        self.added_tools = self.locks.added_tools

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
        spot, setup = moving(self.before, Setup(self.scenario, self.after), applied)
        return self.unmoved if self.unmoved and not applied else spot, setup

    def lock(self, applied: Changes) -> Lock:
        return self.build(applied)[1].lock

    def context(self, oracle: Oracle) -> Context:
        return Context(self.scenario, self.trials, oracle)

    def run(self, applied: Changes, nth: int = 0) -> Trial:
        """With every test."""
        spot, setup = self.build(applied)
        return self.run_whole(setup, spot, nth)

    def run_whole(self, setup: Setup, spot: Spot, nth: int = 0) -> Trial:
        trial = self.trials.run(self.trials.job(setup), spot, nth)
        self.trials.report(trial, self.baseline.judge(trial.reading))
        return trial

    def hunt_for(self, failures: Sequence[Failure], whole_suite: bool = False) -> BumpOracle:
        """Any exception counts, so tests run on their own only if they pass like that in the old state."""
        hunt = replace(self.baseline, failures=tuple(failures), whole_suite=whole_suite)
        if not hunt.tests or not self.trials.options.shortcuts:
            return hunt
        spot, setup = self.build(frozenset())
        trial = self.trials.run(self.trials.job(setup, tests=hunt.tests), spot)
        self.trials.report(trial, judgement := hunt.judge(trial.reading))
        return replace(hunt, whole_suite=judgement.verdict != "good")

    def passes(self, lock: Lock, spot: Spot) -> bool:
        return self.baseline.judge(self.run_whole(Setup(self.scenario, lock), spot).reading).verdict == "good"
