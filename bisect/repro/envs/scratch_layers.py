"""Layers that are a cached one with a few files replaced. They last for one search."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from shutil import copy2
from typing import Self

from repro.envs import cache, holds
from repro.envs.damage import checks
from repro.envs.damage.files import FOLDER, is_bytecode, looks_in
from repro.envs.layers import groups, layer_path
from repro.envs.lock import Lock
from repro.errors import MachineTrouble
from repro.payload.scratch import remove_tree

Files = Mapping[str, bytes | None]
"""By their paths in the layer. None takes one away."""


class Scratch:
    """Removes its layers on leaving, but for those that another run is using too."""

    def __init__(self) -> None:
        self._hold, self._layers = holds.Hold(), set[Path]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hold.release()
        for layer in self._layers:
            with suppress(OSError, MachineTrouble):
                _remove(layer)

    def with_files(self, lock: Lock, package: str, files: Files) -> Lock:
        """The same files give the same lock, so a verdict on it can be reused."""
        pins = next(pins for pins in groups(lock) if any(pin.name == package for pin in pins))
        original, own = layer_path(pins, lock.target), next(pin for pin in pins if pin.name == package)
        contents = {path: None if data is None else sha256(data).hexdigest() for path, data in files.items()}
        layer = cache.area("layers") / f"mixed-{package}-{cache.digest(original.name, contents)}"
        self._hold.add(cache.root(), _use_of(layer))
        self._layers.add(layer)
        cache.build_once(layer, partial(_fill, original, files))
        # The layer holds the rest of its group too, such as torch's CUDA libraries.
        mixed = replace(own, tree=layer.name, url=None, index=None, hashes=())
        return lock.without(*(pin.name for pin in pins)).with_pins(mixed)


def _use_of(layer: Path) -> Path:
    """A run holds every layer that it has used until it ends, so a search holds this name beside it."""
    return layer / "search"


def _remove(layer: Path) -> None:
    hold = holds.Hold()
    doomed = cache.draft_of(layer, hold)
    with holds.claimed(cache.root(), _use_of(layer)) as is_free:
        if is_free:
            layer.rename(doomed)
            checks.unseal(layer)
    remove_tree(str(doomed))


def _fill(original: Path, files: Files, draft: Path) -> None:
    """A replaced file is a new one, and gets no bytecode: a link would lead a write back to the original."""
    stale = {(folder, name.partition(".")[0]) for folder, name in map(os.path.split, files)}
    for path, look in sorted(looks_in(original).items()):
        folder, name = os.path.split(path)
        if look == FOLDER:
            os.mkdir(f"{draft}/{path}")
        elif path not in files and not (is_bytecode(path) and (os.path.dirname(folder), name.split(".")[0]) in stale):
            with suppress(FileNotFoundError):  # Bytecode that another trial was just writing.
                _link(f"{original}/{path}", f"{draft}/{path}")
    for path, data in files.items():
        if data is not None:
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            with (draft / path).open("xb") as file:
                file.write(data)
    for record in draft.glob("*.dist-info/RECORD"):
        _forget_hashes(record, files)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except (OSError, NotImplementedError):
        copy2(source, target, follow_symlinks=False)


def _forget_hashes(record: Path, files: Files) -> None:
    lines = record.read_bytes().decode("utf-8", "replace").splitlines()
    kept = [line for line in lines if line.partition(",")[0] not in files]
    if kept != lines:
        record.unlink()
        rows = [*kept, *(f"{path},," for path, data in files.items() if data is not None)]
        record.write_text("\n".join(rows) + "\n", encoding="utf-8")
