"""Runs both states of a bump, and searches on if the new one is to blame."""

from collections.abc import Callable
from functools import partial

from repro.chains.bump.answer import result_of
from repro.chains.bump.comparing import compare, lacking
from repro.chains.bump.culprits import Inquiry, let_in
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.isolating import Isolation
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.states.locks import Locks, locks_of
from repro.chains.bump.suite import Suite
from repro.chains.bump.writing.edits import Edit, Proof, apply, edits_for, patch_of
from repro.engine.trials import OutOfTime, Spot, Trials
from repro.envs.lock import PYTHON, Lock
from repro.errors import Untestable
from repro.journal.result import Result
from repro.scenario.model import Scenario

# A test file that is given one missing module may show that it needs a second.
_MOST_WIDENINGS = 3


def bump(request: BumpRequest, trials: Trials) -> Result:
    """The result still lacks its trials."""
    dossier = Dossier()
    with using_indexes_of(request):
        for stage in (_gather, _write):
            try:
                stage(request, dossier, trials)
            except OutOfTime:
                dossier.out_of_time = True
    return result_of(dossier, request)


def _gather(request: BumpRequest, dossier: Dossier, trials: Trials) -> None:
    usable, is_broken = [], False
    for scenario in request.scenarios:
        if suite := suite_of(scenario, request, trials, dossier):
            blame = compare(suite, dossier)
            dossier.doubts += [blame.about(suite.scenario.name)] if isinstance(blame, Doubt) else []
            usable += [] if isinstance(blame, Doubt) else [suite]
            is_broken |= blame == "broken"
    if is_broken:
        inquire(usable, request, dossier)


def suite_of(
    scenario: Scenario, request: BumpRequest, trials: Trials, dossier: Dossier, unmoved: Spot | None = None
) -> Suite | None:
    """With the groups and extras that the tests prove to need. `unmoved` names the trials of the old state."""
    wanted, position = frozenset[str](), len(dossier.suites)
    locks: Locks | None = locks_of(scenario, request, trials)
    for _ in range(_MOST_WIDENINGS + 1):
        if locks is None or not isinstance(locks.after, Lock):
            break
        suite = Suite(locks, locks.before if isinstance(locks.before, Lock) else locks.after, locks.after, trials)
        suite.unmoved = unmoved
        dossier.suites[position:] = [suite]
        wanted |= (more := lacking(suite))
        locks = locks_of(scenario, request, trials, wanted) if locks.can_bring(more) else None
    if locks and not dossier.suites[position:]:
        dossier.doubts.append(Doubt("no new state", {"why": locks.after}))
    return next(iter(dossier.suites[position:]), None)


def inquire(suites: list[Suite], request: BumpRequest, dossier: Dossier) -> None:
    dossier.isolation = Isolation(suites, frozenset(dossier.moves))
    dossier.isolation.run()
    dossier.inquiries = [Inquiry.of(isolated) for isolated in dossier.isolation.causes if isolated.cause.blamed]
    # Every culprit is named before any is followed further, in case time runs out.
    for inquiry in dossier.inquiries:
        inquiry.confirm()
    for inquiry in dossier.named:
        inquiry.find_releases()
    dossier.let_in = let_in(dossier.named, suites, dossier.isolation.safe or frozenset())
    for inquiry in dossier.named if request.commits else ():
        inquiry.find_commits(request)


def _write(request: BumpRequest, dossier: Dossier, trials: Trials) -> None:
    if (safe := dossier.safe) is None or not (request.write or request.patch):
        return
    held = [move for name, move in sorted(dossier.moves.items()) if name not in safe]
    if any(move.name == PYTHON or suite.after.target.conda for move in held for suite in dossier.suites):
        why = "repro does not edit conda's files or the Python version"
        dossier.remarks.append(Doubt("not written" if request.write else "no patch", {"why": why}))
        return
    culprits = {blame.package for inquiry in dossier.named for blame in inquiry.blames}
    proofs = [
        Proof(
            suite.locks.locker,
            suite.lock(safe),
            partial(suite.passes, spot=Spot("package", "moving", "what is written")),
        )
        for suite in dossier.suites
    ]
    deliver(partial(edits_for, held, culprits, proofs), request, dossier, trials)


def deliver(drafted: Callable[[], list[Edit]], request: BumpRequest, dossier: Dossier, trials: Trials) -> None:
    """Applies the edits or keeps them as a patch, as was asked, or else notes why not."""
    try:
        edits = drafted()
        if trials.circumstances().suspicions:
            return  # The answer will be withdrawn.
        dossier.patch = patch_of(edits, request.root) if request.patch else ""
        if request.write:
            apply(edits)
            dossier.written = tuple(edit.path for edit in edits)
    except Untestable as obstacle:
        dossier.remarks.append(Doubt("not written" if request.write else "no patch", {"why": obstacle.cause}))
