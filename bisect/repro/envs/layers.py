"""Installs each package once, as a layer that every environment holding it shares, bytecode included."""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from repro import progress
from repro.envs import cache, eviction, index, interpreters, torch_index
from repro.envs.holds import Hold
from repro.envs.index_settings import index_settings, local_path
from repro.envs.lock import Lock, Pin, Target
from repro.envs.usage import readable
from repro.envs.uv import UvFailed, run_uv
from repro.errors import MachineTrouble, Untestable

_WORTH_SAYING = 200 << 20
_UNPACKED_PER_DOWNLOADED = 3
# Asking for a file's size costs a request, so for other packages that is done only when space is short.
_OFTEN_LARGE = ("torch", "tensorflow", "jax")
_ROOM_FOR_ANY_OTHER = 4 << 30


def groups(lock: Lock) -> list[tuple[Pin, ...]]:
    """The pins of each layer. The heavy one comes first, if there is one."""
    # Compiled code finds CUDA's libraries by a path relative to its own file, so they share a folder.
    has_cuda = any(torch_index.is_gpu_library(pin.name) for pin in lock.pins)
    heavy = tuple(
        pin
        for pin in lock.pins
        if has_cuda and not pin.tree
        if pin.name == "torch" or any(map(torch_index.is_gpu_library, (pin.name, *pin.needs)))
    )
    return ([heavy] if heavy else []) + [(pin,) for pin in lock.pins if pin not in heavy]


def layer_path(pins: Sequence[Pin], target: Target) -> Path:
    main = next((pin for pin in pins if pin.name == "torch"), pins[0])
    key = cache.digest([(*pin.identity, _origin(pin)) for pin in pins], target.minor, target.platform)
    return cache.area("layers") / (main.tree or f"{main.name}-{main.version}-py{target.minor}-{key}")


def has_layer(name: str, version: str, target: Target) -> bool:
    """Whether some build of this release is installed for this Python."""
    return any(cache.area("layers").glob(f"{name}-{version}[-+]*py{target.minor}-*"))


def is_installed(lock: Lock) -> bool:
    return all(layer_path(pins, lock.target).is_dir() for pins in groups(lock))


class _HeldLayers(dict[str, Path]):
    """No layer in it is evicted while something, such as a trial's or a warm parent's environment, refers to it."""

    def __init__(self) -> None:
        self.hold = Hold()


def layers_of(lock: Lock) -> dict[str, Path]:
    """Each package's layer, installing those that are missing. They stay for as long as the mapping is kept."""
    layers, every = _HeldLayers(), [(pins, layer_path(pins, lock.target)) for pins in groups(lock)]
    for _, path in every:
        layers.hold.add(cache.root(), path)
    missing = [pins for pins, path in every if not path.is_dir()]
    if len(missing) > 1:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda pins: _layer(pins, lock.target, layers.hold), missing))
    for pins, _ in every:
        layers.update(dict.fromkeys((pin.name for pin in pins), _layer(pins, lock.target, layers.hold)))
    return layers


def layer_of(pin: Pin, target: Target) -> Path:
    return _layer((pin,), target)


def target_options(target: Target) -> list[str]:
    """uv's options for resolving or installing for this target."""
    python = interpreters.for_target(target)
    options = ["--python", str(python.path), "--python-version", target.python]
    return (
        options if target.platform == interpreters.host_platform() else [*options, "--python-platform", target.platform]
    )


def _origin(pin: Pin) -> str:
    """Two indexes may hold different files under one name and version, and a local path may change."""
    if not pin.url:
        return index_settings().key
    path = local_path(pin.url)
    return _last_change(path) if path else ""


@functools.cache
def _last_change(path: Path) -> str:
    made_by_builds = re.compile(r"^(\..*|build|dist|__pycache__|.*\.egg-info)$")
    files = [path]
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not made_by_builds.match(name)]
        files += [Path(folder, name) for name in names]
    return cache.digest(sorted((str(file), file.stat().st_mtime_ns) for file in files if file.is_file()))


def _layer(pins: Sequence[Pin], target: Target, hold: Hold | None = None) -> Path:
    # A layer made from source cannot be installed again from its pin, so it stays for the whole run.
    hold = None if pins[0].tree else hold
    return cache.build_once(layer_path(pins, target), lambda draft: _install(pins, target, draft), hold)


def _install(pins: Sequence[Pin], target: Target, draft: Path) -> None:
    if pins[0].tree:
        raise MachineTrouble(f"The layer of {pins[0]} has left the cache.", "Run the same command again.")
    for part in dict.fromkeys(pin.index for pin in pins):
        chosen = [pin for pin in pins if pin.index == part]
        address = part and torch_index.address(part)
        if part and not address:
            raise Untestable(f"{chosen[0]} is on PyTorch's index, which REPRO_INDEX_ONLY rules out")
        _run_installer(chosen, target, draft, address)
    (draft / ".lock").unlink(missing_ok=True)


def _run_installer(pins: Sequence[Pin], target: Target, draft: Path, address: str | None) -> None:
    text = Lock.of(target, pins).requirements_text()
    command = ["pip", "install", "--quiet", "--no-deps", "--target", str(draft), *target_options(target), "-r", "-"]
    if all(pin.hashes for pin in pins):
        # The hashes vouch for whatever uv has downloaded before, so the index need not be asked.
        with suppress(UvFailed):
            run_uv([*command, "--offline", "--only-binary", ":all:"], stdin=text, index=address)
            return
    label = str(next((pin for pin in pins if pin.name == "torch"), pins[0]))
    with progress.Activity(f"downloading {label}{_announce(pins, target, label, draft)}"):
        try:
            run_uv(command, stdin=text, index=address)
        except UvFailed as failure:
            if not _built_as_of_its_date(pins, command, text):
                raise Untestable(f"{label} does not install: {failure.reason}") from None


def _built_as_of_its_date(pins: Sequence[Pin], command: list[str], text: str) -> bool:
    """An old sdist often builds only with the tools of its time."""
    pin = pins[0]
    if len(pins) > 1 or pin.url or pin.index:
        return False
    release = index.release_of(index.releases(pin.name), index.parse_version(pin.version))
    if release and release.date:
        cutoff = index.cutoff_after(release.date).isoformat()
        for options in (["--exclude-newer", cutoff, "--exclude-newer-package", f"{pin.name}=false"], oldest_tools()):
            with suppress(UvFailed):
                run_uv([*command, *options], stdin=text)
                return True
    return False


def oldest_tools() -> list[str]:
    """uv's options for an sdist from before any setuptools that uv can drive. Later ones dropped what it may use."""
    path = cache.area("locks") / "oldest-tools.txt"
    cache.write_whole(path, "setuptools<45\n")
    return ["--build-constraints", str(path)]


def _announce(pins: Sequence[Pin], target: Target, label: str, draft: Path) -> str:
    """Says the size of a large download, and checks that the disk has room for it."""
    is_tight = shutil.disk_usage(draft).free < _ROOM_FOR_ANY_OTHER
    if len(pins) == 1 and not is_tight and not pins[0].name.startswith(_OFTEN_LARGE):
        return ""
    with ThreadPoolExecutor(8) as pool:
        size = sum(pool.map(lambda pin: _download_size(pin, target), pins))
    needed = size * _UNPACKED_PER_DOWNLOADED
    if size >= _WORTH_SAYING:
        eviction.make_room(needed)
    if (free := shutil.disk_usage(draft).free) < needed:
        raise MachineTrouble(
            f"{label} needs about {readable(needed)}, and the disk of {cache.root()} has {readable(free)} free.",
            "Free some space, for example with `repro cache prune`. The same command then resumes.",
        )
    if size < _WORTH_SAYING:
        return ""
    progress.note(f"Downloading up to {readable(size)} for {label}.")
    return f" ({readable(size)})"


def _download_size(pin: Pin, target: Target) -> int:
    known = torch_index.builds(pin.name, pin.index) if pin.index else () if pin.url else index.releases(pin.name)
    release = index.release_of(known, index.parse_version(pin.version))
    return max((file.size or 0 for file in release.wheels(target)), default=0) if release else 0
