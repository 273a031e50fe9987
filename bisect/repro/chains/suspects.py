"""With no package named: runs the scenario as it stands, and searches the packages that its failure points to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro import progress
from repro.axes.axis import Setup
from repro.axes.points import is_release, release_at
from repro.axes.releases import ReleaseAxis
from repro.axes.standing import Standing
from repro.chains.anchoring import device_of, pinned_by_user, standing_setup
from repro.chains.blame import follow_companions
from repro.chains.imports import lacked_by_the_ends
from repro.chains.releases import pinned, search_releases
from repro.describe.advice import without_suspects
from repro.engine.context import Context
from repro.engine.findings import Ends, Finding, NoAnswer
from repro.engine.request import Request
from repro.engine.search import search
from repro.engine.trials import Trial
from repro.envs import index
from repro.envs.anchor import Candidate
from repro.envs.lockfiles.projects import relation_of
from repro.envs.providers import Providers
from repro.envs.releases import Release
from repro.envs.standing_anchor import StandingAnchor
from repro.errors import BadInput
from repro.explain.suspects import PYTHON, suspects, users_files
from repro.scenario.model import requirement_name
from repro.scenario.scripts.forms import as_code
from repro.scenario.text import read_text

# Clearing a suspect takes a walk back through its releases.
_MOST_SEARCHED = 5
_LARGEST_SOURCE_MB = 20


def search_suspects(request: Request, context: Context) -> list[Finding]:
    """The searches that cleared a suspect, and then those that give the answer."""
    standing, trial = _standing(request, context)
    if trial is None or trial.job is None or _will_be_installed(standing, request):
        return [standing]
    is_failing = isinstance(standing, NoAnswer) and standing.reason == "none passes"
    is_judged_by_ends = _needs_two_ends(context) and trial.outcome.passed
    names = [name for name in _ranked(trial) if _can_search(name, request, trial.setup)][:_MOST_SEARCHED]
    has_nothing = not (trial.setup.lock.pins or request.scenario.image)
    if (trial.reading.failures or is_judged_by_ends or has_nothing) and (
        refusal := without_suspects(trial, bool(names))
    ):
        raise refusal
    if not (is_failing or is_judged_by_ends):
        return [standing]
    progress.note(f"No --package was given. The suspects are {', '.join(names)}.")
    searched: list[list[Finding]] = []
    for name in names:
        inherited = replace(standing.context, tried=frozenset()) if is_failing else context
        searched.append(follow_companions(_search(name, request, trial.setup, inherited)))
        if searched[-1][-1].status in ("found", "range"):
            break
    else:
        searched.append(searched.pop(0))  # With no answer, the likeliest suspect says most.
    findings = [finding for each in searched for finding in each]
    return [*findings[:-1], findings[-1].remarking("suspects", names=", ".join(names))]


def _will_be_installed(standing: Finding, request: Request) -> bool:
    """Whether it lacks a well-known package, with which the search starts again."""
    package = lacked_by_the_ends([standing])
    return package is not None and relation_of(package, request.scenario) != "own"


def _needs_two_ends(context: Context) -> bool:
    """Whether what is hunted shows only in a comparison."""
    return bool(context.scenario.metric or context.scenario.compare)


def _standing(request: Request, context: Context) -> tuple[Finding, Trial | None]:
    """As of its pins' date, and if it passes there, as an installer would resolve it today."""
    scenario = request.scenario
    if _needs_two_ends(context):
        scenario = scenario.model_copy(update={"metric": None, "compare": None})
        context = Context.of(scenario, context.trials)
    found: Finding | None = None
    for is_today in (False, True):
        axis = Standing(scenario.name, partial(standing_setup, scenario, context.trials, is_today=is_today))
        found = search(axis, Ends(None, 0), context)
        if not (isinstance(found, NoAnswer) and found.reason == "passes"):
            break
    assert found is not None
    return found, found.bad or (found.shown if isinstance(found, NoAnswer) else None)


def _ranked(trial: Trial) -> list[str]:
    setup, failures = trial.setup, trial.reading.failures
    named = [requirement_name(text) for text in setup.scenario.workload_packages]
    direct = [*suspects(failures, _sources(trial), Providers(setup.lock).of), *named]
    # What a suspect requires may have handed it a wrong value, and be gone from the stack.
    required = [name for pin in map(setup.lock.get, direct) if pin for name in pin.needs]
    return list(dict.fromkeys([*direct, *required]))


def _sources(trial: Trial) -> Iterator[str]:
    """The user's files on the stack, and the script."""
    assert trial.job is not None
    project, scenario = trial.job.inputs.project, trial.job.scenario
    if project is None:
        return
    given = [project.script or "", *(str(project.workdir / word) for word in scenario.command or ())]
    for name in dict.fromkeys([*users_files(trial.reading.failures), *given]):
        with suppress(BadInput):
            if name.endswith(".py") or name == project.script:
                yield as_code(read_text(project.root / name, _LARGEST_SOURCE_MB), name).text


def _can_search(name: str, request: Request, setup: Setup) -> bool:
    """An end that was typed must be one of its releases."""
    ends = [end for end in (request.good, request.bad) if end]
    if name == PYTHON:
        return not setup.scenario.image and all(end.startswith("3.") for end in ends)
    with suppress(BadInput):
        found = [release_at(name, end) for end in ends if is_release(end)]
        return (
            len(found) == len(ends)
            and (bad := _bad_end(name, request, setup)) is not None
            and (not request.good or found[0].version != bad.version)
        )
    return False


def _bad_end(name: str, request: Request, setup: Setup) -> Release | None:
    if request.bad:
        return release_at(name, request.bad)
    version = Providers(setup.lock).version_of(name)
    return index.release_of(index.releases(name), version) if version else None


def _search(name: str, request: Request, setup: Setup, context: Context) -> Finding:
    scenario = request.scenario
    if name == PYTHON:
        from repro.chains.pythons import search_pythons

        return search_pythons(replace(request, bad=request.bad or setup.lock.target.python), context)
    bad = _bad_end(name, request, setup)
    assert bad is not None
    if scenario.image and not scenario.with_project:
        return search_releases(replace(request, package=name, bad=str(bad.version)), context, False)
    good = [release_at(name, request.good)] if request.good else []
    device = device_of(scenario, context.trials)
    anchor = StandingAnchor.on(setup.lock, name, Candidate.of(bad), device, pinned_by_user(scenario))
    axis = ReleaseAxis(scenario, anchor, [bad, *good])
    return pinned(search(axis, Ends(axis.position(good[0]) if good else None, axis.position(bad)), context))
