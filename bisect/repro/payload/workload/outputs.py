"""The payload's half of the outputs_match check: a short sketch of every module's output, for `repro` to compare."""

import functools
from typing import Any, Callable, Dict, List

import torch

from .tensors import floats_in, integers

_BUCKETS = 48
_MOST_MODULES = 2000
# Larger values are masks, whose size is a matter of taste.
_LARGEST = 1e8


def sketch(tensor: Any) -> Dict[str, Any]:
    """Sums of the elements under fixed random signs. Two sketches lie about as far apart as their tensors."""
    values = tensor.detach().cpu().double().reshape(-1)
    undefined = int(torch.isnan(values).sum())
    values = torch.where(values.abs() < _LARGEST, values, torch.zeros_like(values))
    values = torch.cat([values, values.new_zeros(-len(values) % _BUCKETS)])
    sums = (values * _signs(len(values))).view(-1, _BUCKETS).sum(0)
    return {
        "shape": [size for size in tensor.shape if size != 1],
        "nan": undefined,
        "sums": [float("{:.8g}".format(value)) for value in sums.tolist()],
    }


@functools.lru_cache(maxsize=8)
def _signs(count: int) -> Any:
    return (integers("signs", (count,), 0, 2) * 2 - 1).double()


def sketch_forward(model: Any, forward: Callable[[], Any]) -> Dict[str, Any]:
    """The sketch of the model's first output, and that of each module's first call, in the order in which they end."""
    modules: Dict[str, Dict[str, Any]] = {}

    def see(name: str, module: Any, inputs: Any, output: Any) -> None:
        first = next(floats_in(output), None)
        if first is not None and name not in modules and len(modules) < _MOST_MODULES:
            modules[name] = dict(sketch(first), name=name)

    hooks: List[Any] = [
        module.register_forward_hook(functools.partial(see, name))
        for name, module in model.named_modules()
        if name and not isinstance(module, torch.jit.ScriptModule)
    ]
    try:
        output = forward()
    finally:
        for hook in hooks:
            hook.remove()
    return {"output": dict(sketch(next(floats_in(output))), name=type(model).__name__), "modules": [*modules.values()]}
