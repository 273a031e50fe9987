"""Checks each direct dependency's floor, finds the true one where it is false, and verifies them all together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from repro.chains.bounds.answer import Ledger, result_of
from repro.chains.bounds.bench import Bench
from repro.chains.bounds.floors import Claims, Floor
from repro.chains.bounds.lowest import Checked, check
from repro.chains.bounds.together import groups_of, verify
from repro.chains.bounds.unused import unused_in
from repro.chains.bounds.writing import edits_for
from repro.chains.bump.chain import deliver
from repro.chains.bump.dossier import Doubt
from repro.chains.bump.present import present_state
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.suite import Suite
from repro.engine.trials import OutOfTime, Trials
from repro.envs.agreement import needs_between
from repro.envs.lockfiles.formats import format_of
from repro.errors import Untestable
from repro.journal.result import Result
from repro.search.subsets import with_needs


def bounds(request: BumpRequest, named: Sequence[str], trials: Trials) -> Result:
    """The result still lacks its trials."""
    ledger = Ledger()
    with using_indexes_of(request):
        try:
            if suite := present_state(request, trials, ledger):
                claims = Claims.of(suite.locks.locker, named)
                _Audit(claims, suite, ledger).run(request.scenarios[0].python)
                _write(request, claims, ledger, trials)
        except OutOfTime:
            ledger.out_of_time = True
        except Untestable as obstacle:
            ledger.doubts.append(Doubt("no present state", {"why": obstacle.cause}))
        return result_of(ledger, request)


class _Audit:
    def __init__(self, claims: Claims, suite: Suite, ledger: Ledger) -> None:
        self.claims, self.suite, self.ledger = claims, suite, ledger
        self.benches: dict[str, Bench | None] = {}
        self.unused = unused_in(suite)

    def run(self, python: str | None) -> None:
        pythons = [self.suite.before.target.minor] if python else self.claims.pythons()
        floors: dict[Floor, list[str]] = {}
        for minor in pythons:
            for floor in filter(self.claims.is_checked, self.claims.floors(minor)):
                floors.setdefault(floor, []).append(minor)
        # A package goes before those that it requires, so that its own false floor is never held against them.
        present = self.suite.before
        needs = needs_between(replace(present, pins=()), present)
        self.ledger.checks = [Checked(floor) for floor in sorted(floors, key=lambda each: each.name)]
        checks = sorted(self.ledger.checks, key=lambda each: -len(with_needs([each.floor.name], needs)))
        for checked in checks:
            self._check(checked, floors[checked.floor])
        for minor, group in groups_of(checks, self.claims, pythons):
            if bench := self._bench(minor):
                self.ledger.together.append(verify(group, bench))

    def _check(self, checked: Checked, pythons: list[str]) -> None:
        """On the oldest Python that can install the floor, or else the lowest release above it."""
        allowed = checked.floor.releases()
        firsts = {minor: checked.floor.installable(self.claims.target(minor))[:1] for minor in pythons}
        for minor in sorted((each for each in pythons if firsts[each]), key=lambda each: firsts[each][0].version):
            if (bench := self._bench(minor)) is None:
                continue
            if check(checked, bench) or (bench.widen() and check(checked, bench)):
                if firsts[minor][0] != allowed[0] and checked.floor.declared:
                    checked.notes = {"no wheels": {"version": allowed[0].version}, **checked.notes}
                return
            self._leave_out(minor, bench.tried_control().judgement.reason)
        checked.notes["no python"] = {}

    def _bench(self, minor: str) -> Bench | None:
        if minor not in self.benches:
            try:
                self.benches[minor] = Bench.on(minor, self.claims, self.suite, self.unused)
            except Untestable as obstacle:
                self._leave_out(minor, obstacle.cause)
        if bench := self.benches[minor]:
            false = (each for each in self.ledger.checks if each.bad and each.floor in bench.floors)
            bench.raised = {each.floor.name: str(each.lowest.version) for each in false if each.lowest}
        return bench

    def _leave_out(self, minor: str, why: str) -> None:
        self.benches[minor] = None
        self.ledger.remarks.append(Doubt("python left out", {"python": minor, "why": why}))


def _write(request: BumpRequest, claims: Claims, ledger: Ledger, trials: Trials) -> None:
    wanting = [each for each in ledger.checks if each.lowest and (each.bad or not each.floor.declared)]
    if not wanting or not (request.write or request.patch):
        return
    if any(each.failure for each in ledger.together):
        ledger.remarks.append(
            Doubt("not written" if request.write else "no patch", {"why": "the floors fail together"})
        )
        return
    deliver(partial(edits_for, wanting, claims), request, ledger, trials)
    lock = request.sides.after.documents[0]
    if (ledger.written or ledger.patch) and format_of(lock) in ("uv", "poetry", "pdm"):
        ledger.remarks.append(Doubt("stale lock", {"file": lock.path.name, "tool": format_of(lock)}))
