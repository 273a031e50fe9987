"""When transformers and torch are both in play, what the other of the two offers against the failure."""

from dataclasses import replace

from repro import progress
from repro.axes.releases import ReleaseAxis
from repro.engine.trials import Trials
from repro.envs import index
from repro.envs.anchor import Anchor, Candidate
from repro.envs.lock import Lock
from repro.envs.releases import Release
from repro.journal.result import NextStep
from repro.scenario.model import requirement_name
from repro.stages.anchoring import wants_no_gpu
from repro.stages.finding import Finding
from repro.stages.releases import first_fix, pinned
from repro.stages.request import Request
from repro.stages.search import search
from repro.stages.stage import Stage

_OTHER = {"transformers": "torch", "torch": "transformers"}


def other_side_step(request: Request, releases: Finding) -> NextStep | None:
    other = _other(releases)
    return NextStep(f"See what {other} offers", request.command("--both-sides")) if other else None


def other_side(request: Request, trials: Trials, releases: Finding) -> list[Finding]:
    """Holds the failing release, and moves the other package: on to a fix, or back if this side has the fix."""
    other = _other(releases)
    if other is None or releases.bad is None:
        progress.note("--both-sides needs both transformers and torch, so there is no other side to search.")
        return []
    setup, subject = releases.bad.setup, releases.summary.subject
    current, held = (_release_in(setup.lock, name) for name in (other, subject))
    asked = tuple(text for text in setup.scenario.requirements if requirement_name(text) != subject)
    requirements = (*asked, f"{subject}=={held.version}")
    anchor = Anchor.dated(setup.lock.target, requirements, other, Candidate.of(current), wants_no_gpu(setup.scenario))
    axis = ReleaseAxis(setup.scenario, anchor, [current])
    stage, bad = Stage(axis, setup.scenario, trials, releases.hunt), axis.position(current)
    finding = pinned(search(stage, None, bad) if releases.summary.find == "fix" else first_fix(stage, bad))
    offer = f"with {subject} {held.version}: {finding.headline}"
    return [
        replace(
            finding,
            headline=offer,
            pin=None,
            companions=False,
            details={"other_side": {"package": other, "pin": finding.pin}},
        )
    ]


def _other(releases: Finding) -> str | None:
    other = _OTHER.get(releases.summary.subject)
    pin = releases.bad.setup.lock.get(other) if other and releases.bad else None
    return other if pin and not pin.url and not pin.tree else None


def _release_in(lock: Lock, name: str) -> Release:
    pin = lock.get(name)
    assert pin is not None
    return index.find_release(name, pin.version.partition("+")[0])
