"""The disk that our images take, when each was last used, and their removal."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from docker.errors import APIError

from repro.envs import cache, holds
from repro.envs.eviction import Outside, is_held
from repro.errors import ReproError
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.catalog import Catalog, Image

_TOP_FIRST = ("lock", "heavy", "builder", "base", "system")


def mark_used(image: str, hold: holds.Hold | None = None) -> None:
    """Notes in the cache that the image with this id was needed now. `hold` keeps it from being removed."""
    if hold:
        hold.add(cache.root(), _mark(image))
    with suppress(OSError):
        _mark(image).touch()


def own_size(image: Image, catalog: Catalog) -> int:
    """Without the images under it."""
    below = next((other for other in catalog.images if other.id == image.label("below")), None)
    return image.size - below.size if below else image.size


def remove(daemon: Daemon, images: Iterable[Image]) -> tuple[list[Image], list[Image]]:
    """Those that went, and those that a run, a container or another image needs."""
    removed: list[Image] = []
    kept: list[Image] = []
    for image in sorted(images, key=lambda image: _TOP_FIRST.index(image.kind)):
        (removed if _removed(daemon, image) else kept).append(image)
    return removed, kept


def evictable() -> list[Outside]:
    """The images of locks and of torch that this cache has built or used. A base stays: it may take root to make."""
    if not any(cache.area("images").glob("used-*")):
        return []
    with suppress(ReproError):
        daemon = Daemon()
        catalog = daemon.catalog()
        ours = [image for image in (*catalog.every("lock"), *catalog.every("heavy")) if _mark(image.id).exists()]
        return [
            Outside(
                image.tag,
                own_size(image, catalog),
                # An image goes after those that stand on it.
                max(_mark(each.id).stat().st_mtime for each in ours if image.id in (each.id, each.label("below")))
                + (image.kind == "heavy"),
                is_held(_mark(image.id)),
                partial(_removed, daemon, image),
            )
            for image in ours
        ]
    return []


def _removed(daemon: Daemon, image: Image) -> bool:
    # Docker would take the name from an image that has others on top, and leave its data behind.
    if is_held(_mark(image.id)) or any(other.label("below") == image.id for other in daemon.catalog().images):
        return False
    with daemon.asking(f"remove {image.tag}"):
        try:
            for tag in image.tags:
                daemon.api.remove_image(tag)
        except APIError as error:
            if error.status_code not in (404, 409):
                raise
            return bool(error.status_code == 404)
    _mark(image.id).unlink(missing_ok=True)
    return True


def _mark(image: str) -> Path:
    return cache.area("images") / f"used-{cache.digest(image)}"
