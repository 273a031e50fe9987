"""Turns both states of a bump into exact locks for a scenario."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from repro import progress
from repro.chains.anchoring import device_of, requirements_beside
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.commands import understood
from repro.chains.bump.states.listed import listed_lock
from repro.chains.bump.states.pythons import pythons_of, target_of
from repro.chains.bump.states.resolving import completed, own_lock
from repro.chains.bump.states.sources import Builds, Installed
from repro.chains.bump.states.testing import runners_in, tools_for
from repro.engine.trials import Trials
from repro.envs import torch_builds
from repro.envs.agreement import suits
from repro.envs.gpus import Device
from repro.envs.listings.listing import Listing
from repro.envs.lock import PYTHON, Lock, Pin, Target
from repro.envs.lockfiles import inventory
from repro.envs.lockfiles.folders import ANY_TARGET
from repro.envs.lockfiles.formats import Side, format_of, python_named, read_side, usual_name
from repro.envs.lockfiles.readers import uv
from repro.envs.lockfiles.selection import EVERY, Selection, normalised
from repro.envs.lockfiles.state import Local, State
from repro.errors import BadInput, Untestable, nearest_choice
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.overrides import with_requirements

T = TypeVar("T")
_FOR_LIMITS = ("constraints", "requirements", "setup")


@dataclass(frozen=True)
class Setting:
    """One side, read and built, and not yet resolved."""

    state: State
    installed: tuple[Installed, ...]
    unbuilt: tuple[tuple[str, str], ...]
    """The path of the project or of a member that does not build, and why."""
    listing: Listing | None = None
    target: Target | None = None
    """The one that it was built for."""

    @property
    def extras(self) -> frozenset[str]:
        return self.state.extras.union(*(each.extras for each in self.installed))

    def needed(self, target: Target, selection: Selection) -> list[str]:
        return [str(each) for one in self.installed for each in one.requirements(target, selection)]


@dataclass(frozen=True)
class Locker:
    """Makes the lock of any side, in one way for all."""

    scenario: Scenario
    request: BumpRequest
    target: Target
    device: Device

    def setting(self, side: Side) -> Setting:
        """Raises Untestable."""
        state = read_side(side, self.target, self.request.selection)
        installed, unbuilt = [], []
        builds = Builds(self.request, self.target)
        with builds.copies:
            for local in (*state.locals, *self._project_unless_in(state, side)):
                try:
                    installed.append(builds.install(local, side))
                except Untestable as obstacle:
                    if not local.optional:
                        raise
                    unbuilt.append((local.path, obstacle.cause))
        return Setting(state, tuple(installed), tuple(unbuilt), side.listing, self.target)

    def lock(self, setting: Setting, new: Setting) -> Lock:
        """Raises Untestable."""
        built = self._built(setting, new)
        needed, forced = setting.needed(self.target, self.request.selection), self.request.forced
        if setting.listing:
            sides = self.request.sides
            other = sides.after if setting.listing is sides.before.listing else sides.before
            lock = listed_lock(setting.listing, other.listing, self.target, self.device, setting.state.as_of)
            lock = lock.without(*map(requirement_name, forced)).with_pins(*built)
        else:
            lock = own_lock(setting.state, self.target, built, needed, forced).with_pins(*built)
        beside, command = requirements_beside(self.scenario, None), self.scenario.command or ()
        if not all(lock.get(name) or self.target.get(name) for name in runners_in(command)):
            beside = (*beside, *tools_for(command, self.request.directory))
        lock = completed(lock.without(*(pin.name for pin in built)), setting.state, new.state, beside, forced)
        lock = lock.with_pins(*built)
        asked = (*_named(setting.state.requirements), *needed, *self.scenario.packages)
        return torch_builds.fitted(lock, self.device, asked)

    def _built(self, setting: Setting, new: Setting) -> list[Pin]:
        """The new source's own build serves both states, unless it is compiled for another Python."""
        sources = [each.pin for each in new.installed if each.local.is_source]
        own = [each.pin for each in setting.installed]
        if not new.target or new.target.minor == self.target.minor:
            return [*sources, *own]
        return [*own, *(pin for pin in sources if suits(pin, new.target, self.target))]

    def bringing(self, names: Collection[str], new: Setting) -> "Locker":
        """With one more group or extra for each of these packages, where the user left the choice open."""
        selection = self.request.selection
        options = [] if selection.groups else [("more_groups", name) for name in new.state.groups]
        options += [] if selection.extras else [("more_extras", name) for name in new.extras]
        lacking = set(names) - self.names(selection, new)
        if not lacking:
            return self
        offers = {option: self.names(_adding(selection, *option), new) for option in sorted(options)}
        for option in sorted(offers, key=lambda option: len(offers[option])):
            if lacking & offers[option] and self.names(wider := _adding(selection, *option), new):
                selection, lacking = wider, lacking - offers[option]
        return replace(self, request=replace(self.request, selection=selection))

    def names(self, selection: Selection, new: Setting) -> set[str]:
        """The packages that the new files name with this selection. None if its parts conflict."""
        with suppress(BadInput, Untestable):
            state = read_side(self.request.sides.after, self.target, selection)
            texts = (*state.requirements, *new.needed(self.target, selection))
            names = (
                *(pin.name for pin in state.pins),
                *(spec.name for spec in (state.conda.specs if state.conda else ())),
            )
            return {*normalised((*names, *(name for name, _ in inventory.entries_of(texts))))}
        return set()

    def _project_unless_in(self, state: State, side: Side) -> list[Local]:
        """Code under src/ cannot be imported unless it is installed, whatever the dependency files say."""
        if side.listing and (side.listing.interpreter or side.listing.image):
            return []  # It has the project as it has any package.
        folder = self.request.sides.after.directory
        builds = (folder / "src").is_dir() and any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))
        is_in = self.request.sides.member or any(local.path == "." for local in state.locals)
        return [Local(".", is_source=True, optional=True)] if builds and not is_in else []


@dataclass(frozen=True)
class Locks:
    scenario: Scenario
    """With a command that needs no installer, and the project's own source on its import path."""
    locker: Locker
    before: Lock | str
    """A string says why there is no lock."""
    after: Lock | str
    new: Setting | None = None
    changed: frozenset[str] = frozenset()
    """The packages of which the two sides' files say different things."""

    @property
    def unbuilt(self) -> str:
        """Why the project itself is in neither lock. Its source may do without, but a failure then clears nobody."""
        return dict(self.new.unbuilt if self.new else ()).get(".", "")

    @property
    def added_tools(self) -> list[str]:
        """The test runners that the command calls, and that neither the files nor the user asked for."""
        known = self.locker.names(self.locker.request.selection, self.new) if self.new else set()
        known |= set(map(requirement_name, self.scenario.packages))
        if listing := self.locker.request.sides.after.listing:
            known |= {pin.name for pin in listing.pins}
            known |= {spec.name for spec in listing.conda.specs} if listing.conda else set()
        needed = (
            {name for pin in self.after.pins if pin.name in known for name in pin.needs}
            if isinstance(self.after, Lock)
            else set()
        )
        command = self.scenario.command or ()
        tools = tools_for(command, self.locker.request.directory) if runners_in(command) - known - needed else []
        return sorted(set(map(requirement_name, tools)) - known)

    def can_bring(self, names: Collection[str]) -> bool:
        """Whether a group or an extra that is not installed has one of these packages."""
        return bool(names and self.new and self.locker.bringing(names, self.new) != self.locker)

    def names(self, package: str) -> bool:
        """Whether the new state's files do, as a package of pip's."""
        if not self._is_pips(package):
            return False
        built = normalised(name for name, _ in _entries(self.new)) if self.new else frozenset()
        return package in built | inventory.packages_in(self.locker.request.sides.after.documents)

    def place_to_limit(self, package: str) -> str | None:
        """The file that has to hold a package back, if the project does not require it itself."""
        request = self.locker.request
        documents = request.sides.after.documents
        if not documents or not self._is_pips(package):
            return None
        kind = format_of(documents[0])
        if kind in ("uv", "poetry", "pdm"):
            members = uv.parse(documents[0]).members if kind == "uv" else ()
            paths = {"pyproject.toml", *(f"{member.folder}/pyproject.toml" for member in members if member.folder)}
            declared = inventory.packages_in(filter(None, map(documents[0].beside, paths)))
            return None if package in declared else f"{kind}.lock"
        if self.names(package):
            return None
        best = min(
            documents, key=lambda each: _FOR_LIMITS.index(format_of(each)) if format_of(each) in _FOR_LIMITS else 9
        )
        return usual_name(best) or os.path.relpath(best.path, request.directory)

    def _is_pips(self, package: str) -> bool:
        is_condas = isinstance(self.after, Lock) and self.after.target.get(package) and not self.after.get(package)
        return package != PYTHON and not is_condas


def locks_of(scenario: Scenario, request: BumpRequest, trials: Trials, wanted: Collection[str] = ()) -> Locks:
    """`wanted` are packages that the tests were seen to lack. A group or an extra that has one is installed too."""
    scenario, request = without_installer(scenario, request)
    sides, (old_python, python) = request.sides, pythons_of(scenario, request, trials)
    locker = Locker(scenario, request, ANY_TARGET, device_of(scenario, trials))
    try:
        locker = replace(locker, target=target_of(sides.after, python, scenario, request, trials))
        new = locker.setting(request.sides.after)
        _check_selection(request.selection, new)
        runners = runners_in(scenario.command or ()) - set(map(requirement_name, scenario.packages))
        if (wider := locker.bringing({*wanted, *runners}, new)) != locker:
            locker, new = wider, wider.setting(request.sides.after)
            more = (*wider.request.selection.more_groups, *wider.request.selection.more_extras)
            progress.note(f"The tests need more than the default groups and extras. Installing {', '.join(more)} too.")
    except Untestable as obstacle:
        return Locks(scenario, locker, obstacle.cause, obstacle.cause)
    target = _tried(lambda: target_of(sides.before, old_python, scenario, locker.request, trials))
    old_locker = locker if isinstance(target, str) else replace(locker, target=target)
    old = target if isinstance(target, str) else _tried(lambda: old_locker.setting(sides.before))
    before, after = trials.together(
        [
            lambda: old if isinstance(old, str) else _tried(lambda: old_locker.lock(old, new)),
            lambda: _tried(lambda: locker.lock(new, new)),
        ]
    )
    changed = inventory.changed_packages(request.sides.before, request.sides.after)
    changed |= frozenset() if isinstance(old, str) else inventory.differing(_entries(old), _entries(new))
    named = {python_named(side) for side in (sides.before, sides.after)}
    changed |= {PYTHON} if len(named - {None}) > 1 else set()
    return Locks(_importing(scenario, _folders(request, new, before)), locker, before, after, new, changed)


def _named(requirements: Sequence[str]) -> list[str]:
    """Without the bare URLs."""
    return [text for text in requirements if not re.match(r"[\w+.-]+://", text)]


def _tried(make: Callable[[], T]) -> T | str:
    try:
        return make()
    except Untestable as obstacle:
        return obstacle.cause


def without_installer(scenario: Scenario, request: BumpRequest) -> tuple[Scenario, BumpRequest]:
    selection = request.selection
    selection = replace(selection, members=(request.sides.member,)) if request.sides.member else selection
    if not scenario.command:
        return scenario, replace(request, selection=selection)
    meant = understood(scenario.command, scenario.folder, selection)
    changes = {"command": meant.command, "python": scenario.python or meant.python, "env": meant.env | scenario.env}
    changes["name"] = Path(meant.command[0]).name if scenario.name == Path(scenario.command[0]).name else scenario.name
    limited = [text for text in meant.requirements if re.search("[<>=@]", text)]
    scenario = with_requirements(scenario.model_copy(update=changes), meant.requirements)
    return scenario, replace(request, selection=meant.selection, forced=(*limited, *request.forced))


def _adding(selection: Selection, key: str, name: str) -> Selection:
    return replace(selection, **{key: (*getattr(selection, key), name)})


def _check_selection(selection: Selection, new: Setting) -> None:
    groups, extras = new.state.groups, new.extras
    for flag, named, known in (
        ("--group", selection.groups, groups),
        ("--extra", selection.extras, extras),
        ("--group", selection.more_groups, groups | extras),
        ("--extra", selection.more_extras, groups | extras),
    ):
        for name in sorted(normalised(named) - known - {"all", "main", "default", EVERY}):
            advice = nearest_choice(name, sorted(known)) or "They define none."
            raise BadInput(f"{flag} {name} is not in the dependency files.", advice)


def _entries(setting: Setting) -> Iterator[inventory.Entry]:
    described = (each.metadata for each in setting.installed if each.metadata)
    return inventory.entries_of(text for metadata in described for text in metadata.field("Requires-Dist"))


def _folders(request: BumpRequest, new: Setting, before: Lock | str) -> list[Path]:
    """Of the source that both states share. What only one of them has must come from its lock."""
    shared = (each for each in new.installed if isinstance(before, str) or before.get(each.pin.name) == each.pin)
    unbuilt = (request.directory / path / inside for path, _ in new.unbuilt for inside in ("src", "."))
    return [*(each.importable for each in shared if each.importable), *filter(Path.is_dir, unbuilt)]


def _importing(scenario: Scenario, folders: Sequence[Path]) -> Scenario:
    """As with an editable install, a trial imports the project from its own copy."""
    root = Path(scenario.project or scenario.folder).resolve()
    inside = [os.path.relpath(folder, scenario.folder.resolve()) for folder in folders if folder.is_relative_to(root)]
    if not inside or scenario.model:
        return scenario
    path = ":".join(filter(None, (scenario.env.get("PYTHONPATH"), *inside)))
    return scenario.model_copy(update={"env": scenario.env | {"PYTHONPATH": path}})
