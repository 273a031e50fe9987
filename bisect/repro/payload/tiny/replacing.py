"""Replaces torch's functions in a way that TorchScript and introspection do not notice."""

import contextlib
import functools
import inspect
from typing import Any, Callable, Iterable

import torch

Function = Callable[..., Any]


def replace(owner: Any, names: Iterable[str], wrap: Callable[[Function], Function]) -> None:
    """Those that this torch lacks are left out."""
    for name in names:
        original = getattr(owner, name, None)
        if callable(original):
            stand_in = functools.wraps(original)(wrap(original))
            if inspect.ismodule(owner):  # Pickle finds a function by these.
                stand_in.__module__, stand_in.__qualname__ = owner.__name__, name
            with contextlib.suppress(AttributeError):
                builtins = torch.jit._builtins
                operation = builtins._find_builtin(original)
                if operation:
                    builtins._register_builtin(stand_in, operation)
            setattr(owner, name, stand_in)
