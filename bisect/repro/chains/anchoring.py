"""Fixes everything that a search does not move: the Python, the companions, and the scenario's own subject."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.axes.axis import Setup
from repro.axes.patches import PYTHON
from repro.axes.points import is_release, release_at
from repro.axes.pythons import python_for
from repro.engine.request import Request
from repro.engine.trials import Trials
from repro.envs import head_start, index, scope
from repro.envs.anchor import Anchor, Candidate
from repro.envs.gpus import Device, device_for
from repro.envs.layers import layers_of
from repro.envs.lock import Lock, Target
from repro.envs.releases import Release
from repro.envs.resolver import exact_version
from repro.errors import BadInput, ReproError, Untestable
from repro.scenario.model import Bisect, Scenario, requirement_name


def requirements_beside(scenario: Scenario, subject: str | None) -> tuple[str, ...]:
    """The scenario's requirements while `subject` moves. Its own, if nothing else fixes it, is at its bad end."""
    own = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    if not own or own in (subject, PYTHON) or any(requirement_name(text) == own for text in scenario.packages):
        return scenario.requirements
    others = tuple(text for text in scenario.requirements if requirement_name(text) != own)
    bad = scenario.bisect.bad
    if bad is None or scenario.bisect.setting or not is_release(bad):
        return (*others, own)
    return (*others, f"{own}=={release_at(own, bad).version}")


def target_for(
    scenario: Scenario, trials: Trials, ends: Sequence[Release] = (), date: datetime | None = None
) -> Target:
    return trials.runner.target(python_for(scenario, ends, date), scenario)


def device_of(scenario: Scenario, trials: Trials) -> Device:
    """What torch's build has to suit."""
    return device_for(scenario, trials.runner.gpus())


def anchor_for(scenario: Scenario, trials: Trials, subject: str, bad: Candidate, *named: Candidate) -> Anchor:
    """The anchor of a search on `subject`, whose other ends are `named`."""
    requirements = requirements_beside(scenario, subject)
    beside = tuple(text for text in requirements if requirement_name(text) != subject)
    ends = [end.release for end in (bad, *named) if end.release]
    oldest = min((end.date for end in (bad, *named) if end.date), default=None)
    # The runner chooses a platform that the ends have wheels for.
    searched = Bisect(package=subject, bad=bad.version, good=named[0].version if named else None)
    moving = scenario.model_copy(update={"packages": beside, "bisect": searched})
    python = python_for(moving, ends, oldest)
    if trials.runner.name == "local" and not scenario.with_project and (early := head_start.stand_in(python)):
        trials.spawn(lambda: _download(anchor_on(early, scenario, trials, subject, bad, *named), trials, bad, *named))
    return anchor_on(trials.runner.target(python, moving), scenario, trials, subject, bad, *named)


def _download(anchor: Anchor, trials: Trials, *ends: Candidate) -> None:
    """What fails here is left for the real target to meet, and what is noticed here is no part of the answer."""
    with scope.one_run(), suppress(ReproError):
        trials.together(partial(lambda end: layers_of(anchor.lock(end)), end) for end in ends)


def anchor_on(
    target: Target, scenario: Scenario, trials: Trials, subject: str, bad: Candidate | None, *named: Candidate
) -> Anchor:
    """The same, for a target that is chosen. With --project it stands on the project's lock."""
    device = device_of(scenario, trials)
    if not scenario.with_project:
        anchor = Anchor.dated(target, requirements_beside(scenario, subject), subject, bad, device, *named)
        return replace(anchor, constraints=scenario.constraints)
    from repro.chains.project import lock_of
    from repro.envs.standing_anchor import StandingAnchor

    try:
        return StandingAnchor.on(lock_of(scenario, trials), subject, bad, device, pinned_by_user(scenario))
    except Untestable as obstacle:
        cause = obstacle.cause[:1].upper() + obstacle.cause[1:]
        raise BadInput(f"{cause}.", "Mend its dependency files, or change them with --python and --with.") from None


def pinned_by_user(scenario: Scenario) -> frozenset[str]:
    return frozenset(requirement_name(text) for text in scenario.packages if exact_version(Requirement(text)))


def standing_setup(scenario: Scenario, trials: Trials, kept: Lock | None = None, is_today: bool = False) -> Setup:
    """The scenario as it stands, with no axis, and as many of `kept`'s versions as will do. Raises Untestable."""
    subject = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    if scenario.with_project:
        from repro.chains.project import lock_like

        return Setup(scenario, lock_like(kept, scenario, trials), subject or None)
    requirements = requirements_beside(scenario, None)
    target = target_for(scenario.model_copy(update={"packages": requirements}), trials)
    anchor = Anchor.dated(target, requirements, None, None, device_of(scenario, trials))
    anchor = replace(anchor, constraints=scenario.constraints, as_of=None if is_today else anchor.as_of)
    return Setup(scenario, anchor.like(kept) if kept else anchor.lock(), subject or None)


def as_it_is(scenario: Scenario, image: str, trials: Trials) -> Setup:
    """The scenario on this image, with its own Python and with nothing laid over it."""
    on_it = scenario.model_copy(update={"image": image, "python": None})
    return Setup(on_it, Lock(trials.runner.target("3", on_it), ()))


def installable(request: Request, trials: Trials, *named: Release) -> tuple[Release, Release]:
    """The release that was asked for as the bad end, and the one to run: for `latest`, the newest that installs."""
    package, typed = request.package, request.bad or "latest"
    assert package is not None
    asked = release_at(package, typed, request.where("bad"))
    if typed.strip().lower() != "latest":
        return asked, asked
    target = anchor_for(request.scenario, trials, package, *map(Candidate.of, (asked, *named))).target
    later = (each for each in index.regular(index.releases(package)) if all(each.version > o.version for o in named))
    fitting = [each for each in later if not each.obstacle(target)]
    return asked, fitting[-1] if fitting and asked.obstacle(target) else asked
