"""One scenario between the two states of a bump, run with any part of the changes."""

from collections import Counter
from dataclasses import dataclass, field

from repro.axes.axis import Setup
from repro.chains.bump.hunt import BumpHunt
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.agreement import mixed
from repro.envs.lock import Lock
from repro.scenario.model import Scenario
from repro.search.subsets import Changes
from repro.verdict.hunt import Hunt

_MOST_NAMED = 3


@dataclass
class Suite:
    scenario: Scenario
    before: Lock
    after: Lock
    trials: Trials
    baseline: BumpHunt = field(default_factory=BumpHunt)
    """Hunts whatever the old state does not show."""

    def lock(self, applied: Changes) -> Lock:
        return mixed(self.before, self.after, applied)

    def run(self, applied: Changes, hunt: Hunt | None = None, nth: int = 0) -> Trial:
        """Without a hunt every test runs. The first repeat starts afresh."""
        lock, hunt = self.lock(applied), hunt or self.baseline
        job = self.trials.job(Setup(self.scenario, lock), "fresh" if nth == 1 else "warm", hunt.tests)
        trial = self.trials.run(job, Spot("package", "moving", self._label(lock)), nth)
        self.trials.report(trial, hunt.judge(trial.reading))
        return trial

    def tally(self, applied: Changes, hunt: Hunt, runs: int) -> Counter[str]:
        """The verdicts of so many runs, or of those up to the first that differs."""
        verdicts: Counter[str] = Counter()
        for nth in range(runs):
            # The old state has had a whole run already, which is as good as one of the hunted tests.
            trial = self.run(applied, hunt if nth or applied else None, nth)
            verdicts[hunt.judge(trial.reading).verdict] += 1
            if len(verdicts) > 1:
                break
        return verdicts

    def _label(self, lock: Lock) -> str:
        names = [move.name for move in self.before.moves_to(lock)]
        if not names or lock.key == self.after.key:
            return "everything" if names else "nothing"
        more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED + 1 else names[_MOST_NAMED:]
        return ", ".join([*names[:_MOST_NAMED], *more])
