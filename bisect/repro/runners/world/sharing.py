"""The paths that local trials really write: the model hub's download cache, and those that the user names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.scenario.model import Scenario

_HUB_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_XET_CACHE", "TRANSFORMERS_CACHE")


def shared_paths(scenario: Scenario, lock: Lock, variables: Mapping[str, str]) -> list[Path]:
    """Each exists. They are absolute, and may pass through links."""
    typed = [scenario.folder / os.path.expanduser(os.path.expandvars(path)) for path in scenario.share]
    typed += [Path(path).expanduser() for path in os.environ.get("REPRO_SHARE", "").split(os.pathsep) if path]
    for path in typed:
        _make(path)
    return [Path(os.path.abspath(path)) for path in (*typed, *_hub_caches(lock, variables))]


def hub_home(variables: Mapping[str, str]) -> Path:
    return Path(os.path.expanduser(variables.get("HF_HOME") or _caches(variables) / "huggingface"))


def _hub_caches(lock: Lock, variables: Mapping[str, str]) -> list[Path]:
    """One that is missing is made only for a lock that downloads to it."""
    named = [Path(os.path.expanduser(variables[name])) for name in _HUB_VARIABLES if variables.get(name)]
    home, transformers = hub_home(variables), lock.get("transformers")
    has_client = lock.get("huggingface-hub") is not None
    release = tuple(int(n) for n in transformers.version.split(".")[:2] if n.isdecimal()) if transformers else (99,)
    wanted = {
        **dict.fromkeys(named, has_client or transformers is not None),
        home / "hub": has_client and not named,
        home / "xet": False,
        home / "transformers": (4,) <= release < (4, 22) and not named,
        _caches(variables) / "torch/transformers": release < (4,) and not named,
    }
    for path in filter(wanted.get, wanted):
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
    return [path for path in wanted if path.is_absolute() and os.path.isdir(path)]


def _caches(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("XDG_CACHE_HOME") or os.path.join(variables.get("HOME") or Path.home(), ".cache"))


def _make(path: Path) -> None:
    """A missing path is taken for a file if its name has a suffix."""
    try:
        if not path.exists():
            (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
            if path.suffix:
                path.touch()
    except OSError as error:
        raise BadInput(f"{path} cannot be shared: {error.strerror}.", "Check `share` and REPRO_SHARE.") from None
