"""Chooses the Python for a bump: the one that is named, or else one that the files allow and the pins suit."""

from functools import partial

from repro.axes.pythons import python_for
from repro.chains.bump.request import BumpRequest
from repro.engine.trials import Trials
from repro.envs import index, interpreters
from repro.envs.lock import Target
from repro.envs.lockfiles.folders import ANY_TARGET
from repro.envs.lockfiles.formats import python_named, pythons_allowed, read_side
from repro.envs.releases import MINORS
from repro.errors import BadInput
from repro.scenario.model import Scenario


def python_of(scenario: Scenario, request: BumpRequest, trials: Trials) -> str:
    sides = (request.sides.after, request.sides.before)
    limits = [limit for side in sides for limit in pythons_allowed(side)]

    def obstacle(python: str) -> BadInput | None:
        versions = [python] if python.count(".") == 2 else [f"{python}.{patch}" for patch in range(40)]
        for alternatives, place in limits:
            if not any(version in specifiers for specifiers in alternatives for version in versions):
                wanted = " or ".join(map(str, alternatives))
                return place.malformed(f"it asks for Python {wanted}, not {python}", "Name another with --python.")
        return None

    if named := scenario.python or python_named(request.sides.after):
        if error := obstacle(named):
            raise error
        return named
    target = Target(ANY_TARGET.python, interpreters.host_platform())
    pins = {pin for side in sides for pin in read_side(side, target, request.selection).pins if not pin.url}
    trials.together(partial(index.releases, name) for name in {pin.name for pin in pins})
    suited = python_for(scenario.model_copy(update={"packages": (*scenario.packages, *map(str, pins))}))
    error = obstacle(suited)
    allowed = [minor for minor in MINORS if not obstacle(minor)]
    if error and not allowed:
        raise error
    return min(allowed, key=lambda minor: abs(MINORS.index(minor) - MINORS.index(suited)))
