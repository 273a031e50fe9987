"""The images that `repro` made, as their labels describe them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

KIND = "repro.kind"
# system: Debian alone. base: a system and a Python. heavy: a base and torch. lock: all of a lock.
# builder: a base, a compiler and git.
Kind = Literal["system", "base", "builder", "heavy", "lock"]
REPOSITORIES: Mapping[Kind, str] = {
    "system": "repro-system",
    "base": "repro-base",
    "builder": "repro-builder",
    "heavy": "repro-torch",
    "lock": "repro-lock",
}


@dataclass(frozen=True)
class Image:
    id: str
    kind: Kind
    tags: tuple[str, ...]
    labels: Mapping[str, str]
    size: int
    """In bytes, with the images under it."""
    created: int

    @property
    def tag(self) -> str:
        return self.tags[0]

    def label(self, name: str) -> str:
        return self.labels.get(f"repro.{name}", "")


@dataclass(frozen=True)
class Catalog:
    images: tuple[Image, ...]
    """The newest first."""

    @classmethod
    def of(cls, listing: Iterable[Mapping[str, Any]]) -> "Catalog":
        """A user's image that is built on one of ours inherits its labels, so the name must agree too."""
        images = []
        for entry in listing:
            labels = entry.get("Labels") or {}
            kind: Any = labels.get(KIND)
            names = (
                tag.removeprefix("localhost/").removeprefix("docker.io/library/") for tag in entry["RepoTags"] or ()
            )
            if tags := tuple(tag for tag in names if tag.partition(":")[0] == REPOSITORIES.get(kind)):
                images.append(Image(entry["Id"], kind, tags, labels, entry["Size"], entry["Created"]))
        return cls(tuple(sorted(images, key=lambda image: (image.created, image.id), reverse=True)))

    def every(self, kind: Kind) -> list[Image]:
        return [image for image in self.images if image.kind == kind]

    def tagged(self, tag: str) -> Image | None:
        return next((image for image in self.images if tag in image.tags), None)

    @property
    def system(self) -> Image | None:
        return next(iter(self.every("system")), None)

    def bases(self, python: str, emulated: str = "") -> list[Image]:
        """Those with this minor or full version. One that a row pinned comes last, so it displaces no other.

        `emulated` is a processor other than the daemon's own.
        """
        alike = (image for image in self.every("base") if image.label("emulated") == emulated)
        fitting = [image for image in alike if f"{image.label('python')}.".startswith(f"{python}.")]
        # A search of Python's patches makes bases of old ones.
        fitting.sort(key=lambda image: [int(part) for part in re.findall(r"\d+", image.label("python"))], reverse=True)
        return sorted(fitting, key=lambda image: "@" in image.label("origin"))


def labels_for(kind: Kind, **values: str) -> dict[str, str]:
    return {KIND: kind} | {f"repro.{name}": value for name, value in values.items()}
