"""Gives a lock the build of its torch release that suits the device: the CPU's, or one that the GPUs can run."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.envs import cuda, index, torch_index
from repro.envs.gpus import Device, Gpus
from repro.envs.index_settings import also_using
from repro.envs.layers import layers_like
from repro.envs.lock import Lock, Pin, Target
from repro.envs.releases import Release
from repro.envs.resolver import Resolution, exact_version, preferences, resolve
from repro.errors import Untestable

_BUILT_TOGETHER = ("torch", "torchvision", "torchaudio")
# Shared libraries that a build of torch loads. Nobody imports them, as people do nvidia-ml-py or triton.
_RUNTIME = re.compile(
    r"nvidia-(?:cublas|cuda-(?:cccl|cupti|nvrtc|runtime)|cudnn|cufft|cufile|curand|cusolver|cusparse(?:lt)?|nccl|nvjitlink"
    r"|nvshmem|nvtx)(?:-cu\d+)?|cuda-toolkit"
)


def fitted(lock: Lock, device: Device, asked: Iterable[str] = (), like: Lock | None = None) -> Lock:
    """`asked` are the user's own requirements. What they name stays, and so does a build that they name.

    Where it can, it takes the build that `like` has, so that only the release differs between them.
    Raises Untestable if no build of that release can run on the GPUs.
    """
    torch = lock.get("torch")
    if not torch or "linux" not in lock.target.platform:
        return lock
    named = _named(asked)
    pins = [pin for name in _BUILT_TOGETHER if (pin := lock.get(name))]
    is_chosen = any(pin.index or pin.url or pin.tree or "+" in named.get(pin.name, "") for pin in pins)
    if not is_chosen and (alike := _like(like, lock, pins, device.gpus, named)):
        return alike
    if device.is_cuda:
        return _for_gpus(lock, pins, device.gpus, named, is_chosen)
    if is_chosen or any("+" in pin.version for pin in pins) or not (swapped := _built_for("cpu", pins, lock.target)):
        return lock
    return _with_builds(lock, swapped, named)


def without_gpu_libraries(lock: Lock, asked: Iterable[str] = ()) -> Lock:
    """Without those that only torch's build needed."""
    pins = [pin for name in _BUILT_TOGETHER if (pin := lock.get(name))]
    return _with_builds(lock, [replace(pin, needs=_own_needs(pin)) for pin in pins], _named(asked))


def _named(asked: Iterable[str]) -> dict[str, str]:
    """Each package, with its version if that is exact."""
    return {canonicalize_name(each.name): exact_version(each) or "" for each in map(Requirement, asked)}


def _own_needs(pin: Pin) -> tuple[str, ...]:
    """What every build of it needs."""
    return tuple(name for name in pin.needs if not torch_index.is_gpu_library(name))


def _like(other: Lock | None, lock: Lock, pins: list[Pin], gpus: Gpus, named: Collection[str]) -> Lock | None:
    torch = other and other.get("torch")
    if not torch or not torch.index or not (swapped := _built_for(torch.index, pins, lock.target)):
        return None
    alike = _with_builds(lock, swapped, named)
    if cuda.obstacle_of(alike, gpus):
        return None
    return alike if torch.index == "cpu" else _with_libraries(alike, swapped)


def _for_gpus(lock: Lock, pins: list[Pin], gpus: Gpus, named: Collection[str], is_chosen: bool) -> Lock:
    torch, misfit = pins[0], cuda.obstacle_of(lock, gpus)
    # PyPI's wheels for Arm were CPU builds for years, and a company's index may rank such a build first.
    is_cpu_build = not cuda.of_lock(lock) and torch.version.partition("+")[2] in ("", "cpu")
    if not is_chosen and gpus and (misfit or is_cpu_build):
        for version in cuda.runnable(torch.version, gpus):
            if swapped := _built_for(cuda.label(version), pins, lock.target):
                return _with_libraries(_with_builds(lock, swapped, named), swapped)
    if misfit:
        raise Untestable(f"{misfit}. {'That build was asked for' if is_chosen else _why_no_other()}")
    return lock


def _why_no_other() -> str:
    if torch_index.is_in_reach():
        return "No other build of that release fits"
    return "Other builds are on PyTorch's index, which is out of reach; REPRO_TORCH_INDEX names a mirror"


def _built_for(part: str, pins: list[Pin], target: Target) -> list[Pin]:
    """Empty unless all of them have that build."""
    swapped = []
    for pin in pins:
        if (build := _build(part, pin, target)) is None:
            return []
        swapped.append(build)
    return swapped


def _build(part: str, pin: Pin, target: Target) -> Pin | None:
    version = f"{pin.version.partition('+')[0]}+{part}"

    def among(releases: Iterable[Release]) -> Release | None:
        wanted = index.parse_version(version)
        return next((each for each in releases if each.version == wanted and each.wheels(target)), None)

    own = among(index.releases(pin.name)) if part != "cpu" else None
    if not (found := own or among(torch_index.builds(pin.name, part))):
        return None
    wheels = found.wheels(target)
    if not own and not layers_like(pin.name, version, target) and not torch_index.delivers(wheels[0]):
        return None
    hashes = tuple(f"sha256:{file.sha256}" for file in wheels if file.sha256)
    return replace(pin, version=version, hashes=hashes, index=None if own else part, needs=_own_needs(pin))


def _with_builds(lock: Lock, swapped: list[Pin], named: Collection[str]) -> Lock:
    """Without the libraries that only the builds that go needed."""
    old = lock.needed_by(pin.name for pin in swapped)
    # Many lock files do not say which package needs which.
    theirs = old.pins if len(old.pins) > len(swapped) else [pin for pin in lock.pins if _RUNTIME.fullmatch(pin.name)]
    spare = {pin.name for pin in theirs if torch_index.is_gpu_library(pin.name)}
    spare -= {name for name in named if not _RUNTIME.fullmatch(name)}
    new = lock.with_pins(*swapped)
    return new.needed_by(pin.name for pin in new.pins if pin.name not in spare)


def _with_libraries(lock: Lock, swapped: list[Pin]) -> Lock:
    """Each CUDA build requires libraries of its own. Nothing else moves."""
    names = {pin.name for pin in swapped}
    others = tuple(pin.name for pin in lock.pins if pin.name not in names and not torch_index.is_gpu_library(pin.name))
    pages = [f"{torch_index.address(pin.index)}/{pin.name}/" for pin in swapped if pin.index]
    kept = preferences(lock.without(*names))
    with also_using(links=pages):
        found = resolve(Resolution(lock.target, tuple(map(str, swapped)), None, kept, (), others))
    needs = {pin.name: pin.needs for pin in found.pins}
    return lock.with_pins(*found.pins, *(replace(pin, needs=(*pin.needs, *needs[pin.name])) for pin in swapped))
