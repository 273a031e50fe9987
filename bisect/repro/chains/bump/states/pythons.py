"""Chooses each state's Python: the one that is named, or else one that the files allow and the pins suit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from repro.axes.pythons import python_for
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.resolving import is_release
from repro.engine.trials import Trials
from repro.envs import index, interpreters, scope
from repro.envs.channels.wanted import Spec
from repro.envs.lock import PYTHON, Pin, Target
from repro.envs.lockfiles.folders import ANY_TARGET
from repro.envs.lockfiles.formats import Side, python_named, pythons_allowed, read_side
from repro.envs.releases import MINORS
from repro.errors import BadInput
from repro.scenario.model import Scenario


def python_of(scenario: Scenario, request: BumpRequest, trials: Trials) -> str:
    """One for both states."""
    sides = (request.sides.after, request.sides.before)
    return _for(sides, scenario.python or python_named(sides[0]), scenario, request, trials)


def pythons_of(scenario: Scenario, request: BumpRequest, trials: Trials) -> tuple[str, str]:
    """The old state's and the new one's. They differ only where the states show that they do."""
    sides = before, after = request.sides.before, request.sides.after
    old, new = (python_named(side, exact=True) for side in sides)
    if not scenario.python and old and new and not (_covers(old, new) or _covers(new, old)):
        is_exact = _minor(old) == _minor(new)
        old, new = (each if is_exact or side.listing else _minor(each) for each, side in ((old, before), (new, after)))
        return _for([before], old, scenario, request, trials), _for([after], new, scenario, request, trials)
    if scenario.python or not any(side.listing for side in sides):
        return (python := python_of(scenario, request, trials)), python
    named = max(old or "", new or "", key=len)
    # A patch release that both have is no suspect, and not worth a download.
    shared = _for(
        sides, named and (named if interpreters.installed(named) else _minor(named)), scenario, request, trials
    )
    apart = [
        shared
        if known or _have_wheels(_pins([side], request), shared)
        else _for([side], None, scenario, request, trials)
        for side, known in ((before, old), (after, new))
    ]
    return apart[0], apart[1]


def target_of(side: Side, python: str, scenario: Scenario, request: BumpRequest, trials: Trials) -> Target:
    """With the side's conda packages. Raises Untestable."""
    state = read_side(side, ANY_TARGET, request.selection)
    pins = read_side(request.sides.after, ANY_TARGET, request.selection).pins
    suited = scenario.model_copy(update={"packages": (*scenario.packages, *map(str, filter(is_release, pins)))})
    if state.conda is None:
        try:
            return trials.runner.target(python, suited)
        except BadInput:
            if scenario.python or python == _minor(python):
                raise
        target = trials.runner.target(_minor(python), suited)
        scope.notice(scope.Fallback("other python", f"Python {python}", target.python))
        return target
    from repro.envs.channels.solving import solved

    target = trials.runner.target(_minor(python), suited)
    wanted = read_side(side, target, request.selection).conda or state.conda
    others = tuple(spec for spec in wanted.specs if spec.name != PYTHON)
    if others == wanted.specs or (scenario.python and not _covers(python, wanted.python or "")):
        wanted = replace(wanted, specs=(*others, Spec(PYTHON, f"={python}")))
    packages = solved(wanted, target.platform, state.as_of)
    found = target.with_conda(packages)
    return found if found.minor == target.minor else trials.runner.target(found.minor, suited).with_conda(packages)


def _minor(python: str) -> str:
    return ".".join(python.split(".")[:2])


def _covers(python: str, other: str) -> bool:
    return f"{other}.".startswith(f"{python}.")


def _pins(sides: Sequence[Side], request: BumpRequest) -> set[Pin]:
    target = Target(ANY_TARGET.python, interpreters.host_platform())
    return {pin for side in sides for pin in read_side(side, target, request.selection).pins if is_release(pin)}


def _have_wheels(pins: set[Pin], python: str) -> bool:
    """Whether that Python has the wheels of those that have any for this machine."""
    targets = {minor: Target(f"{minor}.99", interpreters.host_platform()) for minor in MINORS}
    releases = (index.release_of(index.releases(pin.name), index.parse_version(pin.version)) for pin in pins)
    built = (each for each in releases if each and any(map(each.wheels, targets.values())))
    return all(each.wheels(targets[_minor(python)]) for each in built)


def _for(sides: Sequence[Side], named: str | None, scenario: Scenario, request: BumpRequest, trials: Trials) -> str:
    limits = [limit for side in sides for limit in pythons_allowed(side)]

    def obstacle(python: str) -> BadInput | None:
        versions = [python] if python.count(".") == 2 else [f"{python}.{patch}" for patch in range(40)]
        for alternatives, place in limits:
            if not any(version in specifiers for specifiers in alternatives for version in versions):
                wanted = " or ".join(map(str, alternatives))
                return place.malformed(f"it asks for Python {wanted}, not {python}", "Name another with --python.")
        return None

    if named:
        if error := obstacle(named):
            raise error
        return named
    pins = _pins(sides, request)
    trials.together(partial(index.releases, name) for name in {pin.name for pin in pins})
    date = min(filter(None, (side.as_of for side in sides)), default=None)
    suited = python_for(scenario.model_copy(update={"packages": (*scenario.packages, *map(str, pins))}), date=date)
    error = obstacle(suited)
    allowed = [minor for minor in MINORS if not obstacle(minor)]
    if error and not allowed:
        raise error
    return min(allowed, key=lambda minor: abs(MINORS.index(minor) - MINORS.index(suited)))
