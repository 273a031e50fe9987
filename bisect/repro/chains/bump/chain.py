"""Runs both states of a bump, and searches on if the new one is to blame."""

from dataclasses import replace

from repro.chains.bump.answer import Dossier, result_of
from repro.chains.bump.culprits import Inquiry
from repro.chains.bump.hunt import BumpHunt, changed_while_red, exceptions_only_in, never_started
from repro.chains.bump.isolating import Isolation
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.states.locks import Locks, locks_of
from repro.chains.bump.suite import Suite
from repro.engine.trials import OutOfTime, Trial, Trials
from repro.envs.lock import Lock
from repro.journal.bump import Bump
from repro.journal.result import Result

_SET_UP = "Give what it needs with --group, --extra, --with, --env, --network or --timeout."
_CURE_THE_OLD = (
    "Make it pass with the old dependencies first. If the source needs a part of the bump, give that part with --with."
)


def bump(request: BumpRequest, trials: Trials) -> tuple[Bump, Result]:
    """The answer, and the result that holds it, which still lacks its headline and its trials."""
    dossier = Dossier()
    try:
        with using_indexes_of(request):
            _gather(request, trials, dossier)
    except OutOfTime:
        dossier.out_of_time = True
    return result_of(dossier, request)


def _gather(request: BumpRequest, trials: Trials, dossier: Dossier) -> None:
    made: list[tuple[Suite, Locks]] = []
    for scenario in request.scenarios:
        locks = locks_of(scenario, request, trials)
        if isinstance(locks.after, str):
            dossier.doubt(f"The new state cannot be set up: {locks.after}", "Correct the dependency files.")
            continue
        if isinstance(locks.before, str):
            dossier.no_old_state = locks.before
        before = locks.before if isinstance(locks.before, Lock) else locks.after
        dossier.suites.append(Suite(locks.scenario, before, locks.after, trials))
        made.append((dossier.suites[-1], locks))
    everything = frozenset(move.name for suite in dossier.suites for move in suite.before.moves_to(suite.after))
    states = [_compare(suite, locks, everything, dossier) for suite, locks in made]
    if "broken" not in states:
        return
    usable = [suite for suite, state in zip(dossier.suites, states, strict=True) if state != "unknown"]
    dossier.isolation = Isolation(usable, everything)
    dossier.isolation.run()
    dossier.inquiries = [Inquiry.of(isolated) for isolated in dossier.isolation.causes if isolated.cause.blamed]
    # Every culprit is named before any is followed further, in case time runs out.
    for inquiry in dossier.inquiries:
        inquiry.confirm()
    for inquiry in dossier.inquiries:
        if inquiry.is_confirmed:
            inquiry.find_releases()
    for inquiry in dossier.inquiries if request.commits else ():
        if inquiry.is_confirmed:
            inquiry.find_commits(request)


def _compare(suite: Suite, locks: Locks, everything: frozenset[str], dossier: Dossier) -> str:
    """`clear` if the bump is not to blame, `broken` if it is, and `unknown` with a doubt in the dossier."""
    name, nothing = suite.scenario.name, frozenset[str]()
    no_old_lock = locks.before if isinstance(locks.before, str) else None
    if "outputs_match" in suite.scenario.checks and not no_old_lock:
        suite.baseline = BumpHunt(reference=suite.run(nothing).reading.outputs)
    new = suite.run(everything)
    judgement = suite.baseline.judge(new.reading)
    if judgement.verdict == "good":
        return "clear"
    if judgement.verdict == "skip":
        return _unknown(dossier, f"{name} cannot be tested in the new state: {judgement.reason}", new)
    if no_old_lock:
        return _unknown(
            dossier, f"{name} fails ({judgement.reason}), and the old state cannot be set up: {no_old_lock}", new
        )
    old = suite.run(nothing)
    if old.reading.skip:
        return _unknown(dossier, f"{name} cannot be tested in the old state: {old.reading.skip}", old)
    baseline = BumpHunt.after(old.reading)
    suite.baseline = baseline if "outputs_match" in suite.scenario.checks else replace(baseline, reference=None)
    brought, stopped_old = suite.baseline.new_in(new.reading), suite.baseline.new_in(old.reading)
    changed = changed_while_red(old.reading, new.reading)
    if brought and not stopped_old:
        for was, now in changed[:1]:
            dossier.doubt(_differently(name, was.summary, now.summary), _CURE_THE_OLD)
        suite.run(nothing)  # Its verdict was given before it was known which tests were red already.
        still = (failure for failure in old.reading.failures if failure.test not in new.reading.tests_passed)
        dossier.already_failing += [failure.summary for failure in still]
        return "broken"
    if not all(any(map(failure.same_as, stopped_old)) for failure in brought):
        return _unknown(dossier, _differently(name, stopped_old[0].summary, brought[0].summary), old, _CURE_THE_OLD)
    for was, now in changed:
        return _unknown(dossier, _differently(name, was.summary, now.summary), new, _CURE_THE_OLD)
    for more in exceptions_only_in(new.outcome, old.outcome) if stopped_old else ():
        return _unknown(dossier, _differently(name, stopped_old[0].summary, f"also {more}"), new, _CURE_THE_OLD)
    for note in old.outcome.noted("own_environment"):
        said = f"{name} fails in both states, but made its own environment in {note['place']}, so it may use neither"
        return _unknown(dossier, said, old, "Run the tests directly, as in `-- pytest`, and not through tox or nox.")
    if locks.unbuilt:
        return _unknown(dossier, f"{name} fails in both states, and the project is not installed: {locks.unbuilt}", new)
    if never_started(new.reading, suite.scenario.command or ()):
        return _unknown(dossier, f"{name} does not get going in either state: {judgement.reason}", new)
    dossier.already_failing += [failure.summary for failure in new.reading.failures]
    dossier.preexisting = new
    return "clear"


def _differently(name: str, old: str, new: str) -> str:
    return f"{name} fails in both states, but differently. Old: {old}. New: {new}"


def _unknown(dossier: Dossier, reason: str, shown: Trial, next_step: str = _SET_UP) -> str:
    dossier.doubt(reason, next_step, shown)
    return "unknown"
