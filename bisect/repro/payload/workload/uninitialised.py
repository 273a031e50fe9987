"""Fills new memory with NaN, so that a tensor that nothing initialises is non-finite every time."""

import contextlib
import ctypes
from typing import Any, Callable, Iterator

import torch

from .tensors import has_values

_M_PERTURB = -6


@contextlib.contextmanager
def poisoned_allocator() -> Iterator[None]:
    """Only for loading. Some CPU kernels multiply their own uninitialised padding by zero, and would give NaN."""
    # glibc fills what it hands out with the complement of this value's low byte, and 0xFF... is NaN in every dtype.
    # That reaches what Python cannot: `torch.Tensor(2, 3)`, as old releases make their weights.
    tune = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    tune(_M_PERTURB, 0x100)
    try:
        yield
    finally:
        tune(_M_PERTURB, 0xFF)  # From now on zeros, or those kernels would be handed what is left of the NaN.


def poison_empty_tensors() -> None:
    for owner, name in ((torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (torch.Tensor, "new_empty")):
        setattr(owner, name, _filling(owner, name))


def _filling(owner: Any, name: str) -> Callable[..., Any]:
    allocate = getattr(owner, name)

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        tensor = allocate(*args, **kwargs)
        if type(tensor) is torch.Tensor and tensor.is_floating_point() and has_values(tensor) and not tensor.is_sparse:
            tensor.data.fill_(float("nan"))
        return tensor

    # TorchScript, which some models use, finds an operation by the identity of its function.
    register = getattr(getattr(torch.jit, "_builtins", torch.jit), "_register_builtin", None)
    if register and owner is torch:
        register(stand_in, "aten::" + name)
    return stand_in
