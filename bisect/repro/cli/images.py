"""`repro images`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro import progress, shipped
from repro.cli import options as shared
from repro.cli.progress import shown_progress
from repro.errors import BadInput, MachineTrouble, nearest_choice

if TYPE_CHECKING:
    from repro.runners.docker.rows import Row

app = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)

Rows = Annotated[list[str] | None, typer.Argument(metavar="[ROW]...", show_default=False)]
Matrix = Annotated[
    Path | None,
    typer.Option("--matrix", metavar="FILE", help="The rows. By default ./images/matrix.yaml, or the shipped one."),
]


@app.callback()
def images() -> None:
    """List, lock, build, bootstrap or prune Docker images."""


@app.command("list")
def list_(matrix: Matrix = None, as_json: shared.Json = False) -> None:
    """Show the rows, what is not pinned yet, and the images that are built."""
    from repro.envs.usage import readable
    from repro.runners.docker.daemon import Daemon
    from repro.runners.docker.images.catalog import Catalog
    from repro.runners.docker.rows import load_rows
    from repro.runners.docker.rows.images import listing_of
    from repro.runners.docker.stored import own_size

    rows = load_rows(matrix)
    try:
        catalog = Daemon().catalog()
    except MachineTrouble as trouble:
        print(f"{trouble.cause} It is not known which images are built.", file=sys.stderr)
        catalog = Catalog(())
    listed = [listing_of(row, catalog) for row in rows]
    if as_json:
        built = [{"tag": each.tag, "kind": each.kind, "bytes": own_size(each, catalog)} for each in catalog.images]
        print(json.dumps({"format": 1, "rows": [row._asdict() for row in listed], "images": built}))
        return
    cells = [
        (row.name, row.python, row.torch or "-", row.transformers or "-", row.image or "-", ", ".join(row.unpinned))
        for row in listed
    ]
    _print_table(("row", "python", "torch", "transformers", "image", "not pinned yet"), cells)
    if catalog.images:
        print()
        sizes = [(each.tag, readable(own_size(each, catalog)), each.label("row")) for each in catalog.images]
        _print_table(("image", "own size", "built for"), sizes)


@app.command()
def lock(
    names: Rows = None,
    matrix: Matrix = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Resolve again what is pinned already.")] = False,
) -> None:
    """Pin rows, by default all: their packages, and where in reach torch's CPU build and the base's digest."""
    from repro.runners.docker.rows.locking import lock_row

    rows = _rows(names, matrix)
    if rows[0].lock_file.is_relative_to(Path(shipped.__file__).parent):
        raise BadInput("The shipped rows are part of the package.", f"Copy them: cp -R {shipped.folder('images')} .")
    for row in rows:
        with _shown():
            state = "locked" if lock_row(row, upgrade) else "unchanged"
        print(f"{row.name}: {state}" + (f"; not pinned yet: {', '.join(left)}" if (left := row.unpinned()) else ""))


@app.command()
def build(
    names: Rows = None,
    matrix: Matrix = None,
    every: Annotated[bool, typer.Option("--all", help="Build every row. Each torch takes gigabytes.")] = False,
) -> None:
    """Build the images of rows, and print their tags."""
    from repro.runners.docker.rows.images import build_row

    rows = _rows(names, matrix)
    if not names and not every:
        raise BadInput("No row was named.", f"Name one, such as {rows[0].name}, or give --all.")
    for row in rows:
        with _shown():
            tag = build_row(row)
        print(tag, flush=True)


@app.command()
def bootstrap(
    pythons: Annotated[
        list[str] | None,
        typer.Option("--python", metavar="X.Y", help="Make this Python's base now, not on first use. Repeatable."),
    ] = None,
    compiler: Annotated[
        bool, typer.Option("--compiler", help="Add a compiler and git now, not on first need.")
    ] = False,
) -> None:
    """Build the base without a registry, from Debian's packages and conda-forge's Python."""
    from repro.runners.docker.bases import Bases
    from repro.runners.docker.builds.tools import builder_image
    from repro.runners.docker.daemon import Daemon
    from repro.runners.docker.images.bootstrap import USUAL_PYTHON, python_image, system_image
    from repro.scenario.values import parse_python

    try:
        versions = [parse_python(typed) for typed in pythons or [USUAL_PYTHON]]
    except ValueError as error:
        raise BadInput(f"--python: {error}.") from None
    daemon = Daemon()
    for version in versions:
        with _shown():
            known = daemon.catalog().bases(version)
            image = known[0] if known else python_image(daemon, system_image(daemon), version)
            if compiler:
                builder_image(daemon, Bases(daemon).for_python(image.label("python")))
        print(image.tag, flush=True)


@app.command()
def prune(
    names: Annotated[list[str] | None, typer.Argument(metavar="[ROW_OR_TAG]...", show_default=False)] = None,
    matrix: Matrix = None,
    every: Annotated[bool, typer.Option("--all", help="Remove all that repro made, the bases too.")] = False,
) -> None:
    """Remove the containers of dead runs, and the named images or else those that no row needs."""
    from repro.envs.usage import readable
    from repro.runners.docker import owners, stored
    from repro.runners.docker.daemon import Daemon
    from repro.runners.docker.rows import load_rows, rows_named
    from repro.runners.docker.rows.images import image_of, unneeded

    daemon, rows = Daemon(), load_rows(matrix)
    catalog = daemon.catalog()
    chosen = list(catalog.images) if every else [] if names else unneeded(rows, catalog)
    for name in names or ():
        if ":" not in name:
            chosen += filter(None, (image_of(row, catalog) for row in rows_named([name], rows)))
        elif image := catalog.tagged(name):
            chosen.append(image)
        else:
            raise BadInput(f"repro made no image {name}.", nearest_choice(name, [each.tag for each in catalog.images]))
    if swept := owners.sweep(daemon):
        print(f"removed {swept} container{'s' * (swept > 1)} of dead runs")
    removed, kept = stored.remove(daemon, {image.id: image for image in chosen}.values())
    for image in removed:
        print(f"removed {image.tag} ({readable(stored.own_size(image, catalog))})")
    for image in kept:
        print(f"kept {image.tag}, which a run, a container or another image needs")
    if not (swept or chosen):
        print("There is nothing to remove.")


def _rows(names: Sequence[str] | None, matrix: Path | None) -> "Sequence[Row]":
    from repro.runners.docker.rows import load_rows, rows_named

    return rows_named(names or (), load_rows(matrix))


@contextmanager
def _shown() -> Iterator[None]:
    with shown_progress() as shown:
        progress.show_with(shown)
        yield


def _print_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for cells in (heads, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
