"""In a diagnostic run, notes the torch models that a user's script builds."""

import atexit
import functools
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType
from typing import Any, List, Optional

from .snapshot import note_model

_MOST_MODELS = 12
_MODULE = "torch.nn.modules.module"
_models: List[Any] = []


def start_recording() -> None:
    if _MODULE in sys.modules:
        _watch(sys.modules[_MODULE].Module)
    else:
        sys.meta_path.insert(0, _AfterImport())
    atexit.register(_note_all)


class _AfterImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        spec = PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_then_watch(module: Any) -> None:
                execute(module)
                _watch(module.Module)

            loader.exec_module = execute_then_watch
        return spec


def _watch(base: Any) -> None:
    original = base.__init__

    @functools.wraps(original)
    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        frame = _outermost_constructor(base, sys._getframe(1))
        if frame is not None and frame.f_trace is None and len(_models) < _MOST_MODELS:
            _note_all()  # A wrapper such as DistributedDataParallel is being built, and may not survive it.
            frame.f_trace = _on_return
            sys.settrace(lambda *_: None)

    base.__init__ = initialise


def _outermost_constructor(base: Any, frame: Optional[FrameType]) -> Optional[FrameType]:
    found = None
    while frame is not None:
        if frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), base):
            found = frame
        frame = frame.f_back
    return found


def _on_return(frame: FrameType, event: str, _: Any) -> Any:
    if event == "return":
        sys.settrace(None)
        model = frame.f_locals["self"]
        with suppress(Exception):
            parts = {id(module) for module in model.modules()}
            # Layers that were built first and put together afterwards are one model.
            _models[:] = [known for known in _models if id(known) not in parts or hasattr(known, "config")]
            wraps_known = any(id(known) in parts for known in _models)
            if not wraps_known and (list(model.parameters()) or list(model.buffers())):
                _models.append(model)
        _note_all()
    return _on_return


def _note_all() -> None:
    names: List[str] = []
    for model in _models:
        names.append(type(model).__name__)
        count = names.count(names[-1])
        with suppress(Exception):  # Recording must never change what the script does.
            note_model(model, names[-1] if count == 1 else "{} {}".format(names[-1], count))
