"""Runs a project as it is today. `upgrade` and `bounds` search only from a state that passes."""

import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement

from repro.chains.bump import proof
from repro.chains.bump.chain import suite_of
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.oracle import BumpOracle
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.commands import own_environment_of, understood
from repro.chains.bump.states.pythons import python_of
from repro.chains.bump.suite import Suite
from repro.engine.trials import Spot, Trial, Trials
from repro.envs import index
from repro.envs.lockfiles.folders import ANY_TARGET
from repro.envs.lockfiles.formats import python_named, read_side
from repro.scenario.model import Scenario

PRESENT = Spot("package", "", "the present state")


def present_state(request: BumpRequest, trials: Trials, dossier: Dossier) -> Suite | None:
    """Both of its locks are the present one. None, with the reason in the dossier, unless its tests run and pass."""
    suite = suite_of(_with_python(request, trials), request, trials, dossier, PRESENT)
    if suite is None:
        dossier.doubts[:] = [Doubt("no present state", each.facts) for each in dossier.doubts]
        return None
    if tool := own_environment_of(suite.scenario.command or ()):
        dossier.doubts.append(Doubt("own installer", {"tool": tool}))
        return None
    trial = suite.run(frozenset())
    if doubt := proof.ran_elsewhere(trial) or _unfit(trial):
        dossier.doubts.append(doubt.about(suite.scenario.name))
        if doubt.topic == "present red" and (free := unpinned_in(suite)):
            dossier.remarks.append(Doubt("unpinned", {"packages": free}))
        dossier.already_failing += [failure for failure in trial.reading.failures if failure.test]
        return None
    if skipped := [each.test for each in trial.reading.tests_not_run if each.why == "skipped"]:
        cases = (re.sub(r"(?s)\[.{20,}\]$", "[...]", test) for test in skipped)
        dossier.remarks.append(Doubt("skipped", {"tests": list(dict.fromkeys(cases))}))
    suite.baseline = BumpOracle.after(trial.reading)
    return suite


def unpinned_in(suite: Suite) -> list[str]:
    """What the project names and leaves to the resolver. A new release of these can turn it red with no edit."""
    new, locker = suite.locks.new, suite.locks.locker
    named = locker.names(locker.request.selection, new) - {pin.name for pin in new.state.pins} if new else set()
    return [pin.name for pin in suite.before.pins if pin.name in named and not (pin.tree or pin.url)]


def _unfit(trial: Trial) -> Doubt | None:
    reading = trial.reading
    if reading.skip:
        return Doubt("no present state", {"why": reading.skip}, trial)
    has_none = proof.has_tests(trial) and not any("::" in test for test in reading.tests_passed)
    if all(failure.type == "exit status 5" for failure in reading.failures) and (reading.failures or has_none):
        return Doubt("no tests", {}, trial)
    return Doubt("present red", {"why": reading.failures[0].summary}, trial) if reading.failures else None


def _with_python(request: BumpRequest, trials: Trials) -> Scenario:
    """A cap dates a project as a pin does: `pandas<1.4` has no wheels for Python 3.11."""
    scenario, side = request.scenarios[0], request.sides.after
    typed = scenario.command and understood(scenario.command, scenario.folder, request.selection).python
    if scenario.python or typed or python_named(side):
        return scenario
    capped = tuple(_newest_under_caps(read_side(side, ANY_TARGET, request.selection).requirements))
    if not capped:
        return scenario
    pinned = scenario.model_copy(update={"packages": (*scenario.packages, *capped)})
    return scenario.model_copy(update={"python": python_of(pinned, request, trials)})


def _newest_under_caps(texts: tuple[str, ...]) -> Iterator[str]:
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if any(each.operator in ("<", "<=", "~=") or each.version.endswith("*") for each in requirement.specifier):
            known = (release.version for release in index.regular(index.releases(requirement.name)))
            yield from (f"{requirement.name}=={version}" for version in [*requirement.specifier.filter(known)][-1:])
