"""Plans a stand-in: its config, and the name, shape and dtype of each weight in its checkpoint."""

import glob
import json
import os
import re
import tempfile
from typing import Any, Dict, List, Optional, Set

import torch
import transformers

from ..workload.checkpoints import read_safetensors
from ..workload.misfit import is_beyond_sizes
from ..workload.stops import CannotTest
from ..workload.tiny import parts_of
from . import fitness, names, saving, shelf, sizes, tokenizer
from .fitness import Model

_DTYPES = {"bfloat16": "BF16", "float16": "F16"}
Plan = Dict[str, Any]


def plan(folder: str) -> Plan:
    """For a folder of the shelf that has no weights yet. Raises what this release raises for the real config."""
    facts, real = (shelf.read(os.path.join(folder, name)) for name in (shelf.FACTS, shelf.REAL_CONFIG))
    model = Model(os.path.join(folder, shelf.FILES), facts["trusts_code"])
    real = real or _default_config(facts)
    if "model_type" not in real and not real.get("auto_map"):
        real = dict(real, model_type=_family(facts))
    config, unfit, obstacle = model.config(real), None, None
    for full_width in (False, True):
        try:
            values = sizes.shrunk(real, config, full_width)
            built = model.built(values)
        except (Exception, CannotTest) as error:
            obstacle = obstacle or error
            continue
        found = _plan_of(built, values, real, facts)
        failure = model.failure_of(found)
        if failure is None or is_beyond_sizes(failure):
            return found
        unfit = unfit or found
    if unfit:  # The inputs that were made up may be at fault, and the user's own may do.
        return unfit
    model.built(real, on_meta=True)
    raise CannotTest("it does not shrink ({})".format(fitness.summary(obstacle)))


def _family(facts: Dict[str, Any]) -> str:
    family = facts["family"] or names.family_of(facts["name"], list(transformers.CONFIG_MAPPING.keys()))
    if not family:
        raise CannotTest("its name tells no model type that transformers {} knows".format(transformers.__version__))
    return str(family)


def _default_config(facts: Dict[str, Any]) -> Dict[str, Any]:
    family = _family(facts)
    if family not in transformers.CONFIG_MAPPING:
        raise CannotTest("transformers {} has no model type {}".format(transformers.__version__, family))
    config = transformers.CONFIG_MAPPING[family]()
    _take_tokens(config)
    values = dict(json.loads(config.to_json_string()), model_type=family)
    values.pop("transformers_version", None)
    return dict(values, architectures=facts["architectures"]) if facts["architectures"] else values


def _take_tokens(config: Any) -> None:
    """Those of the tokenizer that goes with a default config."""
    if "vocab_size" in vars(config):
        config.vocab_size = max(config.vocab_size or 0, tokenizer.SIZE)
        for number, role in enumerate(list(tokenizer.SPECIAL)[:3]):
            setattr(config, role + "_token_id", number)
    if getattr(config, "is_encoder_decoder", False) and getattr(config, "decoder_start_token_id", None) is None:
        config.decoder_start_token_id = 0
    for part in parts_of(config).values():
        _take_tokens(part)


def _plan_of(model: Any, values: Dict[str, Any], real: Dict[str, Any], facts: Dict[str, Any]) -> Plan:
    dtype = _DTYPES.get(str(real.get("dtype") or real.get("torch_dtype")), "F32")
    tensors = _tensors(model, dtype, facts["weights"])
    tensors.update(_aliases(model, tensors, real, facts["weights"]))
    seeded = {tensor["seed"]: saving.count_of(tensor["shape"]) for tensor in tensors.values() if "seed" in tensor}
    return {
        "config": values,
        "real": real,
        "tensors": _as_really_named(tensors, facts["weights"], model.base_model_prefix),
        "is_default": bool(facts["why"]),
        "architecture": type(model).__name__,
        "parameters": sum(seeded.values()),
    }


def _tensors(model: Any, dtype: str, real_names: Optional[List[str]]) -> Dict[str, Any]:
    """Parameters are seeded. A buffer holds a mask, positions or statistics, so it keeps its values."""
    buffers = {_ending(name) for name, _ in model.named_buffers()}
    buffers -= {_ending(name) for name, _ in model.named_parameters()}
    wanted = buffers if real_names is None else set(map(_ending, real_names))
    tensors = {}
    for name, tensor in _checkpoint(model).items():
        entry: Dict[str, Any] = {"shape": list(tensor.shape)}
        if tensor.is_floating_point() and _ending(name) not in buffers:
            tensors[name] = dict(entry, dtype=dtype, seed=name)
        elif _ending(name) in wanted or _ending(name) not in buffers:
            kind = "F32" if tensor.is_floating_point() else {torch.bool: "BOOL", torch.uint8: "U8"}.get(tensor.dtype)
            tensors[name] = dict(entry, dtype=kind or "I64", values=saving.packed(_flat(tensor), kind or "I64"))
    return tensors


def _flat(tensor: Any) -> List[Any]:
    return list(tensor.reshape(-1).tolist())


def _ending(name: str) -> str:
    return ".".join(re.sub(r"(?<![^.])\d+\.", "", name).split(".")[-2:])


def _checkpoint(model: Any) -> Dict[str, Any]:
    """As this release saves it, since a model's own names for its weights need not be those of its checkpoints."""
    state: Dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        try:
            model.save_pretrained(folder)
            for path in glob.glob(os.path.join(glob.escape(folder), "*.safetensors")):
                state.update(read_safetensors(path))
            for path in glob.glob(os.path.join(glob.escape(folder), "pytorch_model*.bin")):
                state.update(torch.load(path))
        except (Exception, CannotTest):  # Saving may be the very thing that this release has broken.
            state = {}
    if not state:
        first = dict(model.named_parameters(), **dict(model.named_buffers()))
        state = {name: tensor for name, tensor in model.state_dict().items() if name in first}
    return state


def _aliases(
    model: Any, tensors: Dict[str, Any], real: Dict[str, Any], real_names: Optional[List[str]]
) -> Dict[str, Any]:
    """The entries of the weights that this release ties together. Which ones it ties is not for the stand-in to say."""
    groups: Dict[int, List[str]] = {}
    for name, tensor in model.state_dict(keep_vars=True).items():
        groups.setdefault(id(tensor), []).append(name)
    listed: Set[str] = {names.plain(name, model.base_model_prefix) for name in real_names or ()}
    found = {}
    for group in groups.values():
        saved = next((tensors[name] for name in group if "seed" in tensors.get(name, ())), None)
        for name in group if saved and len(group) > 1 else ():
            is_own = real.get("tie_word_embeddings") is False and name.endswith("lm_head.weight")
            if is_own or name in tensors or names.plain(name, model.base_model_prefix) in listed:
                found[name] = dict(saved or {}, **({"seed": name} if is_own else {}))
    return found


def _as_really_named(tensors: Dict[str, Any], real_names: Optional[List[str]], prefix: str) -> Dict[str, Any]:
    """Old spellings take another way through the loading code, so the stand-in has them if the real checkpoint does."""
    spelt = {names.plain(name, prefix): name for name in real_names or ()}
    renamed = {spelt.get(names.plain(name, prefix)): tensor for name, tensor in tensors.items()}
    is_complete = None not in renamed and len(renamed) == len(tensors)
    return {str(name): tensor for name, tensor in renamed.items()} if is_complete else tensors
