"""Which of this machine's variables reach a local trial, and which of those count only if it reads them."""

import os
import re
from collections.abc import Iterable, Mapping

from repro.envs import cache
from repro.git.calls import without_repository
from repro.runners.seen import Look

# These would import other code, lose the bytecode, or make a trial think that it is a rank or a test already.
_WITHHELD = re.compile(
    r"PYTHON(?:PATH|HOME|STARTUP|INSPECT|DONTWRITEBYTECODE|PYCACHEPREFIX|SAFEPATH)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(?:LOCAL_)?(?:RANK|WORLD_SIZE)|MASTER_(?:ADDR|PORT)|PYTEST_(?:CURRENT_TEST|XDIST_\w+|VERSION|PLUGINS)|REPRO_\w+"
)
# These name the terminal, the CI job or the installer's settings. A star stands for any ending.
_INCIDENTAL = """
    _ PWD OLDPWD SHLVL TMPDIR HOSTNAME TERM* COLORTERM COLORFGBG COLUMNS LINES LS_COLORS NO_COLOR FORCE_COLOR PS1 PS2
    TMUX* STY WINDOW* DISPLAY GPG_TTY SSH_* DBUS_* XDG_SESSION* SYSTEMD_* INVOCATION_ID JOURNAL_STREAM SECURITYSESSIONID
    PS4 ITERM_* VSCODE_* KITTY_* WEZTERM_* ALACRITTY_* KONSOLE_* GNOME_TERMINAL_* WT_* XPC_*
    GITHUB_* RUNNER_* ACTIONS_* CI_* GITLAB_* BUILDKITE_* CIRCLE_* BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL JOB_ID
    BUILD_DISPLAY_NAME SLURM_* SLURMD_* PBS_JOB* PBS_NODEFILE UV_* PIP_*
""".split()  # noqa: SIM905
_IS_INCIDENTAL = re.compile("|".join(_INCIDENTAL).replace("*", r"\w*"))
# Compiled code reads these.
_SLURMS_COUNTS = re.compile(r"SLURM_(?:NTASKS|NPROCS|NNODES|CPUS|GPUS|MEM|PROCID|LOCALID)\w*")
# Each trial is given its own.
_REPLACED = ("PWD", "TMPDIR", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC")


def inherited() -> dict[str, str]:
    return {name: value for name, value in without_repository(os.environ).items() if not _WITHHELD.fullmatch(name)}


def essential() -> dict[str, str]:
    """Those that count whether or not a trial is seen to read them."""
    return {name: value for name, value in inherited().items() if not _is_incidental(name)}


def watched(given: Mapping[str, str]) -> tuple[str, ...]:
    """How the names begin that count only when they are read, and those that may name a file."""
    paths = (name for name, value in given.items() if value.startswith(("/", "~/", "../")))
    return (*(name.rstrip("*") for name in _INCIDENTAL), *paths)


def looks_at(read: Iterable[str], copied: Iterable[str]) -> tuple[Look, ...]:
    """Of the names that count only when they are read. No value is kept, since one may be a secret."""
    looks = [*(Look(name, "read") for name in read), *(Look(name, "copied") for name in copied)]
    counted = (look for look in looks if _is_incidental(look.name) and look.name not in _REPLACED)
    return tuple(look._replace(stamp=_stamp(look.name)) for look in counted)


def are_current(looks: Iterable[Look], resuming: bool) -> bool:
    """Many libraries copy all the variables. If that counted, a run could not resume from another terminal."""
    return all(look.stamp == _stamp(look.name) for look in looks if not (resuming and look.how == "copied"))


def _is_incidental(name: str) -> bool:
    return bool(_IS_INCIDENTAL.fullmatch(name)) and not _SLURMS_COUNTS.fullmatch(name)


def _stamp(name: str) -> str:
    return cache.digest(name, os.environ.get(name))
