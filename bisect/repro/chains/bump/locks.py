"""Turns both states of a bump into exact locks for a scenario."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from repro import progress
from repro.chains.bump import sources
from repro.chains.bump.pythons import python_of
from repro.chains.bump.request import BumpRequest
from repro.engine.trials import Trials
from repro.envs import cache, index, torch_index
from repro.envs.index_settings import index_settings
from repro.envs.layers import target_options
from repro.envs.lock import Lock, Pin, Target
from repro.envs.lockfiles.formats import read_side
from repro.envs.lockfiles.state import Local, Selection, State, normalised
from repro.envs.resolver import Resolution, pinned_release, preferences, resolve
from repro.envs.uv import UvFailed, run_uv
from repro.errors import BadInput, Untestable, nearest_choice
from repro.scenario.model import Scenario, requirement_name
from repro.stages.anchoring import requirements_beside, wants_no_gpu


@dataclass(frozen=True)
class Locks:
    scenario: Scenario
    """With the project's own source on its import path."""
    before: Lock | str
    """A string says why there is no lock."""
    after: Lock | str
    unbuilt: str = ""
    """Why the project itself is in neither lock. Its source may do without, but a failure then clears nobody."""


def locks_of(scenario: Scenario, request: BumpRequest, trials: Trials) -> Locks:
    target = trials.runner.target(python_of(scenario, request, trials), scenario)
    old, new = (read_side(side, target, request.selection) for side in (request.sides.before, request.sides.after))
    _check_selection(request.selection, new)
    _honour_indexes(new, request.directory)
    installed, unbuilt = [], ""
    for local in new.locals:
        try:
            installed.append(_installed(local, scenario, request, target))
        except Untestable as obstacle:
            if local != Local("."):
                return Locks(scenario, obstacle.cause, obstacle.cause)
            unbuilt = obstacle.cause
            progress.note(f"The project itself is not installed, so trials import it from its source: {unbuilt}")
    folders = [each.importable for each in installed if each.importable]
    folders += filter(Path.is_dir, (request.directory / "src", request.directory)) if unbuilt else ()

    def lock(state: State) -> Lock | str:
        try:
            made = _completed(_own_lock(state, target, installed, request.forced), state, new, scenario, request.forced)
        except Untestable as obstacle:
            return obstacle.cause
        made = made.with_pins(*(each.pin for each in installed))
        return torch_index.with_cpu_builds(made) if wants_no_gpu(scenario) else made

    before, after = trials.together([lambda: lock(old), lambda: lock(new)])
    return Locks(_importing(scenario, folders), before, after, unbuilt)


def _installed(local: Local, scenario: Scenario, request: BumpRequest, target: Target) -> sources.Installed:
    """A path starts beside the files that name it, unless those are saved copies, far from the project."""
    beside = request.sides.after.directory
    is_copy = not request.sides.base and not any(beside.rglob("*.py"))
    is_here = (request.directory / local.path).exists()
    folder = request.directory if is_here and (is_copy or not (beside / local.path).exists()) else beside
    return sources.install(local, folder, scenario, target)


def _check_selection(selection: Selection, state: State) -> None:
    for flag, named, known in (
        ("--group", selection.groups, state.groups),
        ("--extra", selection.extras, state.extras),
    ):
        for name in sorted(normalised(named) - known - {"all", "main"}):
            advice = nearest_choice(name, sorted(known)) or "They define none."
            raise BadInput(f"{flag} {name} is not in the dependency files.", advice)


def _honour_indexes(state: State, directory: Path) -> None:
    """Adds the indexes that the files name to the configured ones, which may have the login for the same host."""
    hosts = {urlsplit(url).netloc.rpartition("@")[2] for url in index_settings().indexes} - {""}
    for variable, joiner, named in (("UV_INDEX", " ", state.indexes), ("UV_FIND_LINKS", ",", state.links)):
        for text in map(os.path.expandvars, named):
            location = text if "://" in text else (directory / text).as_uri()
            host = location.split("/")[2].rpartition("@")[2]
            if host and cache.index_only():
                if host not in hosts:
                    progress.note(f"The files name {host}, which REPRO_INDEX_ONLY rules out.")
            elif location not in os.environ.get(variable, "") and not (variable == "UV_INDEX" and _is_set(location)):
                os.environ[variable] = joiner.join(filter(None, (os.environ.get(variable), location)))


def _is_set(url: str) -> bool:
    def bare(address: str) -> str:
        return address.partition("://")[2].rpartition("@")[2].rstrip("/")

    return bare(url) in map(bare, index_settings().indexes)


def _own_lock(state: State, target: Target, installed: Sequence[sources.Installed], forced: Sequence[str]) -> Lock:
    """What the project's installer would install today."""
    replaced = set(map(requirement_name, (*forced, *state.overrides)))
    pins = Lock.of(target, (pin for pin in state.pins if pin.name not in replaced))
    asked = [_named(text, target) for text in state.requirements]
    known = {*map(requirement_name, asked), *(pin.name for pin in state.pins)}
    # A folder's requirements come from the new source, so the state's own word on a package goes first.
    asked += [str(each) for one in installed for each in one.requirements if requirement_name(str(each)) not in known]
    asked = [_on_any_index(text) for text in asked if requirement_name(text) not in replaced]
    if not asked:
        return pins
    constraints = (*(_on_any_index(text) for text in state.constraints), *_limits(pins))
    provided = (*sorted(replaced), *(each.pin.name for each in installed))
    resolved = resolve(Resolution(target, tuple(asked), None, (), constraints, provided))
    lock = pins.with_pins(*(_as_written(pin, pins.get(pin.name)) for pin in resolved.pins))
    if (torch := lock.get("torch")) and torch.index == "cpu":
        return lock.without(*(pin.name for pin in lock.pins if torch_index.is_gpu_library(pin.name)))
    return lock


def _completed(lock: Lock, state: State, new: State, scenario: Scenario, forced: Sequence[str]) -> Lock:
    """With what the scenario needs and the project lacks, as of the newest pin, and with what --with names."""
    asked = [*forced, *state.overrides]
    named = set(map(requirement_name, asked))
    limits = tuple(text for text in state.constraints if requirement_name(text) not in named)
    has_own = {pin.name for pin in lock.pins} | named
    limited = set(map(requirement_name, limits))
    for text in requirements_beside(scenario, None):
        if (name := requirement_name(text)) not in has_own:
            asked.append(name if name in limited else text)
    if not asked and not lock.pins:
        # Constraints with nothing to constrain can only be meant as the environment.
        asked = list(limits)
    if not asked:
        return lock
    as_of = None if forced or state.overrides else _newest([*asked, *map(str, new.pins), *new.constraints])
    provided = tuple(pin.name for pin in lock.pins if pin.url or pin.index)
    free = Resolution(lock.target, tuple(asked), as_of, preferences(lock), limits, provided)
    try:
        kept = (*limits, *_limits(lock.without(*provided)))
        return resolve(replace(free, constraints=kept)).with_pins(*lock.pins)
    except Untestable:
        if not forced:
            raise
        return lock.with_pins(*resolve(free).pins)


def _newest(texts: Sequence[str]) -> datetime | None:
    dates = [release.date for text in texts if (release := pinned_release(text)) and release.date]
    return index.cutoff_after(max(dates)) if dates else None


def _limits(lock: Lock) -> list[str]:
    return [_on_any_index(str(pin)) for pin in lock.pins if not pin.url]


def _pytorch_part(name: str, version: str) -> str | None:
    """`cpu` for torch 2.1.0+cpu, unless a configured index has that build."""
    label = version.partition("+")[2]
    if not label.startswith(("cpu", "cu", "rocm")):
        return None
    builds = (str(release.version) for release in index.releases(name))
    return None if version in builds else label.partition(".cxx")[0]


def _on_any_index(text: str) -> str:
    """The resolver does not see PyTorch's index, but its builds require what the plain ones do."""
    name, _, version = text.partition("==")
    return text.partition("+")[0] if "@" not in text and _pytorch_part(requirement_name(name), version) else text


def _as_written(resolved: Pin, written: Pin | None) -> Pin:
    if written is None:
        return resolved
    if written.url:
        return replace(resolved, url=written.url) if "${" in written.url else resolved
    part = _pytorch_part(written.name, written.version)
    hashes = written.hashes or (() if part else resolved.hashes)
    return replace(written, hashes=hashes, index=written.index or part, needs=resolved.needs)


def _named(text: str, target: Target) -> str:
    """A URL without a name gets the one that building it tells."""
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        pass
    command = ["pip", "compile", "-", "--quiet", "--no-deps", "--no-header", "--no-annotate", *target_options(target)]
    try:
        return f"{run_uv(command, stdin=text).split()[0]} @ {text}"
    except UvFailed as failure:
        raise Untestable(f"{text} does not build: {failure.reason}") from None


def _importing(scenario: Scenario, folders: Sequence[Path]) -> Scenario:
    """As with an editable install, a trial imports the project from its own copy."""
    root = Path(scenario.project or scenario.folder).resolve()
    inside = [os.path.relpath(folder, scenario.folder.resolve()) for folder in folders if folder.is_relative_to(root)]
    if not inside or scenario.model:
        return scenario
    path = ":".join(filter(None, (scenario.env.get("PYTHONPATH"), *inside)))
    return scenario.model_copy(update={"env": scenario.env | {"PYTHONPATH": path}})
