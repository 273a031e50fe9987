"""Tensor arithmetic that gives the same answer in every torch."""

import zlib
from typing import Any, Dict, Iterator, Sequence

import torch

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_PRIME = 2**31 - 1


def precision_of(dtype: Any) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), str(dtype))


def _hashed(key: str, shape: Sequence[int]) -> Any:
    """Whole numbers below the prime. Random generators change between releases, and integer arithmetic does not."""
    values = torch.arange(torch.Size(shape).numel(), dtype=torch.int64) * 48271
    for turn in "abcd":
        values = (values + zlib.crc32((turn + key).encode())) % _PRIME
        values = values * values % _PRIME
    return values.view(tuple(shape))


def uniform(key: str, shape: Sequence[int]) -> Any:
    """Values from -1 to 1 that depend only on the key and the shape."""
    return (_hashed(key, shape) % 65536).float() / 32768 - 1


def integers(key: str, shape: Sequence[int], low: int, high: int) -> Any:
    return _hashed(key, shape) % max(high - low, 1) + low


def floats_in(value: Any) -> Iterator[Any]:
    """The floating-point tensors in a module's output, in order."""
    if isinstance(value, torch.Tensor):
        if value.is_floating_point() and value.numel():
            yield value
    elif isinstance(value, (dict, list, tuple)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from floats_in(member)


def has_values(tensor: Any) -> bool:
    return bool(tensor.numel()) and tensor.device.type != "meta"


def local(tensor: Any) -> Any:
    """This rank's part of a tensor, outside autograd."""
    tensor = tensor.detach()
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def own_name(name: str) -> str:
    """A name without the levels that wrappers add."""
    return ".".join(part for part in name.split(".") if not part.endswith("_wrapped_module") and part != "_fpw_module")


def state_of(model: Any) -> Dict[str, Any]:
    """Parameters, then buffers, by name."""
    members = [*model.named_parameters(), *model.named_buffers()]
    return {own_name(name): tensor for name, tensor in members}


def owner_of(name: str) -> str:
    return name.rpartition(".")[0] or name
