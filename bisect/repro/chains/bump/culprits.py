"""Takes a cause on to its culprits: confirms it, then finds each one's first bad release and its commit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from repro.chains.blame import follow_companions, leading, search_between
from repro.chains.bump.breaks import Break, breaks_around
from repro.chains.bump.isolating import Isolated
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.suite import Suite
from repro.describe.findings import described
from repro.engine.findings import Boundary, Finding, Narrowed
from repro.engine.minimise import prove
from repro.engine.trials import Spot
from repro.envs.agreement import disagreements
from repro.envs.lock import Lock
from repro.errors import ReproError
from repro.search.positions import Verdict
from repro.search.subsets import Changes


@dataclass
class Blame:
    """One change, or several that move together, and what its searches have found so far."""

    unit: Changes
    package: str
    findings: list[Finding] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    """The earliest first."""
    commit: Boundary | None = None
    note: str = ""

    @property
    def release(self) -> Narrowed | None:
        return self.breaks[0].found if self.breaks else None


@dataclass
class Inquiry:
    isolated: Isolated
    blames: list[Blame]
    passed: int = 0
    failed: int = 0
    refuted: tuple[Changes, Counter[Verdict]] | None = None
    """The set that disagreed with itself, if one did, and its verdicts. Then nobody is named."""

    @classmethod
    def of(cls, isolated: Isolated) -> "Inquiry":
        suite = isolated.suite
        return cls(isolated, [Blame(unit, leading(unit, suite.before, suite.after)) for unit in isolated.cause.blamed])

    @property
    def is_confirmed(self) -> bool:
        return self.passed > 1 and self.failed > 1 and not self.refuted

    def confirm(self, passes: int | None = 2) -> None:
        suite = self.isolated.suite
        proof = prove(self.isolated.cause, suite.build, suite.context(self.isolated.hunt), passes)
        self.passed, self.failed, self.refuted = proof.passed, proof.failed, proof.refuted

    def find_releases(self) -> None:
        for blame in self.blames:
            self._search_releases(blame)
        # A release search that ends in a range or a release has confirmed its own two sides.
        if not all(isinstance(blame.release, Boundary) for blame in self.blames):
            self.confirm(None)

    def find_commits(self, request: BumpRequest) -> None:
        from repro.chains.commits.search import search_commits

        for blame in self.blames:
            if isinstance(blame.release, Boundary):
                repo = request.repositories.get(blame.package) or request.repositories.get("")
                try:
                    found = search_commits(blame.release, repo)
                except ReproError as error:
                    blame.note = f"no commit: {error.cause}"
                    continue
                blame.findings += found
                blame.commit = next((each for each in found if isinstance(each, Boundary) and each.commit), None)
                blame.note = blame.note if blame.commit else described(found[-1]).headline

    def _search_releases(self, blame: Blame) -> None:
        suite, applied = self.isolated.suite, self.isolated.cause.applied
        passing, failing = suite.build(applied - blame.unit)[1].lock, suite.build(applied)[1]
        held = [other.package for other in self.blames if other is not blame]
        context = suite.context(replace(self.isolated.hunt, stops_count=True))
        if not (found := search_between(blame.package, passing, failing, held, context)):
            return
        blame.findings = follow_companions(found)
        last = blame.findings[-1]
        if last.subject not in applied or last.status not in ("found", "range"):
            blame.note = described(last).headline
            return
        blame.package = last.subject
        if isinstance(last, Narrowed):
            breaks_around(last, suite, blame.breaks)


def let_in(inquiries: Sequence[Inquiry], suites: Sequence[Suite], safe: Changes) -> frozenset[str]:
    """The held culprits whose last good releases pass every scenario, all at once and beside the safe set."""
    good = {
        blame.package: blame.release.good.setup.lock
        for inquiry in inquiries
        for blame in inquiry.blames
        if blame.package not in safe and isinstance(blame.release, Boundary)
    }
    for suite in suites:
        lock = _advised(suite.lock(safe), good)
        moved = next((pin for name in good if (pin := lock.get(name)) and pin != suite.lock(safe).get(name)), None)
        if moved and not suite.passes(lock, Spot("release", moved.name, f"{moved.release} beside the rest")):
            return frozenset()
    return frozenset(good)


def _advised(safe: Lock, good: dict[str, Lock]) -> Lock:
    """With each culprit as it is in its last good trial, and whatever must move with it as it is there too."""
    lock = safe
    for name, passing in good.items():
        moving = {name} if safe.get(name) else set()
        while pins := [pin for each in moving if (pin := passing.get(each)) and pin != lock.get(each)]:
            lock = lock.with_pins(*pins)
            moving = {each for pair in disagreements(lock) - disagreements(safe) for each in pair}
    return lock
