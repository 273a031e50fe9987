"""A lock's own image, which runs with plain `docker run`: the base, then torch, then the rest."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from repro import progress
from repro.envs import cache
from repro.envs.environments import Environment, environment_of
from repro.envs.holds import Hold
from repro.envs.layers import groups, layer_path
from repro.envs.lock import Lock
from repro.runners.docker.bases import Base
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.building import Entry, build, dockerfile, tree
from repro.runners.docker.images.catalog import REPOSITORIES, Catalog, Image, labels_for
from repro.runners.docker.stored import mark_used

_ENVIRONMENT = "image"


@dataclass(frozen=True)
class ImageEnvironment(Environment):
    """An environment that is inside an image. The cache need not have its layers."""

    image: Image

    def modules_of(self, package: str) -> list[str]:
        return list(json.loads(self.image.label("modules")).get(package, ()))

    def provider(self, module: str) -> frozenset[str]:
        is_there = any(module in modules for modules in json.loads(self.image.label("modules")).values())
        return frozenset([self.image.id] if is_there else [])

    @property
    def startup_hooks(self) -> frozenset[str]:
        return frozenset()


def environment_in(image: Image, lock: Lock) -> ImageEnvironment:
    return ImageEnvironment(cache.area("envs") / _ENVIRONMENT, lock, {}, image)


def tag_of(lock: Lock, base_id: str) -> str:
    """It changes with every package, the base and the recipe. Hashes tell two indexes' files of one version apart."""
    return _tag(base_id, [(*pin.identity, sorted(pin.hashes)) for pin in lock.pins])


def image_for(catalog: Catalog, lock: Lock, base_id: str) -> Image | None:
    """Release 0.1.0 left hashes out of the tag, and its images may be all that is left of an environment."""
    return catalog.tagged(tag_of(lock, base_id)) or catalog.tagged(_tag(base_id, [pin.identity for pin in lock.pins]))


def _tag(base_id: str, packages: object) -> str:
    return f"{REPOSITORIES['lock']}:{cache.digest(base_id, packages, dockerfile('lock'))}"


def build_image(daemon: Daemon, base: Base, lock: Lock, row: str = "") -> Image:
    """uv installs the layers on the host, checking their hashes, so no index's address or login reaches the build."""
    if found := image_for(daemon.catalog(), lock, base.id):
        return found
    tag = tag_of(lock, base.id)
    lock = Lock(base.target, lock.pins, lock.base)
    environment = environment_of(lock, base.executable, base.sees_system)
    heavy = next((pins for pins in groups(lock) if any(pin.name == "torch" for pin in pins)), ())
    hold = Hold()
    below, others = base.id, dict.fromkeys(environment.layers.values())
    if heavy:
        folder, recipe = layer_path(heavy, lock.target), dockerfile("torch")
        others.pop(folder)
        name = f"{REPOSITORIES['heavy']}:{cache.digest(base.id, folder.name, recipe)}"
        labels = labels_for("heavy", lock=" ".join(f"{pin.name}=={pin.version}" for pin in heavy), below=base.id)
        with progress.Activity(f"building the image of {lock.get('torch')}"):
            below = build(daemon, name, recipe, base.id, _layers([folder]), labels).id
        mark_used(below, hold)
    labels = labels_for(
        "lock",
        lock=" ".join(f"{pin.name}=={pin.version}" for pin in lock.pins),
        modules=json.dumps({pin.name: environment.modules_of(pin.name) for pin in lock.pins}),
        platform=lock.target.platform,
        below=below,
        row=row,
    )
    with progress.Activity(f"building the image of {row or 'the lock'}"):
        image = build(daemon, tag, dockerfile("lock"), below, _top(environment, list(others)), labels)
    mark_used(image.id)
    return image


def _top(environment: Environment, layers: Sequence[Path]) -> Iterator[Entry]:
    yield from _layers(layers)
    yield from tree(environment.path, f"repro/envs/{_ENVIRONMENT}")
    yield "repro/lock.txt", environment.lock.requirements_text()


def _layers(folders: Sequence[Path]) -> Iterator[Entry]:
    """Bytecode in the cache may have been written by a local trial, so the image compiles its own."""
    for folder in folders:
        for name, source in tree(folder, f"repro/layers/{folder.name}"):
            if "__pycache__" not in PurePath(name).parts and os.path.lexists(source):
                yield name, source
