"""`repro images`."""

from typing import Annotated

import typer

app = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)


@app.callback()
def images() -> None:
    """List, lock, build, bootstrap or prune Docker images."""


@app.command()
def bootstrap(python: Annotated[list[str] | None, typer.Option("--python")] = None) -> None:
    """Build the base image without a registry."""
    from repro.runners.docker.bootstrap import python_image, system_image
    from repro.runners.docker.daemon import Daemon

    daemon = Daemon()
    system = system_image(daemon)
    for version in python or ["3.10"]:
        print(python_image(daemon, system, version).tag, flush=True)
