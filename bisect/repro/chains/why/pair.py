"""The two trials below which `--why` looks."""

from dataclasses import dataclass
from functools import cached_property

from repro.engine.context import Context
from repro.engine.findings import Blame, Boundary, Finding
from repro.engine.trees import trees_of
from repro.engine.trials import Trial
from repro.envs import index
from repro.envs.lock import Pin
from repro.explain.code.trees import Tree
from repro.verdict.failure import Failure


@dataclass(frozen=True)
class Pair:
    subject: str
    good: Trial
    bad: Trial
    context: Context
    labels: tuple[str, str]
    """Of the good side and the bad one."""
    is_fix: bool = False
    """Whether the good side is the newer."""
    finding: Finding | None = None

    @classmethod
    def of(cls, finding: Finding) -> "Pair | None":
        """None unless one package's code is what differs."""
        if not isinstance(finding, Boundary | Blame) or not finding.good or not finding.bad:
            return None
        pair = cls.between(finding.subject, finding.good, finding.bad, finding.context)
        if pair is None or isinstance(finding, Blame):
            return pair if finding.status == "found" else None
        good, bad = map(finding.axis.shown, finding.ends.sides(finding.flip))
        return cls(pair.subject, pair.good, pair.bad, pair.context, (good, bad), finding.ends.is_fix, finding)

    @classmethod
    def between(cls, subject: str, good: Trial, bad: Trial, context: Context) -> "Pair | None":
        passing, failing = (trial.job.lock.get(subject) if trial.job else None for trial in (good, bad))
        if not passing or not failing or passing.identity == failing.identity:
            return None
        first, second = (index.parse_version(pin.version) for pin in (passing, failing))
        is_fix = bool(first and second and first > second)
        return cls(subject, good, bad, context, (passing.release, failing.release), is_fix)

    @property
    def pins(self) -> tuple[Pin, Pin]:
        good, bad = (trial.setup.lock.get(self.subject) for trial in (self.good, self.bad))
        assert good is not None and bad is not None
        return good, bad

    @cached_property
    def failure(self) -> Failure | None:
        return self.context.oracle.judge(self.bad.reading).failure

    @cached_property
    def trees(self) -> tuple[Tree, Tree] | None:
        """Of the good side and the bad one."""
        return trees_of(self.subject, self.good, self.bad)
