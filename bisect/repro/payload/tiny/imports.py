"""Changes modules as they are imported, so that a process pays only for the libraries that it uses."""

import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Optional, Set

DEVICES_VARIABLE = "REPRO_TINY_DEVICES"
"""How many CUDA devices to emulate: 0 where the trial has real ones. It is set in every trial of `--tiny`."""


def start() -> None:
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())
        for name, module in list(sys.modules.items()):  # A warm parent has imported some already.
            if _is_watched(name):
                _change(name, module)


def emulated_devices() -> int:
    return int(os.environ.get(DEVICES_VARIABLE) or 0)


def _is_watched(name: str) -> bool:
    return name.startswith("transformers.") or (name == "torch" and emulated_devices() > 0)


def _change(name: str, module: Any) -> None:
    if name == "torch":
        from .cuda import emulate

        emulate(emulated_devices())
    else:
        from .calls import redirect

        redirect(module)


class _Watcher:
    def __init__(self) -> None:
        self._finding: Set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        if not _is_watched(name) or name in self._finding:
            return None
        # Other finders watch imports too, and each must have its turn.
        self._finding.add(name)
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.discard(name)
        if spec is not None and getattr(spec.loader, "name", None) == name:  # Any other loader serves many modules.
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_then_change(module: Any) -> None:
                execute(module)
                _change(name, module)

            loader.exec_module = execute_then_change
        return spec
