"""What this machine can run, and how to get the rest."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from repro.envs import cache, cuda, interpreters, scope, torch_index
from repro.envs.gpus import host_gpus, installed_gpus
from repro.envs.index import listed_files
from repro.envs.index_settings import index_settings, local_path
from repro.envs.indexes import extras
from repro.envs.releases import MINORS
from repro.errors import ReproError
from repro.runners.docker.checkup import docker_checks
from repro.runners.local import processors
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
    single |= {"gpu": _gpus} | ({"torch builds": _torch_builds} if host_gpus() else {})
    single |= {"git": _git, "cluster": _cluster}
    with scope.Pool(len(single)) as pool:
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
    settings = extras.in_use()
    if not settings.indexes:
        return "none is configured, so packages come from find-links alone", ""
    for index in extras.remote(settings):
        extras.check_login(index)
    listed = listed_files("pip", settings) if not all(map(local_path, settings.indexes)) else []
    only = "; REPRO_INDEX_ONLY rules out all else but the model hub" if cache.index_only() else ""
    found = f"{', '.join(map(redact, settings.indexes))} in reach{only}"
    if down := [index for index in index_settings().indexes if index not in settings.indexes]:
        return f"{found}; {', '.join(map(redact, down))} is not", "Runs go on without it. Check its address."
    if listed and not any(file.uploaded for file in listed):
        return f"{found}; no upload times", "Dates cannot be used. REPRO_TIMES_INDEX names an index that has the times."
    return found, ""


def _pythons() -> tuple[str, str]:
    return f"{', '.join(filter(interpreters.installed, MINORS))} installed; others are fetched when needed", ""


def _machine() -> tuple[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    shared = f", {shutil.disk_usage('/dev/shm').total / 2**30:.2g} GiB of /dev/shm" if os.path.isdir("/dev/shm") else ""
    return f"{interpreters.host_platform()}, {processors()} CPUs, {memory / 2**30:.0f} GiB of memory{shared}", ""


def _gpus() -> tuple[str, str]:
    installed, visible = installed_gpus(), host_gpus()
    if installed.fault:
        return f"nvidia-smi does not work: {installed.fault}", "Trials run on the CPU until the driver is mended."
    if installed and not visible:
        return f"{installed}; CUDA_VISIBLE_DEVICES hides them", "Unset it to give trials the GPUs."
    if not visible:
        driver = "Install NVIDIA's driver, send" if sys.platform == "linux" else "Send"
        remedy = f"{driver} them to a cluster with --scheduler, or set `emulate_devices: true`."
        return "none, so CUDA scenarios skip", remedy
    capabilities = sorted({card.capability for card in visible.cards if card.capability})
    parts = [str(visible), *(f"compute capability {cuda.spelt(each)}" for each in capabilities)]
    parts += [f"CUDA up to {cuda.spelt(most)}"] if (most := cuda.supported(visible)) else []
    return f"{', '.join(parts)}. Scripts and commands get them, unless --gpus says otherwise", ""


def _torch_builds() -> tuple[str, str]:
    gpus = host_gpus()
    fitting = sorted({each for release in ("2.7", "2.8") for each in cuda.runnable(release, gpus)})
    if not fitting:
        remedy = "Choose one kind of card with CUDA_VISIBLE_DEVICES, update the driver, or use --gpus none."
        is_mixed = len({card.capability for card in gpus.cards}) > 1
        found = "no CUDA build of torch runs on this driver and these cards"
        return found, remedy if is_mixed else "Update the driver, or use --gpus none."
    found = f"those for CUDA {cuda.spelt(fitting[0])} to {cuda.spelt(fitting[-1])} run here"
    if not (unfit := cuda.unfit_releases(gpus)):
        return f"{found}, and so do all of PyPI's", ""
    found += f"; PyPI's wheels of {unfit} do not"
    if any(torch_index.builds("torch", cuda.label(each)) for each in reversed(fitting)):
        return f"{found}, so those come from PyTorch's index, or skip", ""
    return f"{found}, so those skip", "Other builds are on PyTorch's index. REPRO_TORCH_INDEX names a mirror of it."


def _git() -> tuple[str, str]:
    return (path, "") if (path := shutil.which("git")) else ("not installed", "Install it for --commits and `bump`.")


def _cluster() -> tuple[str, str]:
    if find_spec("distributed"):
        return "Dask is installed", ""
    return "Dask is not installed", "For --scheduler: pip install 'repro-bisect[cluster]'"
