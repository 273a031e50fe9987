"""The images of the matrix's rows: building them, and telling which are there."""

from collections.abc import Sequence
from typing import NamedTuple

from repro.errors import BadInput
from repro.runners.docker import layered
from repro.runners.docker.bases import Bases
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.catalog import Catalog, Image
from repro.runners.docker.rows.matrix import Row


def build_row(row: Row) -> str:
    """The image's tag. It is built unless it is there."""
    lock, daemon = row.lock(), Daemon()
    base = Bases(daemon).for_target(lock.target, lock.base)
    if base.machine != row.machine:
        raise BadInput(
            f"{row.name} is locked for {row.machine}, and Docker runs {base.machine}.",
            f"Set `machine: {base.machine}` in the matrix, and run `repro images lock`.",
        )
    return layered.build_image(daemon, base, lock, row.name).tag


def image_of(row: Row, catalog: Catalog) -> Image | None:
    """The row's image, if it has been built from its present lock."""
    stored = row.stored()
    images = (layered.image_for(catalog, stored.lock, base.id) for base in _bases(row, catalog)) if stored else ()
    return next(filter(None, images), None)


def _bases(row: Row, catalog: Catalog) -> list[Image]:
    return [*catalog.bases(row.python), *catalog.bases(row.python, emulated=row.machine)]


class Listing(NamedTuple):
    name: str
    python: str
    device: str
    torch: str | None
    transformers: str | None
    image: str | None
    unpinned: list[str]


def listing_of(row: Row, catalog: Catalog) -> Listing:
    stored, image = row.stored(), image_of(row, catalog)
    versions = {pin.name: pin.version for pin in stored.lock.pins} if stored else {}
    torch, transformers = versions.get("torch"), versions.get("transformers")
    return Listing(row.name, row.python, row.device, torch, transformers, image.tag if image else None, row.unpinned())


def unneeded(rows: Sequence[Row], catalog: Catalog) -> list[Image]:
    """The images of locks that no row has any more, and those of torch that only they stand on."""
    needed = {each for row in rows if (image := image_of(row, catalog)) for each in (image.id, image.label("below"))}
    return [image for image in (*catalog.every("lock"), *catalog.every("heavy")) if image.id not in needed]
