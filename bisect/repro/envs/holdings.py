"""The packages that a user's image holds. A lock for that image has only what is laid over them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from repro.envs import cache
from repro.envs.lock import Target
from repro.envs.metadata import applies


@dataclass(frozen=True)
class Held:
    name: str
    """The normalised name."""
    version: str
    requires: tuple[str, ...] = ()
    """As its metadata spells them."""
    modules: tuple[str, ...] = ()
    installer: str = ""
    url: str | None = None
    """Where it came from, if not from an index. It has no login."""
    editable: bool = False

    def added_by(self, extras: frozenset[str], target: Target) -> list[Requirement]:
        """The requirements that only these extras bring, without their markers."""
        added = []
        for text in self.requires if extras else ():
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if applies(requirement, target, extras) and not applies(requirement, target):
                requirement.marker = None
                added.append(requirement)
        return added


def keep(target: Target, packages: Iterable[Held]) -> None:
    """Notes what the target's image holds. The target names the image by its content, so the note cannot go stale."""
    if not held_by(target) and (rows := [asdict(each) for each in packages]):
        cache.write_note(_note(target), rows)


def held_by(target: Target) -> Mapping[str, Held]:
    """Empty for this machine, and for our own base images."""
    rows = cache.read_note(_note(target)) if target.image else None
    held = (Held(**row | {"requires": tuple(row["requires"]), "modules": tuple(row["modules"])}) for row in rows or ())
    return {each.name: each for each in held}


def _note(target: Target) -> Path:
    return cache.area("images") / f"{cache.digest('held', target.image, target.python)}.json"
