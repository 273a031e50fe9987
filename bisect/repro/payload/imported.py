"""Which of the subject's modules a trial imported. Every trial keeps that, so each name shrinks to five characters."""

import os

from .world import paths

FILE = "imported"


def add(module: str) -> None:
    """At once, since the process may be killed."""
    try:  # noqa: SIM105 - contextlib would slow every process down.
        paths.append(os.path.join(os.environ["REPRO_NOTES"], FILE), module.encode("utf-8", "replace") + b"\n")
    except (OSError, KeyError):
        pass


def short(module: str) -> str:
    """One pair of modules in a million shares one, which can only mislead the order of a search."""
    import zlib

    return "{:05x}".format(zlib.crc32(module.encode("utf-8", "replace")) & 0xFFFFF)
