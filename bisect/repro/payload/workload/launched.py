"""Reads what `accelerate launch` made of the user's config file, from the variables that it sets."""

import os

from .spec import Spec
from .stops import CannotTest


def as_launched(spec: Spec) -> Spec:
    size = int(os.environ.get("WORLD_SIZE", "1"))
    if "world_size" in spec.named and size != spec.world_size:
        raise CannotTest(
            "accelerate started {} of {} ranks. Check distributed_type in {}".format(
                size, spec.world_size, spec.accelerate
            )
        )
    strategy = "fsdp" if _is_on("ACCELERATE_USE_FSDP") else "ddp" if "RANK" in os.environ else "single"
    on_gpus = spec.device == "cuda" or (strategy != "single" and not _is_on("ACCELERATE_USE_CPU"))
    mixed = os.environ.get("ACCELERATE_MIXED_PRECISION", os.environ.get("MIXED_PRECISION"))
    options = {"sync_module_states": _is_on("FSDP_SYNC_MODULE_STATES")} if strategy == "fsdp" else {}
    return spec._replace(
        strategy=strategy,
        strategy_options=options,
        world_size=size,
        device="cuda" if on_gpus else "cpu",
        backend=spec.backend if "backend" in spec.named else "nccl" if on_gpus else "gloo",
        autocast=spec.autocast or (mixed if mixed in ("fp16", "bf16") else None),
    )


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes")
