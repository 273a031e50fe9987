"""The finite check: weights, activations, the loss and gradients hold no NaN and no infinity."""

import functools
from typing import Any, List, NamedTuple, Optional

import torch

from .emulation import cuda_autocast_dtype
from .group import Group, ranks_named
from .stops import CheckFailed, FailedElsewhere
from .tensors import floats_in, has_values, local, own_name, owner_of, precision_of


class _Sighting(NamedTuple):
    name: str
    value: str
    ran_in: str


def _worst(tensor: Any) -> Optional[str]:
    """NaN, inf or -inf, in that order, if the tensor holds one."""
    values = local(tensor)
    if not values.is_floating_point() or not has_values(values) or values.is_sparse:
        return None
    values = values if values.dtype == torch.float64 else values.float()
    if bool(torch.isfinite(values).all()):
        return None
    return "NaN" if bool(torch.isnan(values).any()) else "inf" if bool((values == float("inf")).any()) else "-inf"


def check_weights(model: Any, group: Group, when: str) -> None:
    """Every rank calls this at the same point. A buffer may hold infinities, as masks do."""
    members = [(name, p) for name, p in model.named_parameters() if _worst(p)]
    members += [(name, buffer) for name, buffer in model.named_buffers() if _worst(buffer) == "NaN"]
    counts = group.gather(len(members))
    if not any(counts):
        return
    if not members:
        raise FailedElsewhere
    name, tensor = own_name(members[0][0]), members[0][1]
    fine = [rank for rank, count in enumerate(counts) if not count]
    message = "{}, {}{} ({}) holds {}".format(
        when,
        "the weights of {} are finite, but ".format(ranks_named(fine)) if fine else "",
        name,
        precision_of(tensor.dtype),
        _worst(tensor),
    )
    if len(members) > 1:
        message += " and {} more tensors are not finite".format(len(members) - 1)
    raise CheckFailed("finite", "weights " + when, owner_of(name), message)


class Watch:
    """Hooks that remember where non-finite values first appear. They raise nothing, since they may run in threads."""

    def __init__(self, model: Any, asked: str, emulated: bool) -> None:
        self._model = model
        self._asked = asked
        self._emulated = emulated
        self._activations: List[_Sighting] = []
        self._gradients: List[_Sighting] = []
        for name, module in model.named_modules():
            if name and not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_hook(functools.partial(self._see_output, name))
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                parameter.register_hook(functools.partial(self._see_gradient, name))

    def _see_output(self, name: str, module: Any, inputs: Any, output: Any) -> None:
        for position, tensor in enumerate(floats_in(output)):
            value = _worst(tensor)
            # Only the first output is the activation. The others carry masks and biases, where -inf belongs.
            if value == "NaN" or (value and position == 0):
                dtype = (self._emulated and cuda_autocast_dtype()) or tensor.dtype
                self._activations.append(_Sighting(name, value or "", precision_of(dtype)))
                return

    def _see_gradient(self, name: str, gradient: Any) -> None:
        value = None if self._gradients or gradient is None else _worst(gradient)
        if value:
            self._gradients.append(_Sighting(own_name(name), value, precision_of(gradient.dtype)))

    def check_forward(self, loss: Any = None) -> None:
        seen, self._activations = self._activations, []
        lost = None if loss is None else _worst(loss)
        # A -inf that does no harm further on is a mask.
        if seen and (lost or any(sighting.value != "-inf" for sighting in seen)):
            first = seen[0]
            message = "{} is the first module to give {}: {}".format(first.name, first.value, self._dtypes(first))
            if lost:
                message = "the loss is {}. {}".format(lost, message)
            raise CheckFailed("finite", "activations", first.name, message)
        if lost:
            name = type(self._model).__name__
            dtypes = self._dtypes(_Sighting(name, lost, precision_of(loss.dtype)))
            raise CheckFailed(
                "finite", "loss", name, "the loss is {}, from finite activations: {}".format(lost, dtypes)
            )

    def check_gradients(self) -> None:
        # FSDP replaces the hooked parameters, and a reduction can overflow by itself.
        for name, parameter in reversed(list(self._model.named_parameters())):
            self._see_gradient(name, parameter.grad)
        if self._gradients:
            first = self._gradients[0]
            message = "the gradient of {} ({}) is the first to hold {}".format(first.name, first.ran_in, first.value)
            raise CheckFailed("finite", "gradients", owner_of(first.name), message)

    def _dtypes(self, sighting: _Sighting) -> str:
        if sighting.ran_in == self._asked:
            return "it ran in " + self._asked
        return "{} was asked for, and it ran in {}".format(self._asked, sighting.ran_in)
