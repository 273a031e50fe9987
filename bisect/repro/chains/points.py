"""Checks a request, and sets up the one point that it names."""

from dataclasses import replace
from functools import partial

from packaging.requirements import Requirement

from repro.axes.axis import Setup
from repro.axes.patches import PYTHON
from repro.axes.points import is_release, parse_date
from repro.chains.anchoring import anchor_for, device_of, installable, standing_setup, target_for
from repro.engine.request import Request
from repro.engine.trials import Spot, Trials
from repro.envs import index
from repro.envs.anchor import Candidate
from repro.envs.resolver import exact_version
from repro.errors import BadInput, Untestable
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.requirements import marks_of


def checked(request: Request, trials: Trials) -> Request:
    """Refuses an unknown repository, package or version before anything is installed, and adds the held tests.

    With --project, or a folder among the packages, the scenario that comes back is the one to run.
    """
    if request.repo or request.held_tests:
        from repro.chains.commits.search import with_repository

        request = with_repository(request, trials)
    if any(map(marks_of, request.scenario.packages)):
        from repro.chains.folders import completed

        request = replace(request, scenario=completed(request.scenario, trials, request.package))
    listed = (each.name for each in map(Requirement, request.scenario.packages) if not each.url and not each.marker)
    trials.together(partial(index.releases, name) for name in listed)
    for text in request.scenario.packages:
        requirement = Requirement(text)
        is_overridden = requirement_name(text) == request.package and request.bad is not None
        if not requirement.url and not requirement.marker and not is_overridden:
            index.find_release(requirement.name, exact_version(requirement) or "latest", request.where(text))
    if request.scenario.with_project:
        from repro.chains.project import with_project

        return with_project(request, trials)
    return request


def setup_at(request: Request, trials: Trials) -> tuple[Spot, Setup]:
    """The environment of the point `request.bad`, or with none of the scenario as it stands. Raises Untestable."""
    scenario, package, point = request.scenario, request.package, request.bad
    if package == PYTHON:
        return _on_python(scenario, point or (None if scenario.python else scenario.bisect.bad), trials)
    if point and not request.package_flag and (moment := parse_date(point)):
        from repro.axes.dates import lock_on

        lock = lock_on(scenario, target_for(scenario, trials, date=moment), moment, device_of(scenario, trials))
        return Spot("date", "packages", point), Setup(scenario, lock, package)
    if point and not package:
        raise BadInput(f"It is not known of which package {point} is a version.", "Name it with --package.")
    if package and point and (not is_release(point) or is_only_in_repository(request)):
        from repro.chains.commits.search import setup_at_ref

        return setup_at_ref(request, trials)
    is_required = any(requirement_name(text) == package for text in scenario.packages)
    if package and not point and scenario.with_project:
        is_required |= standing_setup(scenario, trials).lock.get(package) is not None
    if package and (point or (request.package_flag and not is_required and package != _own_subject(scenario))):
        index.known_releases(package, request.where("package"))
        release = installable(request, trials)[1]
        anchor = anchor_for(scenario, trials, package, Candidate.of(release))
        if obstacle := release.obstacle(anchor.target):
            raise Untestable(obstacle)
        return Spot("release", package, str(release.version)), Setup(scenario, anchor.lock(), package)
    setup = replace(standing_setup(scenario, trials), subject=package)
    pin = setup.lock.get(package) if package else None
    return Spot("release", pin.name if pin else "", pin.version if pin else scenario.name), setup


def _on_python(scenario: Scenario, point: str | None, trials: Trials) -> tuple[Spot, Setup]:
    from repro.chains.pythons import python_at

    setup = standing_setup(scenario.model_copy(update={"python": python_at(point)}) if point else scenario, trials)
    return Spot("release", PYTHON, setup.lock.target.python), setup


def is_only_in_repository(request: Request) -> bool:
    """Whether the index lacks what was asked for, while the repository that was named may have it."""
    if not request.repo:
        return False
    from repro.chains.commits.search import has_only_tags

    return has_only_tags(request)


def _own_subject(scenario: Scenario) -> str | None:
    return requirement_name(scenario.bisect.package) if scenario.bisect.package else None
