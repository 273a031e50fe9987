"""Completes what a state's files ask for into an exact lock, as the project's installer would."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.requirements import InvalidRequirement, Requirement

from repro.envs import index, torch_builds
from repro.envs.agreement import disagreements, from_conda
from repro.envs.builds import run_build
from repro.envs.lock import Lock, Pin, Target
from repro.envs.lockfiles.state import State
from repro.envs.resolver import Resolution, pinned_release, preferences, resolve
from repro.envs.tools import resolve_with_working_tools
from repro.envs.uv import UvFailed
from repro.errors import Untestable
from repro.scenario.model import requirement_name


def own_lock(state: State, target: Target, built: Sequence[Pin], needed: Sequence[str], forced: Sequence[str]) -> Lock:
    """What the project's installer would install today. `needed` is what the packages that were `built` require."""
    replaced = set(map(requirement_name, (*forced, *state.overrides)))
    pins = Lock.of(target, (pin for pin in state.pins if pin.name not in replaced))
    asked = [_named(text, target) for text in state.requirements]
    # A pin in the files is the state's last word on its package.
    asked += [text for text in needed if pins.get(requirement_name(text)) is None or "[" in text]
    asked = [_on_any_index(text) for text in asked if requirement_name(text) not in replaced]
    of_conda = {name: pin for name, pin in from_conda(target).items() if not pins.get(name)} if asked else {}
    asked = [text for text in asked if not _is_met(text, of_conda)]
    if not asked:
        return pins
    constraints = (*(_on_any_index(text) for text in state.constraints), *_limits(pins))
    provided = (*sorted(replaced), *(pin.name for pin in built))
    resolution = Resolution(target, tuple(dict.fromkeys(asked)), state.as_of, (), constraints, provided)
    resolved = _beside_conda(resolution, of_conda.keys() - set(map(requirement_name, asked)))
    lock = pins.with_pins(*(_as_written(pin, pins.get(pin.name)) for pin in resolved.pins))
    if (torch := lock.get("torch")) and torch.index == "cpu":
        return torch_builds.without_gpu_libraries(lock, asked)
    return lock


def _is_met(text: str, present: Mapping[str, Pin]) -> bool:
    requirement, pin = Requirement(text), present.get(requirement_name(text))
    return bool(pin and not requirement.url and requirement.specifier.contains(pin.version, prereleases=True))


def _beside_conda(resolution: Resolution, kept: set[str]) -> Lock:
    """As pip does, it leaves conda's packages in place unless a requirement needs another version."""
    lock = resolve_with_working_tools(replace(resolution, provided=(*resolution.provided, *sorted(kept))))
    unfit = kept & {other for _, other in disagreements(lock)} if kept else set()
    return _beside_conda(resolution, kept - unfit) if unfit else lock


def completed(lock: Lock, state: State, new: State, beside: Sequence[str], forced: Sequence[str]) -> Lock:
    """With what the scenario needs and the project lacks, as of the newest pin, and with what --with names."""
    asked = [*forced, *state.overrides]
    named = set(map(requirement_name, asked))
    limits = tuple(text for text in state.constraints if requirement_name(text) not in named)
    of_conda = from_conda(lock.target).keys() - named if asked or beside else set()
    has_own = {pin.name for pin in lock.pins} | named | of_conda
    limited = set(map(requirement_name, limits))
    for text in beside:
        if (name := requirement_name(text)) not in has_own:
            asked.append(name if name in limited else text)
    if not asked and not lock.pins:
        # Constraints with nothing to constrain can only be meant as the environment.
        asked = list(limits)
    if not asked:
        return lock
    as_of = (
        None
        if forced or state.overrides
        else _newest([*asked, *map(str, filter(is_release, new.pins)), *new.constraints])
    )
    provided = (*(pin.name for pin in lock.pins if pin.url or pin.index or pin.tree), *sorted(of_conda))
    free = Resolution(lock.target, tuple(asked), state.as_of or as_of, preferences(lock), limits, provided)
    try:
        kept = (*limits, *_limits(lock.without(*provided)))
        return resolve_with_working_tools(replace(free, constraints=kept)).with_pins(*lock.pins)
    except Untestable:
        if not forced:
            raise
        return lock.with_pins(*resolve(free).pins)


def is_release(pin: Pin) -> bool:
    return not pin.url and index.parse_version(pin.version) is not None


def _newest(texts: Sequence[str]) -> datetime | None:
    dates = [release.date for text in texts if (release := pinned_release(text)) and release.date]
    return index.cutoff_after(max(dates)) if dates else None


def _limits(lock: Lock) -> list[str]:
    return [_on_any_index(str(pin)) for pin in lock.pins if not pin.url]


def pytorch_part(name: str, version: str) -> str | None:
    """`cpu` for torch 2.1.0+cpu, unless a configured index has that build."""
    label = version.partition("+")[2]
    if not label.startswith(("cpu", "cu", "rocm")):
        return None
    builds = (str(release.version) for release in index.releases(name))
    return None if version in builds else label.partition(".cxx")[0]


def _on_any_index(text: str) -> str:
    """The resolver does not see PyTorch's index, but its builds require what the plain ones do."""
    name, _, version = text.partition("==")
    return text.partition("+")[0] if "@" not in text and pytorch_part(requirement_name(name), version) else text


def _as_written(resolved: Pin, written: Pin | None) -> Pin:
    if written is None:
        return resolved
    if written.url:
        return replace(resolved, url=written.url) if "${" in written.url else resolved
    part = pytorch_part(written.name, written.version)
    hashes = written.hashes or (() if part else resolved.hashes)
    return replace(written, hashes=hashes, index=written.index or part, needs=resolved.needs)


def _named(text: str, target: Target) -> str:
    """A URL without a name gets the one that building it tells."""
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        pass
    command = ["pip", "compile", "-", "--quiet", "--no-deps", "--no-header", "--no-annotate"]
    try:
        return f"{run_build(target, command, stdin=text).split()[0]} @ {text}"
    except UvFailed as failure:
        raise Untestable(f"{text} does not build: {failure.reason}") from None
