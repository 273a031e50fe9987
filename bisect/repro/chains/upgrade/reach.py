"""How far an upgrade may go: what the project requires and caps, and the newest lock within that."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.chains.bump.states.locks import Locker, Locks
from repro.envs import index, torch_builds, torch_index
from repro.envs.agreement import from_conda
from repro.envs.gpus import Device
from repro.envs.lock import Lock, Pin
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import project_in
from repro.envs.lockfiles.formats import LOCKS, Side, format_of, read_side
from repro.envs.lockfiles.readers import uv
from repro.envs.lockfiles.selection import EVERY, Selection
from repro.envs.resolver import Resolution, exact_version, preferences, resolve
from repro.errors import BadInput, Untestable, nearest_choice

_MOST_REFUSED = 4


@dataclass(frozen=True)
class Reach:
    present: Lock
    roots: tuple[str, ...]
    """What is installed for its own sake, without versions. Whatever only these require may come and go."""
    direct: frozenset[str]
    """The packages that the project itself names."""
    caps: Mapping[str, SpecifierSet]
    binding: Mapping[str, Collection[SpecifierSet]]
    """All that the installed parts of the project ask of each package, pins and lifted caps included."""
    moving: frozenset[str]
    """The others move only where these force them to."""
    fixed: frozenset[str]
    """Folders, URLs, overrides and conda's packages, which never move."""
    device: Device
    is_named: bool
    refused: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The releases of each package that proved not to install."""

    def without_what_failed(self, lock: Lock, why: str) -> "Reach | None":
        """None unless the reason names a new release of the lock, and fewer than a handful of its releases failed."""
        for pin in (move.after for move in self.present.moves_to(lock) if move.after):
            earlier = self.refused.get(pin.name, ())
            spelled = "[-_.]+".join(map(re.escape, pin.name.split("-")))
            is_named = re.search(rf"(?<![\w-]){spelled}(?:==|[ -]v?){re.escape(pin.release)}(?!\.?\d)", why, re.I)
            if is_named and len(earlier) < _MOST_REFUSED:
                return replace(self, refused={**self.refused, pin.name: (*earlier, pin.release)})
        return None

    def newest(self, limits: Mapping[str, str]) -> Lock:
        """With each package of `limits` at most at that release. Nothing goes back, unless it must.

        Raises Untestable.
        """
        free = self.present.without(*self.fixed)
        capped = (*(f"{name}{cap}" for name, cap in self.caps.items()), *(f"{n}<={v}" for n, v in limits.items()))
        capped += tuple(f"{name}!={version}" for name, versions in self.refused.items() for version in versions)
        kept = preferences(free.without(*self.moving))
        floors = tuple(f"{pin.name}>={_public(pin)}" for pin in free.pins if pin.name not in limits)
        asked = Resolution(self.present.target, self.roots, None, (), (*capped, *floors), tuple(sorted(self.fixed)))
        try:
            lock = self._resolved(asked, kept)
        except Untestable:
            lock = self._resolved(asked := replace(asked, constraints=capped), kept)
        for text in self._without_wheels(lock, limits):
            with suppress(Untestable):
                lock = self._resolved(more := replace(asked, constraints=(*asked.constraints, text)), kept)
                asked = more
        same = (pin for pin in free.pins if (new := lock.get(pin.name)) and _public(new) == _public(pin))
        lock = replace(lock, base=self.present.base).with_pins(*same, *filter(None, map(self.present.get, self.fixed)))
        return torch_builds.fitted(lock, self.device, self.roots, like=self.present)

    def _without_wheels(self, lock: Lock, limits: Mapping[str, str]) -> Iterator[str]:
        """The resolver stops at the last wheel. A later release that has none for anybody is meant to be built."""
        for pin in (each for each in lock.pins if each.name in self.moving & self.direct):
            allowed = self.caps.get(pin.name, SpecifierSet()) & (f"<={limits[pin.name]}" if pin.name in limits else "")
            later = [
                each
                for each in index.regular(index.releases(pin.name))
                if each.version > Version(pin.version) and each.version in allowed and not each.obstacle(lock.target)
                if str(each.version) not in self.refused.get(pin.name, ())
            ]
            if later and not later[-1].has_any_wheel:
                yield f"{pin.name}>={later[-1].version}"

    def _resolved(self, asked: Resolution, kept: tuple[str, ...]) -> Lock:
        """The resolver would sooner keep a preferred package than move it for a named one, so those are set first."""
        if self.is_named:
            tops = tuple(f"{pin.name}>={_public(pin)}" for pin in resolve(asked).pins if pin.name in self.moving)
            asked = replace(asked, constraints=(*asked.constraints, *tops))
        return resolve(replace(asked, preferred=kept))


def reach_of(locks: Locks, present: Lock, named: Collection[str], latest: bool) -> Reach:
    """Raises BadInput for a name that the project does not install."""
    assert locks.new is not None
    locker, state = locks.locker, locks.new.state
    forced = _parsed(locker.request.forced)
    fixed = {pin.name for pin in present.pins if pin.url or pin.tree} | _names(_parsed(state.overrides))
    fixed |= from_conda(present.target).keys() - {pin.name for pin in present.pins}
    _check_names(named, present, fixed)
    listed = _parsed((*state.requirements, *locks.new.needed(locker.target, locker.request.selection)))
    declared, caps = _declared(locker)
    # Where no other file says which release is installed, an exact pin says that, and is no cap.
    caps += [each for each in (*listed, *_parsed(state.constraints)) if not exact_version(each)]
    is_compiled = bool(declared) and all("# via" in each.text for each in locker.request.sides.after.documents)
    own = [each for each in (*declared, *(() if is_compiled else listed)) if present.get(_name(each))]
    texts = tuple(dict.fromkeys(_bare(each) for each in own if _name(each) not in fixed))
    others = present.without(*fixed, *_reached(texts, present, fixed)).pins
    roots = (*texts, *(pin.name for pin in others if not torch_index.is_gpu_library(pin.name)))
    # Test runners that only repro brought are no part of the project.
    brought = {pin.name for pin in others} - {pin.name for pin in state.pins}
    moving = frozenset(named or {pin.name for pin in present.pins} - fixed - brought)
    holding = [*(_without_caps(each) if latest and _name(each) in moving else each for each in caps), *forced]
    first = sorted(roots, key=lambda text: _name(Requirement(text)) not in named)
    binding: dict[str, list[SpecifierSet]] = {}
    for each in (*listed, *caps, *_parsed(state.constraints)):
        binding.setdefault(_name(each), []).append(each.specifier)
    return Reach(
        present, tuple(first), frozenset(_names(own)), _merged(holding, present), binding, moving, frozenset(fixed),
        locker.device, bool(named),
    )  # fmt: skip


def _check_names(named: Collection[str], present: Lock, fixed: Collection[str]) -> None:
    for name in named:
        if name in fixed:
            raise BadInput(
                f"{name} comes from conda, a folder, a URL or an override, so it has no releases to go through."
            )
        if not present.get(name):
            guess = nearest_choice(name, [pin.name for pin in present.pins])
            raise BadInput(
                f"The project does not install {name}.", f"{guess} --group and --extra install more.".strip()
            )


def _declared(locker: Locker) -> tuple[list[Requirement], list[Requirement]]:
    """What the files behind a lock or a compiled list require, and what they cap."""
    side, selection = locker.request.sides.after, locker.request.selection
    required, caps = list[Requirement](), list[Requirement]()
    for source in _sources(side):
        with suppress(BadInput, Untestable):
            setting = locker.setting(source)
            found = _parsed((*setting.state.requirements, *setting.needed(locker.target, selection)))
            required += found
            caps += [*found, *_parsed(setting.state.constraints)]
            if format_of(side.documents[0]) in LOCKS:  # A lock serves every group, so all their caps bind it.
                every = Selection(more_groups=(EVERY,), more_extras=(EVERY,))
                caps += _parsed(read_side(source, locker.target, every).requirements)
    if format_of(side.documents[0]) == "pipenv" and (pipfile := side.documents[0].beside("Pipfile")):
        entries = (each for key in ("packages", "dev-packages") for each in pipfile.toml.get(key, {}).items())
        spelt = ((name, entry.get("version", "") if isinstance(entry, dict) else entry) for name, entry in entries)
        found = _parsed(f"{name}{'' if version == '*' else version}" for name, version in spelt)
        required, caps = required + found, caps + found
    return required, caps


def _sources(side: Side) -> Iterator[Side]:
    members = uv.parse(side.documents[0]).members if format_of(side.documents[0]) == "uv" else ()
    for folder in dict.fromkeys((side.directory, *(side.directory / each.folder for each in members if each.folder))):
        if (project := project_in(Disk(), folder)) and not set(project.documents) & set(side.documents):
            yield project
    for document in side.documents:
        if document.path.suffix == ".txt" and (source := Disk().open(document.path.with_suffix(".in"))):
            yield Side((source,), side.directory)


def _reached(asked: tuple[str, ...], present: Lock, fixed: Collection[str]) -> set[str]:
    """These requirements and all that they bring in the present state."""
    with suppress(Untestable):
        pins = resolve(Resolution(present.target, asked, None, (), preferences(present), tuple(sorted(fixed)))).pins
        return {pin.name for pin in pins}
    return _names(_parsed(asked))


def _merged(requirements: Iterable[Requirement], present: Lock) -> dict[str, SpecifierSet]:
    """A cap that the present state breaks was overridden, and binds nobody."""
    caps: dict[str, SpecifierSet] = {}
    for each in requirements:
        pin = present.get(_name(each))
        if each.specifier and not (pin and not each.specifier.contains(pin.version or "0", prereleases=True)):
            caps[_name(each)] = caps.get(_name(each), SpecifierSet()) & each.specifier
    return dict(sorted(caps.items()))


def _without_caps(requirement: Requirement) -> Requirement:
    """A release that the project excludes by name stays excluded."""
    return Requirement(requirement.name + ",".join(sorted(str(s) for s in requirement.specifier if s.operator == "!=")))


def _parsed(texts: Iterable[str]) -> list[Requirement]:
    found = []
    for text in texts:
        with suppress(InvalidRequirement):
            found.append(Requirement(text))
    return found


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _names(requirements: Iterable[Requirement]) -> set[str]:
    return set(map(_name, requirements))


def _bare(requirement: Requirement) -> str:
    return _name(requirement) + (f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "")


def _public(pin: Pin) -> str:
    return pin.version.partition("+")[0]
