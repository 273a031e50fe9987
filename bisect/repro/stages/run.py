"""One trial of a scenario at one point."""

from dataclasses import replace

from repro.axes.axis import Setup
from repro.axes.points import is_release, parse_date, release_at
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.anchor import Attempt, Candidate
from repro.envs.index import known_releases
from repro.errors import BadInput, Untestable
from repro.journal.result import Evidence, NextStep, Result, RunStatus
from repro.scenario.model import Scenario, requirement_name
from repro.stages.anchoring import anchor_for, standing_setup, target_for
from repro.stages.explaining import diagnosis_of, output_of
from repro.stages.request import Request
from repro.verdict.hunt import Hunt, Judgement

STATUS: dict[str, RunStatus] = {"good": "passed", "bad": "failed", "skip": "skipped"}


def run(request: Request, trials: Trials) -> Result:
    if request.repo or request.held_tests:
        from repro.stages.commits import with_repository

        request = with_repository(request, trials)
    request.check_requirements()
    scenario = request.scenario
    hunt = hunt_for(scenario, trials)
    try:
        spot, setup = setup_at(request, trials)
        trial = trials.run(trials.job(setup, "plain"), spot)
    except Untestable as obstacle:
        trial = trials.untestable(Spot("release", request.package or "", request.bad or ""), obstacle.cause)
    judgement = judged(trial, hunt)
    trials.report(trial, judgement)
    status = STATUS[judgement.verdict]
    name = f"{scenario.name} with {trial.spot}" if trial.spot.subject else scenario.name
    told = {"passed": "passes", "failed": "fails", "skipped": f"could not be tested: {judgement.reason}"}[status]
    if status == "skipped" and judgement.failure and not trial.reading.skip:
        told = "fails, but not in the way that `expect` describes"
    evidence = list(diagnosis_of(trial))
    if trial.job:
        evidence.append(Evidence("ran", _versions(trial)))
    if "outputs_match" in scenario.checks and hunt.reference is None:
        evidence.append(Evidence("note", "outputs were not compared, because the scenario has no good end that passes"))
    can_bisect = status == "failed" and request.package and trial.spot.axis == "release"
    command = request.command("--bad", trial.spot.point, verb="bisect", drop=("--at",))
    result = Result(
        "run",
        status,
        f"{name} {told}",
        scenario.name,
        failure=judgement.failure,
        evidence=tuple(evidence),
        output=output_of(trial) if status != "passed" else "",
        next_steps=(NextStep("Find the release", command),) if can_bisect else (),
        good_trial=trial.id if status == "passed" else None,
        bad_trial=trial.id if status == "failed" else None,
    )
    return trials.finish(result)


def judged(trial: Trial, hunt: Hunt) -> Judgement:
    """With nothing to compare it with, a failure for want of the network is a failure like any other."""
    return hunt.judge(replace(trial.reading, needs_network=False))


def hunt_for(scenario: Scenario, trials: Trials) -> Hunt:
    """What counts as failing outside a search: `expect`, and outputs that differ from the scenario's good end."""
    hunt, ends = Hunt(expect=scenario.expect), scenario.bisect
    if "outputs_match" not in scenario.checks or not ends.package or not ends.good or ends.setting:
        return hunt
    try:
        spot, setup = setup_at(Request(scenario, requirement_name(ends.package), True, bad=ends.good), trials)
    except Untestable:
        return hunt
    trial = trials.run(trials.job(setup), spot)
    trials.report(trial, hunt.judge(trial.reading))
    return replace(hunt, reference=trial.reading.outputs)


def setup_at(request: Request, trials: Trials, attempt: Attempt = "kept") -> tuple[Spot, Setup]:
    """The environment of the point `request.bad`, or with none of the scenario as it stands. Raises Untestable."""
    scenario, package, point = request.scenario, request.package, request.bad
    if point and not request.package_flag and (moment := parse_date(point)):
        from repro.axes.dates import lock_on

        lock = lock_on(scenario, target_for(scenario, trials, date=moment), moment)
        return Spot("date", "packages", point), Setup(scenario, lock, package)
    if point and not package:
        raise BadInput(f"It is not known of which package {point} is a version.", "Name it with --package.")
    if package and point and (not is_release(point) or only_in_repository(request)):
        from repro.stages.commits import setup_at_ref

        return setup_at_ref(request, trials)
    is_required = any(requirement_name(text) == package for text in scenario.packages)
    if package and (point or (request.package_flag and not is_required and package != _own_subject(scenario))):
        known_releases(package, request.where("package"))
        release = release_at(package, point or "latest", request.where("bad"))
        anchor = anchor_for(scenario, trials, package, Candidate.of(release))
        if obstacle := release.obstacle(anchor.target):
            raise Untestable(obstacle)
        return Spot("release", package, str(release.version)), Setup(scenario, anchor.lock(None, attempt), package)
    setup = replace(standing_setup(scenario, trials), subject=package)
    pin = setup.lock.get(package) if package else None
    return Spot("release", pin.name if pin else "", pin.version if pin else scenario.name), setup


def only_in_repository(request: Request) -> bool:
    """Whether the index lacks what was asked for, while the repository that was named may have it."""
    if not request.repo:
        return False
    from repro.stages.commits import is_only_in_repository

    return is_only_in_repository(request)


def _own_subject(scenario: Scenario) -> str | None:
    return requirement_name(scenario.bisect.package) if scenario.bisect.package else None


def _versions(trial: Trial) -> str:
    setup = trial.setup
    names = {setup.subject, *map(requirement_name, setup.scenario.requirements)}
    pins = [f"{pin.name} {pin.version}" for pin in setup.lock.pins if pin.name in names]
    took = f"{trial.outcome.seconds:.1f} s" + (", in an earlier run (--fresh runs it again)" if trial.cached else "")
    return f"Python {', '.join([setup.lock.target.python, *pins[:8]])}; {took}"
