"""Takes a cause on to its culprits: confirms it, then finds each one's first bad release and its commit."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from repro.axes.releases import ReleaseAxis
from repro.chains.bump.isolating import Isolated
from repro.chains.bump.moving import LockedAnchor
from repro.chains.bump.request import BumpRequest
from repro.envs import index
from repro.envs.agreement import needs_between
from repro.envs.lock import Pin
from repro.envs.releases import Release
from repro.errors import ReproError
from repro.search.subsets import Changes
from repro.stages.anchoring import wants_no_gpu
from repro.stages.companions import follow_companions
from repro.stages.confirming import PASSES
from repro.stages.finding import Finding
from repro.stages.request import Request
from repro.stages.search import search
from repro.stages.stage import Stage

_SLOW_SECONDS = 120


@dataclass
class Blame:
    """One change, or several that move together, and what its stages have found so far."""

    unit: Changes
    package: str
    findings: list[Finding] = field(default_factory=list)
    release: Finding | None = None
    commit: Finding | None = None
    note: str = ""


@dataclass
class Inquiry:
    isolated: Isolated
    blames: list[Blame]
    passed: int = 0
    failed: int = 0
    flaky: str = ""
    """How a repeat disagreed, if one did. Then nobody is named."""

    @classmethod
    def of(cls, isolated: Isolated) -> "Inquiry":
        return cls(isolated, [Blame(unit, _leading(unit, isolated)) for unit in isolated.cause.blamed])

    @property
    def is_confirmed(self) -> bool:
        return self.passed > 1 and self.failed > 1 and not self.flaky

    def confirm(self, passes: int = 2) -> None:
        """Runs the failing set again, and that set without each of its parts."""
        suite, applied, hunt = self.isolated.suite, self.isolated.cause.applied, self.isolated.hunt
        sets = [(applied, "bad", 2), *((applied - blame.unit, "good", passes) for blame in self.blames)]
        for changes, verdict, runs in sets:
            tally = suite.tally(changes, hunt, runs)
            if tally[verdict] < runs:
                names = ", ".join(sorted(changes)) or "nothing"
                said = f"{'failed' if verdict == 'bad' else 'passed'} {tally[verdict]} of {tally.total()} runs"
                self.flaky = f"The failure is flaky: with {names} moved, it {said}."
                return
        self.passed, self.failed = passes, 2

    def find_releases(self) -> None:
        for blame in self.blames:
            self._search_releases(blame)
        # A release search that ends in a range or a release has confirmed its own two sides.
        if not all(blame.release and blame.release.summary.confidence == 1 for blame in self.blames):
            trials = self.isolated.suite.trials
            self.confirm(
                max(2, trials.options.confirm or (3 if self.isolated.trial.outcome.seconds > _SLOW_SECONDS else PASSES))
            )

    def find_commits(self, request: BumpRequest) -> None:
        from repro.stages.commits import search_commits

        suite = self.isolated.suite
        for blame in self.blames:
            if (release := blame.release) and release.summary.confidence:
                repo = request.repositories.get(blame.package) or request.repositories.get("")
                asked = Request(suite.scenario, blame.package, True, commits=True, repo=repo)
                try:
                    found = search_commits(asked, suite.trials, release)
                except ReproError as error:
                    blame.note = f"no commit: {error.cause}"
                    continue
                blame.findings += found
                blame.commit = next((each for each in reversed(found) if each.commit and each.culprit), None)
                blame.note = found[-1].headline if found and not blame.commit else blame.note

    def _search_releases(self, blame: Blame) -> None:
        suite, applied = self.isolated.suite, self.isolated.cause.applied
        failing, passing = suite.lock(applied), suite.lock(applied - blame.unit)
        ends = list(_releases(passing.get(blame.package), failing.get(blame.package)))
        if len(ends) < 2 or ends[0].version == ends[1].version:
            return
        held = frozenset(other.package for other in self.blames if other is not blame)
        cpu = wants_no_gpu(suite.scenario)
        anchor = LockedAnchor(failing.target, (), blame.package, cpu=cpu, base=failing, passing=passing, held=held)
        axis = ReleaseAxis(suite.scenario, anchor, ends)
        stage = Stage(axis, suite.scenario, suite.trials, self.isolated.hunt)
        blame.findings = follow_companions(search(stage, axis.position(ends[0]), axis.position(ends[1])), suite.trials)
        last = blame.findings[-1]
        subject = last.summary.subject
        if subject not in applied or last.status not in ("found", "range"):
            blame.note = last.headline
            return
        blame.package = subject
        blame.release = last if last.summary.axis == "release" else None


def _releases(*pins: Pin | None) -> Iterator[Release]:
    for pin in pins:
        version = index.parse_version(pin.version.partition("+")[0]) if pin and not pin.url else None
        if pin and version and (release := index.release_of(index.releases(pin.name), version)):
            yield release


def _leading(unit: Changes, isolated: Isolated) -> str:
    """Of packages that move together, the one that requires the others. The cross-check may yet point to another."""
    before, after = isolated.suite.before, isolated.suite.after
    required = needs_between(after.without(*unit), after) if len(unit) > 1 else {}
    others = {other for name in unit for other in required.get(name, ()) if other != name}
    return min(unit, key=lambda name: (not (before.get(name) and after.get(name)), name in others, name))
