"""Shrinks a real config.json. Only sizes change, so every release reads the rest as it would the real file."""

import copy
import json
import re
import types
from typing import Any, Dict

from ..workload.tiny import LAYER_KEYS, TOKEN_KEYS, parts_of, smaller_sizes

# The tokenizer and the processor are the real ones, and these must fit them.
_KEPT = TOKEN_KEYS + r"|(.+_)?vocab_size(_per_layer_input)?|n_words|n_token|cutoffs|max_source_positions"
_HEAD_COUNTS = r"(.+_)?(attention_heads|(num|n)_heads?)"
_LAYER_LISTS = r"mlp_only_layers|moe_layers|.*attention_layers|full_attn_idxs|.*_layer_(ids|idx)"
_UNSET_VOCABULARY = 512


def shrunk(real: Dict[str, Any], config: Any, full_width: bool) -> Dict[str, Any]:
    """`config` is `real` as this release reads it, which tells the sizes that the file leaves to their defaults."""
    values = copy.deepcopy(real)
    parts = parts_of(config)
    present = dict(real, **{key: value for key, value in vars(config).items() if key not in real})
    changes = _changes(present, config, full_width)
    for key, value in changes.items():
        if key in real or not _is_derived(key, present):
            values[key] = value
    for key, part in parts.items():
        is_flat = key == "text_config" and key not in real and "hidden_size" in real
        if is_flat:  # The file is from before the text model's sizes had a part of their own.
            flat = {name: value for name, value in real.items() if not name.endswith("_config")}
            values.update(shrunk(flat, part, full_width))
        else:
            given = real.get(key) or real.get(key + "_dict") or _whole(part)
            values[key] = shrunk(given, part, full_width)
            if real.get(key + "_dict"):
                values[key + "_dict"] = values[key]
    for key, part in real.items():
        if key not in parts and key.endswith("_config") and isinstance(part, dict):
            values[key] = shrunk(part, types.SimpleNamespace(), full_width)
    if "num_attention_heads" in changes or "hidden_size" in changes:
        has_sections = "mrope_section" in str(getattr(config, "ignore_keys_at_rope_validation", ""))
        _fit_rotation(values, present, dict(present, **changes), has_sections)
    values.pop("quantization_config", None)
    return values


def _whole(part: Any) -> Dict[str, Any]:
    """A part that the file leaves out has its parent's defaults, which are lost once the part is given."""
    return dict(json.loads(part.to_json_string(use_diff=False)))


def _changes(present: Dict[str, Any], config: Any, full_width: bool) -> Dict[str, Any]:
    view = types.SimpleNamespace(**present)
    view.rope_parameters = view.ignore_keys_at_rope_validation = None  # `_fit_rotation` fits them to the heads.
    view._out_indices = getattr(config, "_out_indices", None) or present.get("out_indices")
    changes = {key: value for key, value in smaller_sizes(view, full_width).items() if not re.fullmatch(_KEPT, key)}
    if present.get("vocab_size", 0) is None:
        changes["vocab_size"] = _UNSET_VOCABULARY
    if not full_width:
        _keep_heads(present, changes)
    depth = next((changes[key] for key in changes if re.fullmatch(LAYER_KEYS, key)), None)
    for key, value in present.items():
        if depth and key not in changes and re.fullmatch(_LAYER_LISTS, key) and _are_numbers(value):
            changes[key] = sorted({min(number, depth - 1) for number in value})
    if "out_indices" in present and "depths" not in changes and len(view._out_indices or ()) == 1 and depth:
        changes = {key: value for key, value in changes.items() if not re.fullmatch(LAYER_KEYS, key)}
    return changes


def _are_numbers(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(type(member) is int for member in value)


def _keep_heads(present: Dict[str, Any], changes: Dict[str, Any]) -> None:
    """The heads divide the width, key-value groups divide the heads, and a head with a size of its own keeps one."""
    is_narrowed = any(re.search("hidden_size|d_model|embd|dim$", key) for key in changes)
    for key, value in present.items():
        if is_narrowed and value == 3 and re.fullmatch(_HEAD_COUNTS, key):
            changes[key] = 4
    if present.get("num_key_value_heads") == present.get("num_attention_heads") == 3 and is_narrowed:
        changes["num_key_value_heads"] = 4
    is_latent = "qk_rope_head_dim" in present or "expand" in present
    if "head_dim" in changes and not is_latent and _has_own_head_size(present):
        changes["head_dim"] = min(2 * changes["head_dim"], present["head_dim"])


def _has_own_head_size(values: Dict[str, Any]) -> bool:
    sizes = [values.get(key) for key in ("head_dim", "num_attention_heads", "hidden_size")]
    return _are_numbers(sizes) and values["head_dim"] * values["num_attention_heads"] != values["hidden_size"]


def _is_derived(key: str, present: Dict[str, Any]) -> bool:
    """Some releases would read such a key and others work it out, and so they would build different models."""
    return key == "layer_types" and not re.search("linear|mamba|conv", str(present[key]))


def _fit_rotation(values: Dict[str, Any], before: Dict[str, Any], after: Dict[str, Any], has_sections: bool) -> None:
    """LongRoPE has a factor for each pair of a head's rotated dimensions, and M-RoPE's sections add up to the pairs."""
    for rope in (values.get("rope_scaling"), values.get("rope_parameters")):
        if not isinstance(rope, dict):
            continue
        for key in ("short_factor", "long_factor"):
            if isinstance(rope.get(key), list):
                rope[key] = rope[key][: len(rope[key]) * _head_size(after) // _head_size(before)]
        if has_sections or rope.get("mrope_section"):
            share = rope.get("partial_rotary_factor") or before.get("partial_rotary_factor") or 1
            pairs, count = int(_head_size(after) * share) // 2, len(rope.get("mrope_section") or "thw")
            rope["mrope_section"] = [(pairs + place) // count for place in reversed(range(count))]


def _head_size(values: Dict[str, Any]) -> int:
    return int(values.get("head_dim") or values["hidden_size"] // values["num_attention_heads"])
