"""Which of this machine's variables reach a local trial, and which of those count only if it reads them."""

import os
import re
from collections.abc import Iterable

from repro.envs import cache
from repro.git.calls import without_repository
from repro.runners.seen import Look

# These would import other code, lose the bytecode, or make a trial think that it is a rank or a test already.
_WITHHELD = re.compile(
    r"PYTHON(?:PATH|HOME|STARTUP|INSPECT|DONTWRITEBYTECODE|PYCACHEPREFIX|SAFEPATH)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(?:LOCAL_)?(?:RANK|WORLD_SIZE)|MASTER_(?:ADDR|PORT)|PYTEST_(?:CURRENT_TEST|XDIST_\w+|VERSION|PLUGINS)|REPRO_\w+"
)
# These name the terminal, the CI job or the installer's settings. Compiled code reads Slurm's counts, so they are not.
_INCIDENTAL = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|TERM\w*|COLORTERM|COLORFGBG|COLUMNS|LINES|LS_COLORS|PS\d|TMUX\w*|STY|WINDOW\w*|DISPLAY"
    r"|(?:SSH|DBUS|ITERM|VSCODE|KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME_TERMINAL|WT|XPC|SYSTEMD|XDG_SESSION)_\w+"
    r"|GPG_TTY|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM|NO_COLOR|FORCE_COLOR|TMPDIR|HOSTNAME|JOB_\w+"
    r"|(?:GITHUB|RUNNER|ACTIONS|CI|GITLAB|BUILDKITE|CIRCLE|BUILD|UV|PIP)_\w+|PBS_(?:JOB\w+|NODEFILE)"
    r"|SLURMD?_(?!NTASKS|NPROCS|NNODES|CPUS|GPUS|MEM|PROCID|LOCALID)\w+"
)
# Each trial is given its own.
_REPLACED = ("PWD", "TMPDIR", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC")


def inherited() -> dict[str, str]:
    return {name: value for name, value in without_repository(os.environ).items() if not _WITHHELD.fullmatch(name)}


def essential() -> dict[str, str]:
    """Those that count whether or not a trial is seen to read them."""
    return {name: value for name, value in inherited().items() if not _INCIDENTAL.fullmatch(name)}


def looks_at(read: Iterable[str], copied: Iterable[str]) -> tuple[Look, ...]:
    """Of the names that count only when they are read. No value is kept, since one may be a secret."""
    looks = [*(Look(name, "read") for name in read), *(Look(name, "copied") for name in copied)]
    counted = (look for look in looks if _INCIDENTAL.fullmatch(look.name) and look.name not in _REPLACED)
    return tuple(look._replace(stamp=_stamp(look.name)) for look in counted)


def are_current(looks: Iterable[Look], resuming: bool) -> bool:
    """Many libraries copy all the variables. If that counted, a run could not resume from another terminal."""
    return all(look.stamp == _stamp(look.name) for look in looks if not (resuming and look.how == "copied"))


def _stamp(name: str) -> str:
    return cache.digest(name, os.environ.get(name))
