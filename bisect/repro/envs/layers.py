"""Installs each package once, as a layer that every environment holding it shares, bytecode included."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from repro import progress
from repro.envs import cache, eviction, index, scope, tampering, torch_index
from repro.envs.builds import is_source, run_build
from repro.envs.holds import Hold
from repro.envs.index_settings import index_settings
from repro.envs.lock import Lock, Pin, Target
from repro.envs.usage import readable
from repro.envs.uv import UvFailed
from repro.errors import MachineTrouble, Untestable

_WORTH_SAYING = 200 << 20
_TOLD_EVERY = 100
_UNPACKED_PER_DOWNLOADED = 3
# Asking for a file's size costs a request, so for other packages that is done only when space is short.
_OFTEN_LARGE = ("torch", "tensorflow", "jax")
_ROOM_FOR_ANY_OTHER = 4 << 30
# Fills a draft with these pins, from the configured indexes or the one at this address.
_Installer = Callable[[Sequence[Pin], Target, Path, str | None], None]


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
    """Both runners share what came as wheels. What was built serves only the place that it was built in."""
    return _finder(target)(pins)


def _finder(target: Target) -> Callable[[Sequence[Pin]], Path]:
    """For a lock of thousands, whose every trial would else look up the settings for each."""
    paths = _paths_for(target)

    def find(pins: Sequence[Pin]) -> Path:
        from_wheels, built = paths(pins)
        return built if _is_built(pins, built) else from_wheels

    return find


def _is_built(pins: Sequence[Pin], built: Path) -> bool:
    return built.is_dir() or any(pin.url and is_source(pin.url) for pin in pins)


def _paths_for(target: Target) -> Callable[[Sequence[Pin]], tuple[Path, ...]]:
    """Gives a layer's path if it comes as wheels, and if it is built."""
    folder = cache.area("layers")
    known = scope.once(("layers", folder, target, index_settings()), dict[tuple[Pin, ...], tuple[Path, ...]])

    def paths(pins: Sequence[Pin]) -> tuple[Path, ...]:
        if (key := tuple(pins)) not in known:
            known[key] = tuple(folder / name for name in _names(pins, target))
        return known[key]

    return paths


def _names(pins: Sequence[Pin], target: Target) -> list[str]:
    main = next((pin for pin in pins if pin.name == "torch"), pins[0])
    key = cache.digest([(*pin.identity, pin.origin()) for pin in pins], target.minor, target.platform)
    keys = key, cache.digest(key, target.image)
    return [main.tree or f"{main.name}-{main.version}-py{target.minor}-{each}" for each in keys]


def layers_like(name: str, version: str, target: Target) -> list[Path]:
    """The builds of this release that are installed for this Python."""
    return list(cache.area("layers").glob(f"{name}-{version}[-+]*py{target.minor}-*"))


def is_installed(lock: Lock) -> bool:
    return all(path.is_dir() for path in map(_finder(lock.target), groups(lock)))


class _HeldLayers(dict[str, Path]):
    """No layer in it is evicted while something, such as a trial's or a warm parent's environment, refers to it."""

    def __init__(self) -> None:
        self.hold = Hold()


def layers_of(lock: Lock) -> dict[str, Path]:
    """Each package's layer, installing those that are missing. They stay for as long as the mapping is kept."""
    layers, find, root = _HeldLayers(), _finder(lock.target), cache.root()
    every = [(pins, find(pins)) for pins in groups(lock)]
    for _, path in every:
        layers.hold.add(root, path)
    missing = [pins for pins, path in every if not path.is_dir()]
    if len(missing) > 1:
        with scope.Pool(8) as pool:
            for done, _ in enumerate(pool.map(lambda pins: _layer(pins, lock.target, layers.hold), missing), 1):
                if not done % _TOLD_EVERY:
                    progress.note(f"installed {done} of {len(missing)} packages")
    for pins, path in every:
        is_ready = not pins[0].tree and cache.use_again(path)
        layer = path if is_ready else _layer(pins, lock.target, layers.hold)
        layers.update(dict.fromkeys((pin.name for pin in pins), layer))
    return layers


def layer_of(pin: Pin, target: Target) -> Path:
    return _layer((pin,), target)


def wheel_layer(pin: Pin, target: Target) -> Path:
    """The layer of a package that must not be built."""
    try:
        return cache.build_once(_paths_for(target)((pin,))[0], partial(_install, (pin,), target, _from_wheels))
    except UvFailed as failure:
        raise Untestable(f"{pin} does not install: {failure.reason}") from None


def _layer(pins: Sequence[Pin], target: Target, hold: Hold | None = None) -> Path:
    from_wheels, built = _paths_for(target)(pins)
    if pins[0].tree:
        # It cannot be installed again from its pin, so it stays for the whole run, even if it has no seal.
        return cache.build_once(built, partial(_gone, pins[0]), vouch=lambda _: True)
    if not _is_built(pins, built):
        with suppress(UvFailed):
            return cache.build_once(from_wheels, partial(_install, pins, target, _from_wheels), hold)
    return cache.build_once(built, partial(_install, pins, target, _from_source), hold)


def _gone(pin: Pin, _draft: Path) -> None:
    raise MachineTrouble(f"The layer of {pin} has left the cache.", "Run the same command again.")


def _install(pins: Sequence[Pin], target: Target, installer: _Installer, draft: Path) -> None:
    for part in dict.fromkeys(pin.index for pin in pins):
        chosen = [pin for pin in pins if pin.index == part]
        address = part and torch_index.address(part)
        if part and not address:
            raise Untestable(f"{chosen[0]} is on PyTorch's index, which REPRO_INDEX_ONLY rules out")
        installer(chosen, target, draft, address)
    (draft / ".lock").unlink(missing_ok=True)


def _run_installer(pins: Sequence[Pin], target: Target, draft: Path, address: str | None, *options: str) -> None:
    command = ["pip", "install", "--quiet", "--no-deps", "--target", str(draft), "-r", "-", *options]
    text = Lock.of(target, pins).requirements_text()
    tampering.install_unspoiled(draft, lambda *more: run_build(target, [*command, *more], stdin=text, index=address))


def _from_wheels(pins: Sequence[Pin], target: Target, draft: Path, address: str | None) -> None:
    install = partial(_run_installer, pins, target, draft, address, "--only-binary", ":all:")
    if all(pin.hashes for pin in pins):
        # The hashes vouch for whatever uv has downloaded before, so the index need not be asked.
        with suppress(UvFailed):
            install("--offline")
            return
    label = _label(pins)
    with progress.Activity(f"downloading {label}{_announce(pins, target, label, draft)}"):
        install()


def _from_source(pins: Sequence[Pin], target: Target, draft: Path, address: str | None) -> None:
    failures = []
    with progress.Activity(f"building {_label(pins)}"):
        for options in _ways_to_build(pins):
            try:
                return _run_installer(pins, target, draft, address, *options)
            except UvFailed as failure:
                failures.append(failure)
    raise Untestable(f"{_label(pins)} does not install: {failures[0].reason}")


def _label(pins: Sequence[Pin]) -> str:
    return str(next((pin for pin in pins if pin.name == "torch"), pins[0]))


def _ways_to_build(pins: Sequence[Pin]) -> Iterator[list[str]]:
    """uv's options for each try. An old sdist often builds only with the tools of its time."""
    yield []
    pin = pins[0]
    if len(pins) == 1 and not pin.url and not pin.index:
        release = index.release_of(index.releases(pin.name), index.parse_version(pin.version))
        if release and release.date:
            cutoff = index.cutoff_after(release.date).isoformat()
            yield ["--exclude-newer", cutoff, "--exclude-newer-package", f"{pin.name}=false"]
            yield oldest_tools()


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
    with scope.Pool(8) as pool:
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
