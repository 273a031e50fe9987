"""Lets a trial run in a user's own environment, without a change to it."""

import os
import shlex
from pathlib import Path

from repro.envs import cache, tampering
from repro.envs.environments import Environment, activation_of
from repro.envs.lock import Lock

_LAUNCHER = """#!{shell}
export PYTHONDONTWRITEBYTECODE=1
if [ -z "$REPRO_AS_IT_IS" ]; then
export REPRO_AS_IT_IS=1
unset PYTHONNOUSERSITE
{{ :
{activation}}} </dev/null >/dev/null 2>&1
fi
exec {python} "$@"
"""


def prefix_around(interpreter: Path) -> Path | None:
    """The virtual or conda environment that it is in. None for a system's Python."""
    prefix = interpreter.parent.parent
    return prefix if is_environment(prefix) else None


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def as_it_is(lock: Lock) -> Environment:
    """A folder of commands that lead into it. Its pip is left out, which would install there."""
    assert lock.target.existing
    python, minor = Path(lock.target.existing), lock.target.minor
    prefix = prefix_around(python)
    commands = sorted(os.listdir(python.parent)) if prefix else []
    launcher = _LAUNCHER.format(
        shell="/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh",
        activation=activation_of(prefix) if prefix and (prefix / "conda-meta").is_dir() else "",
        python=shlex.quote(str(python)),
    )
    own = dict.fromkeys(("python", "python3", f"python{minor}"), launcher)
    own |= dict.fromkeys(("pip", "pip3", f"pip{minor}"), f"#!/usr/bin/env python\n{tampering.PIP}")
    environment = Environment(cache.area("envs") / cache.digest(own, commands), lock, {})

    def build(draft: Path) -> None:
        (draft / environment.site_packages).mkdir(parents=True)
        (draft / "bin").mkdir()
        for name, text in own.items():
            (draft / "bin" / name).write_text(text)
            (draft / "bin" / name).chmod(0o755)
        for name in set(commands) - own.keys():
            (draft / "bin" / name).symlink_to(python.parent / name)

    cache.build_once(environment.path, build)
    return environment
