"""Runs a scenario in both states, and says whether the bump is to blame."""

from dataclasses import replace
from typing import Literal

from repro.chains.bump import proof
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.oracle import BumpOracle, changed_while_red
from repro.chains.bump.output import watch_output
from repro.chains.bump.states.commands import own_environment_of
from repro.chains.bump.suite import Suite
from repro.engine.trials import Trial
from repro.verdict.failure import Failure
from repro.verdict.oracle import Oracle

Blame = Literal["clear", "broken"]
_NOTHING = frozenset[str]()


def lacking(suite: Suite) -> frozenset[str]:
    """The packages that the tests were seen to need, and that neither state has."""
    if own_environment_of(suite.scenario.command or ()):
        return frozenset()
    new = suite.run(suite.changes).reading
    if not proof.wanted_by(new, new, suite.untested):
        return frozenset()
    return proof.wanted_by(suite.run(_NOTHING).reading, new, suite.untested)


def compare(suite: Suite, dossier: Dossier) -> Blame | Doubt:
    if tool := own_environment_of(suite.scenario.command or ()):
        return Doubt("own installer", {"tool": tool})
    new = suite.run(suite.changes)
    if doubt := proof.ran_elsewhere(new):
        return doubt
    if new.reading.skip:
        return Doubt("new untestable", {"why": new.reading.skip}, new)
    if isinstance(suite.locks.before, str):
        return _without_old(suite, new, suite.locks.before, dossier)
    is_compared = "outputs_match" in suite.scenario.checks or suite.scenario.compare
    if not (new.reading.failures or proof.has_tests(new) or is_compared):
        return _cleared(suite, new, new, dossier)
    old = suite.run(_NOTHING)
    if old.reading.skip:
        return _without_old(suite, new, old.reading.skip, dossier)
    baseline = BumpOracle.after(old.reading)
    suite.baseline = baseline if "outputs_match" in suite.scenario.checks else replace(baseline, reference=None)
    watch_output(suite, suite.changes)
    # Their verdicts were given before it was known what the old state does.
    return _judged(suite, suite.run(_NOTHING), suite.run(suite.changes), dossier)


def _without_old(suite: Suite, new: Trial, why: str, dossier: Dossier) -> Blame | Doubt:
    if new.reading.failures:
        return Doubt("old untestable", {"failure": new.reading.failures[0].summary, "why": why}, new)
    dossier.remarks.append(Doubt("no old state", {"why": why}))
    return _cleared(suite, new, new, dossier)


def _judged(suite: Suite, old: Trial, new: Trial, dossier: Dossier) -> Blame | Doubt:
    brought, stopped_old = suite.baseline.new_in(new.reading), suite.baseline.new_in(old.reading)
    changed = [_differently(was, now.summary, new) for was, now in changed_while_red(old.reading, new.reading)]
    judgement = suite.baseline.judge(new.reading)
    if judgement.verdict == "skip" and not stopped_old:
        return Doubt("new untestable", {"why": judgement.reason}, new)
    if brought and not stopped_old:
        dossier.doubts += [doubt.about(suite.scenario.name) for doubt in changed[:1]]
        dossier.already_failing += [each for each in old.reading.failures if not new.reading.passed(each.test or "")]
        if (unproven := _unproven(suite, old, old)) and "tests" in unproven.facts:
            dossier.remarks.append(unproven.about(suite.scenario.name))
        return "broken"
    if not brought:
        return next(iter(changed), None) or _cleared(suite, old, new, dossier)
    if other := _not_in_old(suite, old, brought):
        return _differently(stopped_old[0], other.summary, old)
    for more in proof.exceptions_only_in(new.outcome, old.outcome):
        return _differently(stopped_old[0], f"also {more}", new)
    return _cleared(suite, old, new, dossier)


def _not_in_old(suite: Suite, old: Trial, brought: tuple[Failure, ...]) -> Failure | None:
    """A repeat of the old state shows which words of its message are chance."""
    known = Oracle(old.reading.failures)
    if not any(brought[0].same_as(each) for each in known.failures) and any(map(brought[0].resembles, known.failures)):
        known = known.learning(suite.run(_NOTHING, nth=1).reading)
    return next((failure for failure in brought if not any(map(failure.same_as, known.failures))), None)


def _cleared(suite: Suite, old: Trial, new: Trial, dossier: Dossier) -> Blame | Doubt:
    if new.reading.failures and suite.locks.unbuilt:
        return Doubt("unbuilt", {"why": suite.locks.unbuilt}, new)
    if doubt := _unproven(suite, old, new):
        return doubt
    if skipped := [each.test for each in new.reading.tests_not_run if each.why == "skipped"]:
        dossier.remarks.append(Doubt("skipped", {"tests": skipped}))
    dossier.already_failing += new.reading.failures
    dossier.preexisting = new if new.reading.failures else dossier.preexisting
    return "clear"


def _unproven(suite: Suite, old: Trial, new: Trial) -> Doubt | None:
    return proof.unproven(old, new, suite.scenario.command or (), suite.untested)


def _differently(old: Failure, new: str, shown: Trial) -> Doubt:
    return Doubt("differently", {"old": old.summary, "new": new}, shown)
