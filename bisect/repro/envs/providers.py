"""Which package of a lock, or of the image under it, supplies a module."""

from functools import cached_property
from pathlib import Path

from packaging.version import Version

from repro.envs import index
from repro.envs.holdings import held_by
from repro.envs.layers import layers_of
from repro.envs.lock import Lock
from repro.envs.metadata import Distribution
from repro.envs.overlay import is_held


class Providers:
    def __init__(self, lock: Lock) -> None:
        self.lock = lock
        self.held = held_by(lock.target)

    def of(self, module: str) -> list[str]:
        """Of a dotted name. In a namespace, such as `google`, the package that has most of it."""
        parts = module.split(".")
        if owners := [name for name, modules in self._modules.items() if parts[0] in modules]:
            return owners
        for depth in (3, 2):
            path = "/".join(parts[:depth])
            if owners := [name for name, layer in self._layers.items() if len(parts) > 1 and (layer / path).is_dir()]:
                return owners[:1]
        held = [name for name, each in self.held.items() if parts[0] in each.modules and name not in self._layers]
        return [name for name in held if any(part in name for part in parts[1:2])] or held

    def version_of(self, name: str) -> Version | None:
        """The release that trials have. None for a checkout, a folder or an address."""
        pin, held = self.lock.get(name), self.held.get(name)
        if pin:
            return None if pin.tree or pin.url else index.parse_version(pin.version.partition("+")[0])
        return index.parse_version(held.version.partition("+")[0]) if held and not held.editable else None

    @cached_property
    def _layers(self) -> dict[str, Path]:
        return layers_of(self.lock.without(*(pin.name for pin in self.lock.pins if is_held(pin, self.held))))

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        found = ((name, Distribution.find(layer, name)) for name, layer in self._layers.items())
        return {name: distribution.modules() for name, distribution in found if distribution}
