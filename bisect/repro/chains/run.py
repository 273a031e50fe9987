"""`repro run`: one trial of a scenario at one point."""

from dataclasses import replace

from repro.chains.imports import installing
from repro.chains.points import checked, setup_at
from repro.engine.context import Context
from repro.engine.request import Request
from repro.engine.single import Tried, judged, try_once
from repro.engine.trials import Spot, Trials
from repro.envs.scope import Fallback, notice
from repro.scenario.model import Scenario, requirement_name
from repro.verdict.imports import lacked_package
from repro.verdict.oracle import Oracle


def run(request: Request, trials: Trials) -> tuple[Tried, Oracle]:
    request = checked(request, trials)
    oracle = oracle_for(request.scenario, trials)
    tried = installing(request, lambda each: _try(each, oracle, trials), _lacked)
    return compared(tried, trials), oracle


def _lacked(tried: Tried) -> str | None:
    trial, judgement = tried
    is_expected = trial.job and trial.job.scenario.expect and judgement.verdict == "bad"
    return (
        lacked_package(trial.reading.failures, trial.job.lock, trial.outcome) if trial.job and not is_expected else None
    )


def compared(tried: Tried, trials: Trials) -> Tried:
    """With `compare`, a trial that passes still fails if its output differs from that of the scenario's good end."""
    trial = tried.trial
    if not trial.job or not trial.job.scenario.compare or tried.judgement.verdict != "good":
        return tried
    from repro.engine.comparing.pairs import between

    scenario, ends = trial.job.scenario, trial.job.scenario.bisect
    if ends.package and ends.good and not ends.setting:
        good = _try(Request(scenario, requirement_name(ends.package), True, bad=ends.good), Oracle(), trials)
        if good.judgement.verdict == "good":
            sides = ((each.spot, each.setup) for each in (good.trial, trial))
            return judged(trial, between(Context.of(scenario, trials), *sides).oracle, trials)
    notice(Fallback("not compared", scenario.name))
    return tried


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
