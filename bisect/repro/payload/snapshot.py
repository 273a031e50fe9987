"""Records what a model is made of, so that two trials can be compared."""

from typing import Any, Dict, List

from .notes import note

_MOST_TENSORS = 5000


def note_model(model: Any, label: str) -> None:
    """A later note with the same label replaces an earlier one."""
    tensors: Dict[str, List[Any]] = {}
    for prefix, module in model.named_modules():
        unsaved = getattr(module, "_non_persistent_buffers_set", ())
        for role, members in (("parameter", module._parameters), ("buffer", module._buffers)):
            for name, tensor in members.items():
                if tensor is not None and len(tensors) < _MOST_TENSORS:
                    full_name = prefix + "." + name if prefix else name
                    tensors[full_name] = [role, str(tensor.dtype), _shape(tensor), name not in unsaved]
    note("model", label=label, tensors=tensors, config=_config(model))


def _shape(tensor: Any) -> List[int]:
    try:
        return [int(size) for size in tensor.shape]
    except RuntimeError:  # A lazy module's parameter has no shape yet.
        return []


def _config(model: Any) -> Dict[str, str]:
    values = getattr(getattr(model, "config", None), "__dict__", {})
    plain = (bool, int, float, str, list, tuple, dict, type(None))
    return {str(key): repr(value)[:200] for key, value in values.items() if isinstance(value, plain)}
