"""Decides where a rank runs, and refuses what this machine or this torch cannot do."""

import contextlib
import os
import warnings
from typing import Any

import torch

from ..notes import note
from . import emulation
from .group import Group, join
from .spec import Spec
from .stops import CannotTest
from .tensors import DTYPES


def take_place(spec: Spec, joined_by_library: bool) -> Group:
    """Chooses the device and joins the process group."""
    distributed = spec.strategy in ("ddp", "fsdp")
    emulated = lacks_gpus(spec)
    if emulated:
        _emulate(spec)
    device = torch.device("cpu")
    if spec.device == "cuda" and not emulated:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) if distributed else 0)
        torch.cuda.set_device(device)
    _require_precision(spec, device)
    if not distributed:
        return Group(0, 1, device, emulated)
    backend = "gloo" if emulated else spec.backend
    if not torch.distributed.is_available() or not getattr(torch.distributed, "is_{}_available".format(backend))():
        raise CannotTest("this build of torch has no {} backend".format(backend))
    if not joined_by_library:
        join(backend)
    return Group(int(os.environ.get("RANK", "0")), spec.world_size, device, emulated)


def lacks_gpus(spec: Spec) -> bool:
    return spec.device == "cuda" and _gpus() < _wanted(spec)


def _gpus() -> int:
    return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


def _wanted(spec: Spec) -> int:
    return 1 if spec.strategy == "single" else spec.world_size


def _emulate(spec: Spec) -> None:
    needs = "it needs {} GPU{}, and torch sees {}".format(_wanted(spec), "s" * (_wanted(spec) > 1), _gpus())
    if "backend" in spec.named and spec.backend == "nccl":
        raise CannotTest(needs + ". NCCL cannot be emulated")
    if not spec.emulate_devices:
        raise CannotTest(needs + ". `emulate_devices: true` lets the CPU stand in")
    what = "{} GPU{} on the CPU".format(_wanted(spec), "s" * (_wanted(spec) > 1))
    if spec.strategy in ("ddp", "fsdp") and spec.backend == "nccl":
        what += ", with gloo for NCCL"
    note("emulated", what=what)
    if spec.strategy == "data_parallel":
        emulation.emulate_transfers(spec.world_size)
    if spec.autocast not in (None, "fp32"):
        emulation.emulate_autocast()


def _require_precision(spec: Spec, device: Any) -> None:
    if spec.precision == "fp32":
        return
    try:
        matrix = torch.ones(2, 2).to(device, DTYPES[spec.precision]).requires_grad_()
        torch.nn.functional.linear(matrix, matrix, matrix[0]).float().sum().backward()
    except RuntimeError as error:
        raise CannotTest("this torch cannot compute in {} on {}: {}".format(spec.precision, device, error)) from None


def autocast(spec: Spec, group: Group) -> Any:
    """The context of a forward pass."""
    if spec.autocast in (None, "fp32"):
        return contextlib.ExitStack()
    kind = "cuda" if group.emulated else group.device.type
    if hasattr(torch, "autocast"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                context = torch.autocast(kind, dtype=DTYPES[spec.autocast or ""])
            except RuntimeError as error:
                raise CannotTest("{} autocast is refused here: {}".format(spec.autocast, error)) from None
        if context._enabled:
            return context
    elif kind == "cuda" and spec.autocast == "fp16" and hasattr(getattr(torch.cuda, "amp", None), "autocast"):
        context = torch.cuda.amp.autocast()
        context._enabled = True  # Without CUDA, as under emulation, it has switched itself off.
        return context
    raise CannotTest("this torch has no {} autocast on {}".format(spec.autocast, kind))
