"""Wraps a model for its strategy."""

import contextlib
import functools
import importlib
import importlib.util
from typing import Any, Dict

import torch

from ..notes import note
from . import emulation
from .group import Group
from .spec import Spec
from .stops import CannotTest


def wrap(spec: Spec, group: Group, model: Any) -> Any:
    if spec.strategy == "data_parallel":
        return torch.nn.DataParallel(model, device_ids=list(range(spec.world_size)))
    if spec.strategy == "ddp":
        devices = [group.device.index] if group.device.type == "cuda" else None
        return torch.nn.parallel.DistributedDataParallel(model, device_ids=devices, **spec.strategy_options)
    if spec.strategy == "fsdp":
        return _sharded(spec, group, model)
    return model


def whole(wrapped: Any, recurse: bool = True) -> Any:
    """A context in which the model's own parameters are whole, and not this rank's shards."""
    if hasattr(wrapped, "summon_full_params"):
        return wrapped.summon_full_params(wrapped, recurse=recurse, writeback=False)
    return contextlib.ExitStack()


def _sharded(spec: Spec, group: Group, model: Any) -> Any:
    if importlib.util.find_spec("torch.distributed.fsdp") is None:
        raise CannotTest("this torch has no FSDP")
    fsdp = importlib.import_module("torch.distributed.fsdp")
    options: Dict[str, Any] = dict(spec.strategy_options)
    for key, kind in (("sharding_strategy", "ShardingStrategy"), ("backward_prefetch", "BackwardPrefetch")):
        if isinstance(options.get(key), str):
            options[key] = getattr(fsdp, kind)[options[key].upper()]
    blocks = set(getattr(model, "_no_split_modules", None) or ())
    policy = getattr(getattr(fsdp, "wrap", None), "transformer_auto_wrap_policy", None)
    if blocks and policy:
        layers = {type(module) for module in model.modules() if type(module).__name__ in blocks}
        options["auto_wrap_policy"] = functools.partial(policy, transformer_layer_cls=layers)
    if group.device.type == "cpu":
        _shard_on_cpu(spec, group)
    if policy:  # It came with `device_id`.
        options["device_id"] = group.device
    return fsdp.FullyShardedDataParallel(model, **options)


def _shard_on_cpu(spec: Spec, group: Group) -> None:
    if emulation.cpu_has_streams() and not spec.strategy_options.get("sync_module_states"):
        return
    if not hasattr(getattr(torch, "cpu", None), "Stream"):
        raise CannotTest("this torch's FSDP needs GPUs, and they cannot be emulated for it")
    if not spec.emulate_devices:
        raise CannotTest(
            "with this torch and these options FSDP needs GPUs. `emulate_devices: true` lets the CPU stand in"
        )
    if not group.emulated:
        note("emulated", what="{} GPUs on the CPU, for FSDP".format(group.size))
    emulation.emulate_streams()
