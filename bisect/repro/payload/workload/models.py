"""Builds the scenario's model, or loads it through `from_pretrained`."""

import contextlib
import os
from typing import Any, Dict, Iterator, List, NamedTuple, Set, Tuple

import torch

from . import checkpoints
from .classes import Classes, find_classes
from .group import Group
from .spec import ModelSpec, Spec
from .stops import CannotTest
from .tensors import DTYPES
from .tiny import fit_task, merged, note_unknown_keys, tiny_config
from .weights import scale_weights, set_portable_weights

_MOST_PARAMETERS = 500_000_000
_SAVED = "saved-model"
_DTYPE_OPTIONS = ("dtype", "torch_dtype")


class Built(NamedTuple):
    model: Any
    # The names and shapes of the weights that were derived so as to be the same in every release.
    portable: Dict[str, List[int]]


def classes_of(spec: ModelSpec) -> Classes:
    if spec.type:
        return find_classes(spec, spec.type)
    saved = checkpoints.saved_config(spec.path or "")
    return find_classes(spec, saved["model_type"], next(iter(saved.get("architectures") or ()), None))


def tiny_model(classes: Classes, overrides: Dict[str, Any], full_width: bool = False) -> Any:
    config = part_for(classes.model, tiny_config(classes, overrides, full_width))
    with bounded(float("inf") if overrides else _MOST_PARAMETERS):
        # From a config, this is what the Auto classes call. It chooses the attention that users get.
        return getattr(classes.model, "_from_config", classes.model)(config, **_attention(config, overrides))


def part_for(model_class: Any, config: Any) -> Any:
    """One tower of a composite model takes only its own part of the config."""
    wanted = getattr(model_class, "config_class", None)
    if isinstance(wanted, type) and not isinstance(config, wanted):
        return next((part for part in vars(config).values() if isinstance(part, wanted)), config)
    return config


def _attention(config: Any, overrides: Dict[str, Any]) -> Dict[str, Any]:
    """Loaders ignore this value in a config, and releases from before there was a choice refuse the argument."""
    chosen = overrides.get("attn_implementation") or overrides.get("_attn_implementation")
    return {"attn_implementation": chosen} if chosen and hasattr(type(config), "_attn_implementation") else {}


def finished(spec: Spec, classes: Classes, group: Group, model: Any) -> Built:
    """Takes a tiny model, or None for real weights, to where training can start."""
    missing = None
    if model is None:
        model, missing = _real_model(spec.model, classes, group)
    portable = set_portable_weights(model, spec.seed, missing) if "outputs_match" in spec.checks else {}
    scale_weights(model, spec.model.scale)
    if spec.model.reload:
        if group.rank == 0:
            os.makedirs(_SAVED, exist_ok=True)
            model.save_pretrained(_SAVED)
        group.barrier()
        model = classes.model.from_pretrained(_SAVED, **_load_options(spec.model, model.config))
    if not any(key in spec.model.load_options for key in _DTYPE_OPTIONS):
        dtype = DTYPES[spec.precision]
        if any(parameter.dtype != dtype for parameter in model.parameters()):
            model.to(dtype)
    if spec.gradient_checkpointing:
        _enable_checkpointing(model)
    return Built(model, portable)


def _real_model(spec: ModelSpec, classes: Classes, group: Group) -> Tuple[Any, Set[str]]:
    """The model, and the names of the weights that its checkpoint lacks."""
    saved = checkpoints.saved_config(spec.path or "")
    note_unknown_keys(classes.config, {key: value for key, value in spec.config.items() if key not in saved})
    values = merged(saved, spec.config)
    config = classes.config.from_dict(checkpoints.known_values(classes.config, values))
    fit_task(config, classes.task, spec.config)
    folder = checkpoints.readable_folder(spec.path or "", convert=group.rank == 0)
    group.barrier()
    model, report = classes.model.from_pretrained(
        folder, config=config, output_loading_info=True, **_load_options(spec, config)
    )
    missing = set(report["missing_keys"])
    # Old releases name the base model's weights without its prefix.
    return model, missing | {model.base_model_prefix + "." + name for name in missing}


def _load_options(spec: ModelSpec, config: Any) -> Dict[str, Any]:
    options = dict(_attention(config, spec.config), **spec.load_options)
    for key in set(_DTYPE_OPTIONS) & set(options):
        name = str(options[key]).replace("torch.", "")
        options[key] = DTYPES.get(name) or getattr(torch, name, name)
    return options


def _enable_checkpointing(model: Any) -> None:
    if getattr(model, "supports_gradient_checkpointing", False):
        model.gradient_checkpointing_enable()
    elif hasattr(model.config, "gradient_checkpointing"):
        model.config.gradient_checkpointing = True
    else:
        raise CannotTest("{} has no gradient checkpointing in this release".format(type(model).__name__))


@contextlib.contextmanager
def bounded(most: float) -> Iterator[None]:
    """Stops a config that did not shrink before its weights fill the machine's memory."""
    register = torch.nn.Module.register_parameter
    total = 0

    def stand_in(module: Any, name: str, param: Any) -> None:
        nonlocal total
        total += param.numel() if type(param) is torch.nn.Parameter else 0
        if total > most:
            raise CannotTest("this model type does not shrink by itself. Give its sizes in model.config")
        register(module, name, param)

    torch.nn.Module.register_parameter = stand_in
    try:
        yield
    finally:
        torch.nn.Module.register_parameter = register
