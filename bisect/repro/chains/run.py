"""`repro run`: one trial of a scenario at one point."""

from dataclasses import replace

from repro.chains.points import checked, setup_at
from repro.engine.request import Request
from repro.engine.single import Tried, try_once
from repro.engine.trials import Spot, Trials
from repro.scenario.model import Scenario, requirement_name
from repro.verdict.oracle import Oracle


def run(request: Request, trials: Trials) -> tuple[Tried, Oracle]:
    request = checked(request, trials)
    oracle = oracle_for(request.scenario, trials)
    return _try(request, oracle, trials), oracle


def oracle_for(scenario: Scenario, trials: Trials) -> Oracle:
    """What counts as failing outside a search: `expect`, and outputs that differ from the scenario's good end."""
    oracle, ends = Oracle(expect=scenario.expect), scenario.bisect
    if "outputs_match" not in scenario.checks or not ends.package or not ends.good or ends.setting:
        return oracle
    good = _try(Request(scenario, requirement_name(ends.package), True, bad=ends.good), oracle, trials)
    return replace(oracle, reference=good.trial.reading.outputs)


def _try(request: Request, oracle: Oracle, trials: Trials) -> Tried:
    spot = Spot("release", request.package or "", request.bad or "")
    return try_once(spot, lambda: setup_at(request, trials), oracle, trials, "plain")
