"""Moves one culprit through its releases or commits while the rest of the project's lock stays."""

from contextlib import suppress
from dataclasses import dataclass, replace

from repro.envs import index, torch_builds
from repro.envs.agreement import disagreements, from_conda
from repro.envs.anchor import Anchor, Attempt, Candidate
from repro.envs.lock import Lock, Pin
from repro.envs.resolver import Resolution, preferences, resolve
from repro.errors import Untestable


@dataclass(frozen=True)
class LockedAnchor(Anchor):
    """`base` is the lock that fails. A point takes its companions from there, or else from `passing`."""

    passing: Lock | None = None
    held: frozenset[str] = frozenset()
    """Packages that must not move: the culprits that this one fails together with."""

    def lock(self, candidate: Candidate | None = None, attempt: Attempt = "kept") -> Lock:
        assert self.base and self.passing
        ends = (self.base, self.passing) if attempt == "kept" else (self.passing, self.base)
        if candidate is None:
            return self.base
        if (candidate, attempt) not in self._locks:
            self._locks[candidate, attempt] = self._placed(candidate, ends)
        return self._locks[candidate, attempt]

    def swapped(self, candidate: Candidate, other: Lock) -> Lock:
        return self._placed(candidate, (other,))

    def _placed(self, candidate: Candidate, locks: tuple[Lock, ...]) -> Lock:
        pin = self._pin(candidate)
        if pin.name == "torch" and not pin.tree:
            # Its CUDA libraries would have to be installed to be seen to disagree.
            own = [lock for lock in locks if lock.get("torch") == pin]
            return own[0] if own else self._forced(candidate, locks[0], {"torchvision", "torchaudio"})
        unmet = []
        for lock in locks:
            unmet.append(self._unmet(lock, pin))
            if not unmet[-1]:
                return lock.with_pins(pin)
        return self._forced(candidate, locks[0], {name for pair in unmet[0] for name in pair})

    def _pin(self, candidate: Candidate) -> Pin:
        assert self.subject and self.base and self.passing
        if candidate.pin:
            return candidate.pin
        for own in (self.base.get(self.subject), self.passing.get(self.subject)):
            if own and index.parse_version(own.version.partition("+")[0]) == index.parse_version(candidate.version):
                return own
        return self._as_listed(candidate.release) if candidate.release else Pin(self.subject, candidate.version)

    def _unmet(self, lock: Lock, pin: Pin) -> set[tuple[str, str]]:
        """The project's own requirements do not count, since they are the new state's and the bump's to change."""
        own = {each.name for each in lock.pins if each.tree and each.name != pin.name}
        return {pair for pair in disagreements(lock.with_pins(pin)) - disagreements(lock) if pair[0] not in own}

    def _forced(self, candidate: Candidate, keep: Lock, freed: set[str]) -> Lock:
        """Frees the packages that disagree, as of the point's date; failing that, any that the resolver must move."""
        assert self.subject
        rest = (torch_builds.without_gpu_libraries(keep) if self.subject == "torch" else keep).without(self.subject)
        fixed = [pin for pin in rest.pins if pin.tree or pin.url or (pin.index and self.subject != "torch")]
        fixed += [candidate.pin] if candidate.pin else []
        plain = [pin for pin in rest.pins if pin not in fixed]
        own = list(map(str, self._requirements_of(candidate.pin))) if candidate.pin else []
        own += [] if candidate.pin else [f"{self.subject}=={candidate.version}"]
        of_conda = sorted(from_conda(keep.target).keys() - {self.subject, *freed, *(pin.name for pin in plain)})

        def resolved(exact: frozenset[str], is_dated: bool) -> Lock:
            texts = (f"{pin.name}=={pin.version.partition('+')[0]}" if pin.name in exact else pin.name for pin in plain)
            as_of = index.cutoff_after(candidate.date) if is_dated and candidate.date else None
            provided = (*(pin.name for pin in fixed), *of_conda)
            asked = Resolution(keep.target, (*own, *texts), as_of, preferences(rest), (), provided)
            return self._finished(
                replace(resolve(asked), base=keep.base).with_pins(*fixed), tuple(p.name for p in plain)
            )

        with suppress(Untestable):
            return resolved(frozenset(pin.name for pin in plain) - freed | self.held, is_dated=True)
        return resolved(self.held, is_dated=False)
