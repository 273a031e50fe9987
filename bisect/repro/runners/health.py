"""What this machine can run, and how to get the rest."""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from repro.envs import cache, interpreters
from repro.envs.index_settings import index_settings, local_path
from repro.envs.pages import files_at
from repro.envs.releases import MINORS
from repro.errors import ReproError
from repro.runners.docker.checkup import docker_checks
from repro.runners.local import host_gpus, processors
from repro.secrets import redact

# missing: some features are out of reach. broken: nothing can run.
State = Literal["ok", "missing", "broken"]
_TORCH_BYTES = 10e9


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    found: str
    remedy: str = ""


def examine() -> list[Check]:
    single = {"cache": _cache, "index": _index, "python": _pythons, "machine": _machine}
    single |= {"gpu": _gpus, "git": _git, "cluster": _cluster}
    with ThreadPoolExecutor(len(single)) as pool:
        pending = [pool.submit(_guarded, name, check) for name, check in single.items()]
        docker = [Check(name, "missing" if remedy else "ok", found, remedy) for name, found, remedy in docker_checks()]
        return [*(each.result() for each in pending), *docker]


def _guarded(name: str, check: Callable[[], tuple[str, str]]) -> Check:
    """A check gives what it found, and a remedy if something is missing."""
    try:
        found, remedy = check()
    except ReproError as error:
        return Check(name, "broken", redact(error.cause), error.next_step)
    return Check(name, "missing" if remedy else "ok", found, remedy)


def _cache() -> tuple[str, str]:
    with cache.temporary_folder("projects") as folder:
        free = shutil.disk_usage(folder).free
    remedy = "One build of torch takes several GB. Run `repro cache prune`, or move it with REPRO_CACHE_DIR."
    return f"{cache.root()}, with {free / 1e9:.0f} GB free", remedy if free < _TORCH_BYTES else ""


def _index() -> tuple[str, str]:
    settings = index_settings()
    if not settings.indexes:
        return "none is configured, so packages come from find-links alone", ""
    for index in settings.indexes:
        if not local_path(index):
            files_at(f"{index}/torch/", patient=False)
    only = "; REPRO_INDEX_ONLY rules out all else but the model hub" if cache.index_only() else ""
    return f"{', '.join(map(redact, settings.indexes))} in reach{only}", ""


def _pythons() -> tuple[str, str]:
    return f"{', '.join(filter(interpreters.installed, MINORS))} installed; others are fetched when needed", ""


def _machine() -> tuple[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    shared = f", {shutil.disk_usage('/dev/shm').total / 2**30:.2g} GiB of /dev/shm" if os.path.isdir("/dev/shm") else ""
    return f"{interpreters.host_platform()}, {processors()} CPUs, {memory / 2**30:.0f} GiB of memory{shared}", ""


def _gpus() -> tuple[str, str]:
    if count := host_gpus():
        return f"{count} NVIDIA GPU{'s' * (count > 1)}", ""
    driver = "Install NVIDIA's driver, send" if sys.platform == "linux" else "Send"
    return (
        "none, so CUDA scenarios skip",
        f"{driver} them to a cluster with --scheduler, or set `emulate_devices: true`.",
    )


def _git() -> tuple[str, str]:
    return (path, "") if (path := shutil.which("git")) else ("not installed", "Install it for --commits and `bump`.")


def _cluster() -> tuple[str, str]:
    if find_spec("distributed"):
        return "Dask is installed", ""
    return "Dask is not installed", "For --scheduler: pip install 'repro-bisect[cluster]'"
