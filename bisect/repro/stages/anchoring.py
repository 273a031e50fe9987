"""Fixes everything that a search does not move: the Python, the companions, and the scenario's own subject."""

from collections.abc import Sequence
from datetime import datetime

from packaging.utils import canonicalize_name

from repro.axes.axis import Setup
from repro.axes.points import is_release, release_at
from repro.axes.pythons import python_for
from repro.engine.trials import Trials
from repro.envs.anchor import Anchor, Candidate
from repro.envs.lock import Target
from repro.envs.releases import Release
from repro.scenario.model import Scenario, requirement_name


def requirements_beside(scenario: Scenario, subject: str | None) -> tuple[str, ...]:
    """The scenario's requirements while `subject` moves. Its own, if nothing else fixes it, is at its bad end."""
    own = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    if not own or own == subject or any(requirement_name(text) == own for text in scenario.packages):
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


def wants_no_gpu(scenario: Scenario) -> bool:
    """Whether torch's CPU build will do. Emulation stands in for GPUs only where there are none, so it keeps CUDA."""
    return not scenario.gpu_count


def anchor_for(scenario: Scenario, trials: Trials, subject: str, bad: Candidate, *named: Candidate) -> Anchor:
    """The anchor of a search on `subject`, whose other ends are `named`."""
    requirements = requirements_beside(scenario, subject)
    beside = tuple(text for text in requirements if requirement_name(text) != subject)
    ends = [end.release for end in (bad, *named) if end.release]
    oldest = min((end.date for end in (bad, *named) if end.date), default=None)
    target = target_for(scenario.model_copy(update={"packages": beside}), trials, ends, oldest)
    return Anchor.dated(target, requirements, subject, bad, wants_no_gpu(scenario), *named)


def standing_setup(scenario: Scenario, trials: Trials) -> Setup:
    """The scenario as it stands, with no axis. Raises Untestable."""
    requirements = requirements_beside(scenario, None)
    target = target_for(scenario.model_copy(update={"packages": requirements}), trials)
    subject = scenario.bisect.package and canonicalize_name(scenario.bisect.package)
    anchor = Anchor.dated(target, requirements, None, None, wants_no_gpu(scenario))
    return Setup(scenario, anchor.lock(), subject or None)
