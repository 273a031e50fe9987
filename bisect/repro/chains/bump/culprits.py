"""Takes a cause on to its culprits: confirms it, then finds each one's first bad release and its commit."""

from dataclasses import dataclass, field

from repro.chains.blame import follow_companions, leading, search_between
from repro.chains.bump.isolating import Isolated
from repro.chains.bump.request import BumpRequest
from repro.describe.findings import described
from repro.engine.findings import Boundary, Finding, Narrowed
from repro.engine.minimise import prove
from repro.errors import ReproError
from repro.search.subsets import Changes


@dataclass
class Blame:
    """One change, or several that move together, and what its searches have found so far."""

    unit: Changes
    package: str
    findings: list[Finding] = field(default_factory=list)
    release: Narrowed | None = None
    commit: Boundary | None = None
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
        suite = isolated.suite
        return cls(isolated, [Blame(unit, leading(unit, suite.before, suite.after)) for unit in isolated.cause.blamed])

    @property
    def is_confirmed(self) -> bool:
        return self.passed > 1 and self.failed > 1 and not self.flaky

    def confirm(self, passes: int | None = 2) -> None:
        suite = self.isolated.suite
        proof = prove(self.isolated.cause, suite.build, suite.context(self.isolated.hunt), passes)
        self.passed, self.failed = proof.passed, proof.failed
        if proof.refuted:
            changes, tally = proof.refuted
            verb, verdict = (
                ("failed", tally["bad"]) if changes == self.isolated.cause.applied else ("passed", tally["good"])
            )
            names = ", ".join(sorted(changes)) or "nothing"
            self.flaky = f"The failure is flaky: with {names} moved, it {verb} {verdict} of {tally.total()} runs."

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
        if not (found := search_between(blame.package, passing, failing, held, suite.context(self.isolated.hunt))):
            return
        blame.findings = follow_companions(found)
        last = blame.findings[-1]
        if last.subject not in applied or last.status not in ("found", "range"):
            blame.note = described(last).headline
            return
        blame.package, blame.release = last.subject, last if isinstance(last, Narrowed) else None
