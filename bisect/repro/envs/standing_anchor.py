"""Moves one package through a lock that already stands, such as a project's."""

from dataclasses import dataclass, replace

from repro.envs import torch_index
from repro.envs.anchor import Anchor, Attempt, Candidate
from repro.envs.gpus import Device
from repro.envs.lock import Lock
from repro.envs.locked_anchor import LockedAnchor


@dataclass(frozen=True)
class StandingAnchor(LockedAnchor):
    """`held` are the packages that the user has pinned. Any other moves only where the subject forces it."""

    @classmethod
    def on(
        cls, lock: Lock, subject: str, bad: Candidate | None, device: Device, held: frozenset[str]
    ) -> "StandingAnchor":
        own = lock.get(subject)
        # A checkout's version number does not make it that release.
        base = lock.without(subject) if own and (own.tree or own.url) else lock
        return cls(lock.target, (), subject, bad, device=device, base=base, passing=base, held=held - {subject})

    def lock(self, candidate: Candidate | None = None, attempt: Attempt = "kept") -> Lock:
        point = candidate or self.bad
        if attempt == "kept" or point is None or point.date is None:
            return super().lock(point)
        if (point, attempt) not in self._locks:
            self._locks[point, attempt] = self._of_its_date(point, attempt)
        return self._locks[point, attempt]

    def _of_its_date(self, point: Candidate, attempt: Attempt) -> Lock:
        """The subject's own requirements go back to its date, and whatever cannot live with them follows."""
        assert self.base and self.subject
        pinned = tuple(str(pin) for pin in self.base.pins if pin.name in self.held and not (pin.tree or pin.url))
        alone = Anchor(self.target, (), self.subject, device=self.device, constraints=pinned)
        own = alone.lock(point, attempt).without(self.subject)
        # Another torch is gigabytes, and is not what was asked about.
        kept = {"torch", *(pin.name for pin in self.base.pins if pin.tree or pin.url or pin.index)}
        moved = [pin for pin in own.pins if pin.name not in kept and not torch_index.is_gpu_library(pin.name)]
        held = self.held | {pin.name for pin in moved}
        return replace(self, held=held)._forced(point, self.base.with_pins(*moved), set())
