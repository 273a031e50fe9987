"""PyTorch's own index: its CPU builds and its nightlies."""

import os
from dataclasses import replace

from packaging.version import Version

from repro import progress
from repro.envs import cache
from repro.envs.index import cached_releases
from repro.envs.index_settings import index_settings
from repro.envs.lock import Lock, Pin
from repro.envs.pages import files_at
from repro.envs.releases import Release
from repro.errors import MachineTrouble

_BUILT_TOGETHER = ("torch", "torchvision", "torchaudio")
_unreachable: set[str] = set()


def address(part: str) -> str | None:
    """The URL of a part such as `cpu` or `nightly/cpu`. None where it may not be contacted."""
    if mirror := os.environ.get("REPRO_TORCH_INDEX"):
        return f"{mirror.rstrip('/')}/{part}"
    return None if cache.index_only() else f"https://download.pytorch.org/whl/{part}"


def builds(package: str, part: str) -> tuple[Release, ...]:
    """Empty where that index cannot be reached."""
    url = address(part)
    if url is None or url in _unreachable:
        return ()
    try:
        return cached_releases(package, cache.digest(url), lambda: files_at(f"{url}/{package}/", index_settings(), 1))
    except MachineTrouble:
        _unreachable.add(url)
        progress.note("PyTorch's index cannot be reached, so torch comes from the package index.")
        return ()


def is_gpu_library(name: str) -> bool:
    return name.startswith(("nvidia-", "cuda-")) or name in ("triton", "pytorch-triton")


def with_cpu_builds(lock: Lock) -> Lock:
    """The same versions without CUDA's gigabytes, if the index has all that must match."""
    pins = [pin for name in _BUILT_TOGETHER if (pin := lock.get(name))]
    if not lock.get("torch") or "linux" not in lock.target.platform:
        return lock
    if any(pin.index or pin.url or pin.tree or "+" in pin.version for pin in pins):
        return lock
    swapped = [_cpu_build(pin, lock) for pin in pins]
    if None in swapped:
        return lock
    slim = lock.with_pins(*(pin for pin in swapped if pin))
    kept = slim.needed_by(pin.name for pin in slim.pins if not is_gpu_library(pin.name))
    return Lock.of(lock.target, kept.pins, lock.base)


def _cpu_build(pin: Pin, lock: Lock) -> Pin | None:
    wanted = Version(f"{pin.version}+cpu")
    wheels = [
        file for build in builds(pin.name, "cpu") if build.version == wanted for file in build.wheels(lock.target)
    ]
    if not wheels:
        return None
    hashes = tuple(f"sha256:{file.sha256}" for file in wheels if file.sha256)
    needs = tuple(name for name in pin.needs if not is_gpu_library(name))
    return replace(pin, version=str(wanted), hashes=hashes, index="cpu", needs=needs)
