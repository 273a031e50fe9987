"""Lists the installed modules that a container had to compile, so that the host can write their bytecode.

Every Python process in a container imports this, so its own imports are few.
"""

import os
from importlib.machinery import SourceFileLoader

LIST = "/tmp/.repro-uncompiled"
_MOST_BYTES = 4 << 20


def watch() -> None:
    installed = os.environ["REPRO_CONTAINED"]
    write = SourceFileLoader.set_data

    def set_data(loader: SourceFileLoader, *arguments: object, **options: object) -> None:
        if not loader.path.startswith(installed):
            write(loader, *arguments, **options)  # type: ignore[arg-type]
            return
        try:
            with open(LIST, "ab", buffering=0) as file:
                file.write(os.fsencode(loader.path) + b"\n")
        except OSError:
            pass

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign, assignment]
    if os.environ.get("REPRO_IMAGE_PACKAGES"):
        from .image.overlay import lay

        lay()


def take() -> str:
    """The paths since the last call, one on each line. Empty outside a container."""
    if not os.environ.get("REPRO_CONTAINED"):
        return ""
    try:
        with open(os.open(LIST, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            os.unlink(LIST)
            return (file.read(_MOST_BYTES) or b"").decode("utf-8", "replace")
    except OSError:
        return ""
