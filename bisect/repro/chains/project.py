"""`--project`: the project's dependencies and its present source, installed as `bump` installs a state."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from repro import progress
from repro.axes.axis import Setup
from repro.axes.patches import PYTHON
from repro.axes.points import is_release, parse_date, release_at
from repro.chains.anchoring import device_of
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.commands import understood
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.states.locks import Locks, locks_of
from repro.chains.bump.states.pythons import python_of
from repro.chains.bump.states.testing import runners_in
from repro.chains.folders import importing
from repro.chains.releases import release_of
from repro.engine.context import Context
from repro.engine.request import Request
from repro.engine.trials import Spot, Trials
from repro.envs import index, scope
from repro.envs.anchor import Anchor
from repro.envs.lock import Lock
from repro.envs.lockfiles.folders import alternatives_in
from repro.envs.lockfiles.projects import project_around
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import Sides, workspace_around
from repro.errors import BadInput, Untestable
from repro.runners.project import is_personal, project_of
from repro.scenario.model import Scenario, requirement_name


@contextmanager
def using_indexes(scenarios: Sequence[Scenario]) -> Iterator[None]:
    """Those that the projects' files name."""
    with ExitStack() as stack:
        for scenario in scenarios:
            stack.enter_context(using_indexes_of(_request(scenario)))
        yield


def with_project(request: Request, trials: Trials) -> Request:
    """The request with its scenario ready for the axis that it names."""
    package, ends = request.package, [end for end in (request.good, request.bad) if end]
    is_dated = ends and not request.package_flag and not request.setting and all(map(parse_date, ends))
    named = [] if is_dated or request.setting or package in (None, PYTHON) else filter(is_release, ends)
    suiting = [f"{package}=={version}" for end in named if (version := index.parse_version(end))]
    scenario = _prepared(request.scenario, trials, suiting)
    if PYTHON in (package, request.setting):  # The default bad end is the Python that the user named, if any.
        scenario = scenario.model_copy(update={"python": request.scenario.python})
    return replace(request, scenario=_declared(scenario, trials) if is_dated else scenario)


def with_bad_end(request: Request, context: Context) -> Request:
    """With no bad end given, it is the project's own version if that fails, and otherwise the newest."""
    scenario, package, trials = request.scenario, request.package, context.trials
    assert package is not None
    with suppress(Untestable):
        lock = lock_of(scenario, trials)
        if (own := release_of(lock, package)) is None:
            return request
        if request.good and (not is_release(request.good) or release_at(package, request.good).version >= own.version):
            return request
        trial = trials.run(trials.job(Setup(scenario, lock, package)), Spot("release", package, str(own.version)))
        if context.oracle.judge(trial.reading).verdict == "bad":
            progress.note(f"It fails with the project's own {package} {own.version}, so that is the bad end.")
            return replace(request, bad=str(own.version))
    return request


def _prepared(scenario: Scenario, trials: Trials, suiting: Sequence[str] = ()) -> Scenario:
    """With the project's Python, a command that needs no installer, and its source on the import path.

    Where the project leaves the Python open, it is one that the pins in `suiting` have wheels for too.
    """
    request = _request(scenario)
    scenario = _rooted(scenario, request.directory)
    if scenario.image:
        scenario = scenario.model_copy(update={"python": trials.runner.target("3", scenario).minor})
    elif suiting and not (scenario.command and understood(scenario.command, scenario.folder, Selection()).python):
        wider = scenario.model_copy(update={"packages": (*scenario.packages, *suiting)})
        scenario = scenario.model_copy(update={"python": python_of(wider, request, trials)})
    locks = _locks(scenario, trials)
    python = locks.scenario.python or locks.locker.target.minor
    ready = _importable(locks).model_copy(update={"python": None if scenario.image else python})
    # The command no longer says which groups it asked for.
    scope.once(_request_key(ready), lambda: locks.locker.request)
    return ready


def lock_of(scenario: Scenario, trials: Trials) -> Lock:
    """Raises Untestable."""
    try:
        locks = _locks(scenario, trials)
    except BadInput as refusal:  # Such as a Python on the axis that the project does not allow.
        raise Untestable(refusal.cause.removesuffix(".")) from None
    if isinstance(locks.after, str):
        raise Untestable(f"the project's environment cannot be made: {locks.after}")
    if locks.unbuilt:
        scope.notice(scope.Fallback("unbuilt", "the project", locks.unbuilt))
    return locks.after


def lock_like(other: Lock | None, scenario: Scenario, trials: Trials) -> Lock:
    """The project's lock, with as many of another's versions as its Python allows. Raises Untestable."""
    own = lock_of(scenario, trials)
    plain = {pin.name: pin for pin in own.pins if not (pin.tree or pin.url or pin.index)}
    differing = [pin for pin in (other.pins if other else ()) if pin.version != plain.get(pin.name, pin).version]
    if not differing:
        return own
    anchor = Anchor.around(own, None, scenario.packages, device_of(scenario, trials))
    return anchor.like(own.with_pins(*differing))


def _declared(scenario: Scenario, trials: Trials) -> Scenario:
    """With what the project declares as its `packages`, for dates to move. A lock file would leave nothing free."""
    new = _locks(scenario, trials).new
    if new is None:
        return scenario
    directory = _request(scenario).directory
    own = [f"{each.pin.name} @ {(directory / each.local.path).resolve().as_uri()}" for each in new.installed]
    listed = [text for text in new.state.requirements if not re.match(r"[\w+.-]+://", text)]
    given = set(map(requirement_name, scenario.packages))
    more = [
        text for text in (*own, *listed, *runners_in(scenario.command or ())) if requirement_name(text) not in given
    ]
    changes = {"packages": (*scenario.packages, *more), "constraints": (*scenario.constraints, *new.state.constraints)}
    return scenario.model_copy(update=changes | {"with_project": False})


def _locks(scenario: Scenario, trials: Trials) -> Locks:
    # A bare name asks only that the package be there, so the project's version of it stays.
    forced = tuple(text for text in scenario.packages if (each := Requirement(text)).specifier or each.url)
    request = replace(_request(scenario), forced=forced)
    key = "project's locks", scenario.model_dump_json()
    return scope.once(key, lambda: locks_of(scenario, request, trials))


def _request_key(scenario: Scenario) -> tuple[object, ...]:
    return "project's files", scenario.folder, scenario.project, scenario.script, scenario.command


def _request(scenario: Scenario) -> BumpRequest:
    def read() -> BumpRequest:
        if (side := project_around(scenario)) is None:
            raise BadInput(
                f"--project found no dependency file in {scenario.folder.resolve()} or above it.",
                "Run it in the project's folder, or name the packages with --with.",
            )
        directory = side.directory
        root = next((up for up in (directory, *directory.parents) if (up / ".git").exists()), directory)
        side, member = workspace_around(directory, root) or (side, None)
        side = side.without(alternatives_in((side,), (), Selection()))
        return BumpRequest((scenario,), Sides(side, side, member=member), directory)

    return scope.once(_request_key(scenario), read)


def _rooted(scenario: Scenario, directory: Path) -> Scenario:
    """Trials see the whole project, wherever in it the script lies."""
    script = (scenario.folder / (scenario.script or "")).resolve()
    root = project_of(scenario).root
    root = root if directory.is_relative_to(root) else directory
    is_fit = script.is_relative_to(root) and not is_personal(root) and not scenario.model
    return scenario.model_copy(update={"project": str(root)}) if is_fit else scenario


def _importable(locks: Locks) -> Scenario:
    """A project that is no package is imported from its folder, as when its own programs run."""
    if locks.new and any(each.local.is_source for each in locks.new.installed):
        return locks.scenario
    directory = locks.locker.request.directory
    return importing(locks.scenario, [folder for folder in (directory, directory / "src") if folder.is_dir()])
