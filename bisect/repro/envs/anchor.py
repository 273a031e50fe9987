"""Moves one thing: the bad end is resolved once, and every other point keeps its versions where it can."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.envs import index, local_packages, overlay, torch_builds, torch_index
from repro.envs.gpus import CPU, Device
from repro.envs.holdings import Held, held_by
from repro.envs.layers import layer_of
from repro.envs.lock import Lock, Pin, Target
from repro.envs.metadata import Distribution, applies
from repro.envs.releases import Release
from repro.envs.resolver import Resolution, pinned_release, preferences
from repro.envs.tools import resolve_with_working_tools
from repro.errors import Untestable

# kept: the anchor's versions. own date: resolved afresh as of the point's date. with setuptools: the same, for old
# code that counts on the setuptools that every environment of its time had.
Attempt = Literal["kept", "own date", "with setuptools"]
# Each is built for one torch release, so a pin on it cannot stand while torch moves.
_FOLLOW_TORCH = ("torchvision", "torchaudio", "torchtext", "xformers")
_FIRST_TORCH_FOR_NUMPY_2 = Version("2.3")
_LARGEST_READ_FOR_METADATA = 60 << 20


@dataclass(frozen=True)
class Candidate:
    """One state of the subject: a release for the resolver to fetch, or a pin that is ready, such as a commit's."""

    version: str
    date: datetime | None
    release: Release | None = field(default=None, compare=False)
    pin: Pin | None = None

    @classmethod
    def of(cls, release: Release) -> "Candidate":
        return cls(str(release.version), release.date, release)


@dataclass(frozen=True)
class Anchor:
    target: Target
    requirements: tuple[str, ...]
    """The scenario's. A requirement on the subject counts only for its extras."""
    subject: str | None = None
    bad: Candidate | None = None
    as_of: datetime | None = None
    """None means today."""
    device: Device = CPU
    base: Lock | None = None
    """The versions to keep, where they are given and not resolved from the bad end."""
    is_undated: bool = False
    """Whether it stands at today only because the index gives no dates."""
    constraints: tuple[str, ...] = ()
    """Limits on packages that are installed only if something requires them."""
    _locks: dict[object, Lock] = field(default_factory=dict, init=False, compare=False, repr=False)
    _guard: threading.Lock = field(default_factory=threading.Lock, init=False, compare=False, repr=False)

    @classmethod
    def dated(
        cls,
        target: Target,
        requirements: tuple[str, ...],
        subject: str | None,
        bad: Candidate | None,
        device: Device,
        *named: Candidate,
    ) -> "Anchor":
        """As of the newest date among the versions that the user named: the ends, and the exact pins."""
        anchor = cls(target, requirements, subject, bad, None, device)
        ends = [*named, *([bad] if bad else [])]
        pinned = [Candidate.of(release) for text in anchor.companions if (release := pinned_release(text))]
        # A pin is exempt from the date, so one that has none need not cost the ends theirs.
        dates = [each.date for each in (*ends, *(pin for pin in pinned if pin.date or not ends))]
        known = [date for date in dates if date]
        if known and len(known) == len(dates):
            return replace(anchor, as_of=index.cutoff_after(max(known)))
        return replace(anchor, is_undated=any(each.release and not each.date for each in (*ends, *pinned)))

    @classmethod
    def around(cls, lock: Lock, subject: str | None, requirements: tuple[str, ...], device: Device = CPU) -> "Anchor":
        """For moving `subject` while the rest of a lock stays. `requirements` must hold at every point."""
        needed = {name for pin in lock.pins for name in pin.needs}
        named = {canonicalize_name(Requirement(text).name) for text in requirements}
        roots = [pin for pin in lock.pins if pin.name not in needed | named and not pin.tree]
        texts = (*requirements, *(str(pin) if pin.url else pin.name for pin in roots))
        return cls(lock.target, texts, subject, None, None, device, lock)

    @property
    def companions(self) -> tuple[str, ...]:
        """The requirements that apply, other than the subject."""
        kept = []
        for requirement in map(Requirement, self.requirements):
            name = canonicalize_name(requirement.name)
            if name != self.subject and applies(requirement, self.target):
                kept.append(name if self.subject == "torch" and name in _FOLLOW_TORCH else str(requirement))
        return tuple(kept)

    def as_of_today(self) -> "Anchor | None":
        """None if it is that already."""
        return replace(self, as_of=None) if self.as_of and not self.base else None

    def lock(self, candidate: Candidate | None = None, attempt: Attempt = "kept") -> Lock:
        """The lock of a point, or with no candidate of the bad end. Raises Untestable."""
        if (candidate, attempt) not in self._locks:
            self._locks[candidate, attempt] = self._finished(self._resolved(candidate, attempt))
        return self._locks[candidate, attempt]

    def widened(self, candidate: Candidate | None) -> Lock:
        """The base with the candidate, and with whatever of the requirements it lacks."""
        return self._finished(self._resolve(candidate, None, self.base))

    def like(self, other: Lock) -> Lock:
        """The requirements with as many of another lock's versions as the target allows."""
        return (
            self._finished(self._resolve(self.bad, self.as_of, other)) if self.companions or self.base else self.lock()
        )

    def swapped(self, candidate: Candidate, other: Lock) -> Lock:
        """The candidate with as many of another lock's packages as its own requirements allow."""
        assert self.subject is not None
        rest = (pin for pin in other.without(self.subject).pins if not overlay.is_held(pin, self._held))
        extra = tuple(pin.name for pin in rest if not (pin.tree or pin.url or torch_index.is_gpu_library(pin.name)))
        return self._finished(self._resolve(candidate, None, other, extra))

    def _resolved(self, candidate: Candidate | None, attempt: Attempt) -> Lock:
        if attempt != "kept" and (point := candidate or self.bad) and point.date:
            extra = ("setuptools",) if attempt == "with setuptools" else ()
            return self._resolve(point, index.cutoff_after(point.date), None, extra, is_afresh=True)
        try:
            anchored = self._anchored()
        except Untestable:
            if candidate is None or candidate == self.bad:
                raise
            return self._resolve(candidate, candidate.date and index.cutoff_after(candidate.date), None)
        if candidate is None or candidate == self.bad:
            return anchored
        own = candidate.date and index.cutoff_after(candidate.date)
        as_of = max(self.as_of, own) if self.as_of and own else self.as_of
        return self._without_resolving(candidate, anchored) or self._resolve(candidate, as_of, anchored)

    def _anchored(self) -> Lock:
        with self._guard:
            if "anchor" not in self._locks:
                alone = self.bad and not self.base and not self.companions
                empty = Lock(self.target, ())
                quick = self._without_resolving(self.bad, empty) if self.bad and alone else None
                self._locks["anchor"] = self.base or quick or self._resolve(self.bad, self.as_of, None)
            return self._locks["anchor"]

    def _resolve(
        self,
        candidate: Candidate | None,
        as_of: datetime | None,
        keep: Lock | None,
        extra: tuple[str, ...] = (),
        is_afresh: bool = False,
    ) -> Lock:
        """On a user's image, what that holds stays, unless it is among the `extra` or all is resolved afresh."""
        ready = [pin for pin in (self.base.pins if self.base else ()) if pin.tree and pin.name != self.subject]
        ready += [candidate.pin] if candidate and candidate.pin else []
        needs = {pin.name: self._requirements_of(pin) for pin in ready}
        local = local_packages.split(self.companions, self.target)
        requirements = [*local.requirements, *extra, *(str(each) for needed in needs.values() for each in needed)]
        requirements = [self._overridden(text) if candidate else text for text in requirements]
        if candidate and not candidate.pin:
            extras = f"[{','.join(sorted(self._extras))}]" if self._extras else ""
            requirements.append(f"{self.subject}{extras}=={candidate.version}")
        preferred = preferences(keep.without(self.subject or "")) if keep else ()
        listed = self._as_listed(candidate.release) if candidate and candidate.release else None
        limits = tuple(self._overridden(text) if candidate else text for text in self.constraints)
        provided = (*needs, *(pin.name for pin in local.pins))
        asked = Resolution(self.target, tuple(requirements), as_of, preferred, limits, provided, listed)
        if self._held and not is_afresh:
            laid = (*extra, *([self.subject] if candidate and self.subject else []))
            lock = overlay.laid_over(self._held, asked, laid, lambda rest: self._finished(self._solved(rest)))
        else:
            lock = self._solved(asked)
        return lock.with_pins(*local.pins, *(_needing(pin, needs[pin.name]) for pin in ready))

    def _solved(self, asked: Resolution) -> Lock:
        lock = resolve_with_working_tools(asked, self.subject)
        if (asked.as_of or self.is_undated) and _numpy_is_too_new(lock):
            with suppress(Untestable):  # The user's own requirement on numpy stands.
                limited = replace(asked, constraints=(*asked.constraints, "numpy<2"))
                lock = resolve_with_working_tools(limited, self.subject)
        return lock

    def _overridden(self, text: str) -> str:
        """The axis overrides what the user's own packages and constraints say of the subject, but for its extras."""
        requirement = Requirement(text)
        if canonicalize_name(requirement.name) != self.subject:
            return text
        requirement.specifier, requirement.url = SpecifierSet(), None
        return str(requirement)

    @cached_property
    def _held(self) -> Mapping[str, Held]:
        return held_by(self.target) if self.base is None else {}

    def _without_resolving(self, candidate: Candidate, anchored: Lock) -> Lock | None:
        """Most points need nothing that the anchor lacks, and then uv would only give its pins back."""
        assert self.subject is not None
        is_plain = not self._extras and not any(self.subject in pin.needs for pin in anchored.pins)
        pin = candidate.pin or self._small_wheel(candidate)
        if not is_plain or pin is None or self.base or self._held or self.constraints:
            return None
        try:
            needed = self._requirements_of(pin)
        except Untestable:
            return None
        old = anchored.get(self.subject)
        for requirement in needed:
            held = anchored.get(canonicalize_name(requirement.name))
            if (
                not held
                or requirement.extras
                or requirement.url
                or not requirement.specifier.contains(held.version, True)
            ):
                return None
        if old and any(requirement.extras for requirement in self._requirements_of(old)):
            return None
        roots = [self.subject, *(canonicalize_name(Requirement(text).name) for text in self.companions)]
        return anchored.with_pins(_needing(pin, needed)).needed_by(roots)

    def _small_wheel(self, candidate: Candidate) -> Pin | None:
        assert self.subject is not None
        wheels = candidate.release.wheels(self.target) if candidate.release else []
        if not candidate.release or not wheels or self.subject == "torch":
            return None
        if any((wheel.size or 0) > _LARGEST_READ_FOR_METADATA for wheel in wheels):
            return None
        return self._as_listed(candidate.release)

    def _as_listed(self, release: Release) -> Pin:
        assert self.subject is not None
        files = release.files
        hashes = sorted({f"sha256:{file.sha256}" for file in files}) if all(file.sha256 for file in files) else []
        return Pin(self.subject, str(release.version), tuple(hashes))

    def _requirements_of(self, pin: Pin) -> list[Requirement]:
        found = Distribution.find(layer_of(pin, self.target), pin.name)
        try:
            return (
                found.requirements(self.target, self._extras if pin.name == self.subject else frozenset())
                if found
                else []
            )
        except InvalidRequirement as error:
            raise Untestable(f"its requirements cannot be read: {str(error).partition(chr(10))[0]}") from None

    @property
    def _extras(self) -> frozenset[str]:
        own = (each for each in map(Requirement, self.requirements) if canonicalize_name(each.name) == self.subject)
        return frozenset(extra for requirement in own for extra in requirement.extras)

    def _finished(self, lock: Lock, asked: tuple[str, ...] = ()) -> Lock:
        if overlay.is_held(lock.get("torch"), self._held):
            return lock
        own = [f"{self.subject}=={self.bad.version}"] if self.bad and self.bad.release else []
        return torch_builds.fitted(lock, self.device, (*self.companions, *own, *asked), like=self.base)


def _needing(pin: Pin, requirements: list[Requirement]) -> Pin:
    return replace(pin, needs=tuple(sorted({canonicalize_name(requirement.name) for requirement in requirements})))


def _numpy_is_too_new(lock: Lock) -> bool:
    """Those torch releases cannot use NumPy 2, and their metadata does not say so."""
    torch, numpy = lock.get("torch"), lock.get("numpy")
    if not torch or not numpy or torch.url or numpy.url:
        return False
    return Version(torch.version) < _FIRST_TORCH_FOR_NUMPY_2 and Version(numpy.version).major >= 2
