"""Lets wheels download while their Python is still being fetched.

A layer depends on the Python's minor version alone. So a lock for a stand-in target brings the layers that the real one
will most likely want, and no trial ever runs on it.
"""

import sys
from collections.abc import Sequence

from repro.envs import interpreters
from repro.envs.lock import Target

# No Python has this patch number, so nothing that is stored for it is taken for a real target's.
_PATCH = ".255"


def stand_in(python: str) -> Target | None:
    """The target to download for meanwhile, if this Python has to be fetched."""
    if interpreters.installed(python) or not _helping_python():
        return None
    return Target(".".join(python.split(".")[:2]) + _PATCH, interpreters.host_platform())


def wheels_only(target: Target, args: Sequence[str]) -> list[str] | None:
    """For a stand-in, uv's arguments with another Python, which may build nothing."""
    if not target.python.endswith(_PATCH) or not (python := _helping_python()):
        return None
    return [*args, "--only-binary", ":all:", "--python", str(python.path), "--python-version", target.python]


def _helping_python() -> interpreters.Interpreter | None:
    """A usual CPython, since uv takes the kind of wheel from it."""
    return interpreters.installed(f"{sys.version_info.major}.{sys.version_info.minor}")
