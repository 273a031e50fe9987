"""The ranks_agree check: every rank holds the same weights and buffers."""

import ctypes
import zlib
from typing import Any

from .group import Group, ranks_named
from .stops import CheckFailed, FailedElsewhere
from .tensors import has_values, owner_of, state_of

# Each rank updates a normalisation's statistics from its own batch, and DDP aligns them only at the next pass.
_STATISTICS = (".running_mean", ".running_var")


def check_agreement(model: Any, group: Group, when: str, trained: bool = False) -> None:
    """Every rank calls this at the same point. Those that differ from rank 0 fail."""
    state = {name: tensor for name, tensor in state_of(model).items() if not (trained and name.endswith(_STATISTICS))}
    every = group.gather([[name, _digest(tensor)] for name, tensor in state.items()])
    digests = [dict(pairs) for pairs in every]
    differing = [[name for name in {**digests[0], **own} if digests[0].get(name) != own.get(name)] for own in digests]
    if not any(differing):
        return
    names = differing[group.rank]
    if not names:
        raise FailedElsewhere
    others = ranks_named([rank for rank, own in enumerate(differing) if names[0] in own])
    message = "{} differs between rank 0 and {} {}".format(names[0], others, when)
    if len(names) > 1:
        message += ", as do {} more tensors".format(len(names) - 1)
    raise CheckFailed("ranks_agree", when, owner_of(names[0]), message)


def _digest(tensor: Any) -> str:
    values = tensor.detach()
    values = values.full_tensor() if hasattr(values, "full_tensor") else values
    checksum = None
    if has_values(values):
        values = values.cpu().contiguous()
        checksum = zlib.crc32(
            (ctypes.c_char * (values.numel() * values.element_size())).from_address(values.data_ptr())
        )
    return "{} {} {}".format(values.dtype, list(values.shape), checksum)
