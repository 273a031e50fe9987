"""Shrinks a model type's default config, by what each key's name says about its role."""

import contextlib
import difflib
import inspect
import re
from typing import Any, Dict, Iterator, Optional, Tuple

from ..notes import note
from .classes import Classes

_WIDTH = 64
_HEADS = 4
_LAYERS = 2
_VOCABULARY = 256

LAYER_KEYS = (
    r"(num|n)_(hidden_|encoder_|decoder_|text_|vision_)?(layers?|blocks)|(en|de)coder_(num_(hidden_)?)?layers"
    r"|depth|layers|[lxr]_layers|speech_(en|de)coder_layers|t2u_(en|de)coder_layers"
)
# The first pattern that matches a whole key gives its largest value.
_LIMITS = (
    (LAYER_KEYS, _LAYERS),
    (r"first_k_dense_replace|n_group|topk_group|num_dense_layers|(n|num)_shared_experts", 1),
    (r"num_kv_shared_layers", 0),
    (r"num_experts_per_tok(en)?|moe_(top_?)?k|top_k_experts|num_selected_experts|experts_per_token", 2),
    (r"(.+_)?(n|num)_(local_|routed_)?experts", 4),
    (r"num_(key_value|kv)_heads|n_head_kv|kv_n_heads", 2),
    (r".+_num_(key_value|kv)_heads", _HEADS),
    (r"(.+_)?(attention_heads|(num|n)_heads?)|mamba_n_groups|n_groups", _HEADS),
    (r"qk_(rope|nope)_head_dim|rotary_dim", _WIDTH // _HEADS // 2),
    (r"(.+_)?(head_(dim|size)|d_head|dim_head|d_kv)|kv_channels|.+_lora_rank", _WIDTH // _HEADS),
    (r"(.+_)?(intermediate_(size|dim)|ffn_dim|ffn_hidden_size|mlp_dim)(_.+)?|d_ff|dff|[dn]_inner", 2 * _WIDTH),
    (
        r"(.+_)?(hidden_(size|dim)|embed_dim|embedding_(size|dim)|emb_dim|projection_dim|d_model)(_global)?"
        r"|n_embd|n_embed|d_embed|dim|word_embed_proj_dim|pooler_output_size|lru_width|hidden_size_per_layer_input",
        _WIDTH,
    ),
    (r"(.+_)?vocab_size(_per_layer_input)?|n_words|n_token", _VOCABULARY),
    (r"upsample_groups", _WIDTH),
    (r"max_source_positions", 64),
    (r"num_conv_pos_embeddings|mamba_d_state|(ssm_)?state_size", 16),
    (r"(mamba_)?chunk_size", 16),
)
_UNSET_BUT_NEEDED = ("vocab_size", "num_experts_per_tok", "n_routed_experts", "n_shared_experts")
# Some releases derive these and others store them. Any real difference shows in the shapes of the weights.
_SEEN_IN_SHAPES = ("head_dim", "num_key_value_heads")
TOKEN_KEYS = r".*_token_(id|index)s?|(bos|eos|pad|unk|mask)_index|(begin_)?suppress_tokens"


def tiny_config(classes: Classes, overrides: Dict[str, Any], full_width: bool = False) -> Any:
    """With `full_width`, only the depth and the vocabulary shrink."""
    values = _shrunk(classes.config, classes.config(), full_width)
    aliases = getattr(classes.config, "attribute_map", {})
    values = merged(values, {aliases.get(key, key): value for key, value in overrides.items()})
    config = _made(classes.config, values)
    note_unknown_keys(classes.config, overrides)
    _fit_tokens(config, vocabulary_of(config) or _VOCABULARY)
    fit_task(config, classes.task, overrides)
    return config


def tiny_sizes(classes: Classes) -> Dict[str, Any]:
    """What the workload changes in the default config. Releases in which this differs have different models."""

    def flat(values: Dict[str, Any], prefix: str) -> Iterator[Tuple[str, Any]]:
        for key, value in values.items():
            if isinstance(value, dict):
                yield from flat(value, prefix + key + ".")
            elif type(value) is int and key not in _SEEN_IN_SHAPES:
                yield prefix + key, value

    return dict(flat(_shrunk(classes.config, classes.config(), full_width=False), ""))


def note_unknown_keys(config_class: Any, overrides: Dict[str, Any]) -> None:
    """A config keeps any key that it is given. It is no error, since an older release may just lack the key."""
    if not overrides:
        return
    known = set(_arguments(config_class)).union(dir(config_class), getattr(config_class, "attribute_map", ()))
    with contextlib.suppress(Exception):  # Some configs have no defaults.
        known.update(vars(config_class()))
    for key in sorted(set(overrides) - known - {"attn_implementation"}):
        close = difflib.get_close_matches(key, known, n=1)
        text = "`model.config.{}` is no key of {}, in at least one release".format(key, config_class.__name__)
        note("caution", about=key, text=text + (". Did you mean {}?".format(close[0]) if close else ""))


def fit_task(config: Any, task: str, overrides: Dict[str, Any]) -> None:
    """Fills in what a head needs and a default config leaves out."""
    text = getattr(config, "text_config", None) or config
    if task in ("classification", "seq2seq", "masked-lm") and getattr(text, "pad_token_id", None) is None:
        text.pad_token_id = 0
    if task == "seq2seq" and getattr(config, "decoder_start_token_id", None) is None:
        config.decoder_start_token_id = text.pad_token_id
    if task == "causal-lm" and "is_decoder" not in overrides and _is_encoder(config):
        config.is_decoder = True


def _is_encoder(config: Any) -> bool:
    return hasattr(config, "is_decoder") and (hasattr(config, "type_vocab_size") or hasattr(config, "attn_layers"))


def merged(values: Dict[str, Any], overrides: Dict[str, Any]) -> Dict[str, Any]:
    """Sub-configs are merged key by key. Any other value, a mapping included, is replaced whole."""
    result = dict(values)
    for key, value in overrides.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested and not key.startswith(("rope", "id2", "label2")) else value
    return result


def vocabulary_of(config: Any) -> Optional[int]:
    for part in (getattr(config, "text_config", None), config, *parts_of(config).values()):
        size = getattr(part, "vocab_size", None) or getattr(part, "src_vocab_size", None)
        if isinstance(size, int):
            return size
    return None


def parts_of(config: Any) -> Dict[str, Any]:
    return {key: value for key, value in vars(config).items() if hasattr(value, "to_json_string")}


def _arguments(config_class: Any) -> Dict[str, Any]:
    """What the constructor takes, with its defaults. Many only pass their arguments on to a parent."""
    parents = [parent for parent in reversed(config_class.__mro__) if hasattr(parent, "to_json_string")]
    signatures = [inspect.signature(parent.__init__).parameters for parent in parents]
    return {key: parameter.default for parameters in signatures for key, parameter in parameters.items()}


def _made(config_class: Any, values: Dict[str, Any]) -> Any:
    accepted = _arguments(config_class)
    # Composite configs once took each part as `text_config_dict`.
    renamed = {key + "_dict" if key + "_dict" in accepted else key: value for key, value in values.items()}
    return config_class(**_copied(renamed))


def _copied(value: Any) -> Any:
    """Constructors pop from the mappings that they are given."""
    return {key: _copied(member) for key, member in value.items()} if isinstance(value, dict) else value


def _shrunk(config_class: Any, default: Any, full_width: bool) -> Dict[str, Any]:
    """Constructor arguments. Keys that a constructor derives are left to it, unless they come out large anyway."""
    accepted = _arguments(config_class)
    smaller = smaller_sizes(default, full_width)
    values = {key: value for key, value in smaller.items() if key in accepted and accepted[key] is not None}
    values.update((key, smaller[key]) for key in smaller if key in accepted and _mixes_kinds(smaller[key]))
    for key, part in parts_of(default).items():
        values[key] = _part_values(part, full_width)
    try:
        derived = smaller_sizes(_made(config_class, values), full_width)
    except Exception:
        derived = smaller
    return dict({key: value for key, value in derived.items() if key in accepted}, **values)


def _mixes_kinds(value: Any) -> bool:
    """A hybrid's layers, of which two in the constructor's own order might hold no attention."""
    return isinstance(value, list) and bool(re.search("linear|mamba|conv", str(value))) and value[0] != value[-1]


def _part_values(part: Any, full_width: bool) -> Dict[str, Any]:
    """A parent's defaults for its part can differ from the part's own, and are lost once the part is given."""
    try:
        own = vars(type(part)())
    except Exception:
        own = {}
    accepted = _arguments(type(part))
    values = {key: value for key, value in vars(part).items() if key in accepted and own.get(key) != value}
    for key in ("out_features", "out_indices"):
        if getattr(part, "_" + key, None) is not None:
            values.pop(key, None)
            values["out_indices"] = list(part._out_indices)
    smaller = smaller_sizes(part, full_width)
    values.update((key, smaller[key]) for key in list(values) if key in smaller)
    values.update(_shrunk(type(part), part, full_width))
    if "out_indices" in values:  # They count layers, which therefore stay.
        values.update((key, value) for key, value in vars(part).items() if re.fullmatch(LAYER_KEYS, key))
    if getattr(part, "model_type", ""):
        values["model_type"] = part.model_type
    return values


def smaller_sizes(config: Any, full_width: bool) -> Dict[str, Any]:
    present = {key: value for key, value in vars(config).items() if not key.startswith("_")}
    # The widths of a model in stages depend on each other, and are modest.
    staged = any(isinstance(present.get(key), (list, tuple)) for key in ("depths", "hidden_sizes", "num_heads"))
    indexed = any(re.search("_(indexes|indices|idx)$", key) and present[key] for key in present) or (
        len(getattr(config, "_out_indices", None) or ()) > 1
    )
    smaller: Dict[str, Any] = {}
    for key, value in present.items():
        limit = next((limit for pattern, limit in _LIMITS if re.fullmatch(pattern, key)), None)
        is_depth = bool(re.fullmatch(LAYER_KEYS, key))
        special = _special_size(key, value, full_width)
        if special is not None:
            smaller[key] = special
        elif value is None and key in _UNSET_BUT_NEEDED:
            smaller[key] = limit
        elif type(value) is not int or limit is None or (is_depth and (indexed or staged)):
            continue
        elif value > limit and (is_depth or limit == _VOCABULARY or not (staged or full_width)):
            smaller[key] = limit
    _keep_ratios(present, smaller)
    if "coordinate_size" in present:  # Boxes are embedded in parts that add up to the width.
        smaller.pop("hidden_size", None)
    if (
        "mrope_section" in str((present.get("rope_parameters"), getattr(config, "ignore_keys_at_rope_validation", "")))
        and "hidden_size" in smaller
    ):
        # Rotary sections add up to the size of a head, which therefore stays.
        smaller.pop("head_dim", None)
        head = present.get("head_dim") or present["hidden_size"] // present.get("num_attention_heads", 1)
        smaller["hidden_size"] = min(_HEADS * head, present["hidden_size"])
    depths = {present[key] for key in smaller if re.fullmatch(LAYER_KEYS, key)}
    for key, value in present.items():
        if isinstance(value, (list, tuple)) and len(value) in depths and re.search("layer|types|window", key):
            # A hybrid keeps one layer of each of its first two kinds.
            smaller[key] = [value[0], next((kind for kind in value if kind != value[0]), value[0])]
    smaller.update(_tokens_within(present, _VOCABULARY) if any("vocab_size" in key for key in smaller) else {})
    return smaller


def _special_size(key: str, value: Any, full_width: bool) -> Any:
    """The smaller value of a key that has no plain limit. None for any other."""
    if key in ("depths", "block_sizes") and isinstance(value, (list, tuple)) and _are_counts(value):
        return [min(depth, _LAYERS) for depth in value]
    if key == "cutoffs" and isinstance(value, list):
        return [_VOCABULARY // 4, _VOCABULARY // 2]
    if key == "conv_dim" and isinstance(value, (list, tuple)) and not full_width:
        return [32] * len(value)
    if key in ("attn_layer_period", "attn_layer_offset", "expert_layer_period") and type(value) is int:
        return min(value, _LAYERS - key.endswith("offset"))
    return [_WIDTH // 2] * 2 if key == "axial_pos_embds_dim" and not full_width else None


def _are_counts(values: Any) -> bool:
    return all(type(value) is int for value in values)


def _keep_ratios(present: Dict[str, Any], smaller: Dict[str, Any]) -> None:
    """Sizes that are tied to others in the default stay tied."""
    now = dict(present, **smaller)
    heads = "num_attention_heads"
    for key in smaller:
        if re.fullmatch(r"num_(key_value|kv)_heads", key) and present[key] == present.get(heads):
            smaller[key] = now[heads]
    if "qk_rope_head_dim" in smaller and present.get("head_dim") == present["qk_rope_head_dim"]:
        smaller["head_dim"] = smaller["qk_rope_head_dim"]
    for count, size in (("mamba_n_heads", "mamba_d_head"), ("num_heads", "head_dim")):
        expand = present.get("mamba_expand") or present.get("expand")
        if expand and count in smaller and "hidden_size" in smaller and type(present.get(size)) is int:
            smaller[size] = int(expand * now["hidden_size"]) // now[count]
    if present.get("num_key_value_heads", 0) is None and type(now.get(heads)) is int:
        smaller["num_key_value_heads"] = now[heads]
    if present.get("head_dim", 0) is None and type(now.get(heads)) is type(now.get("hidden_size")) is int:
        smaller["head_dim"] = now["hidden_size"] // now[heads]
    if "attention_types" in present and "num_layers" in smaller:
        smaller["attention_types"] = [[present["attention_types"][0][0], 1]]


def _tokens_within(present: Dict[str, Any], vocabulary: int) -> Dict[str, Any]:
    def within(token: Any) -> Any:
        if isinstance(token, (list, tuple)):
            return [within(member) for member in token]
        return vocabulary - 1 - token % max(vocabulary // 4, 1) if type(token) is int and token >= vocabulary else token

    tokens = {key: value for key, value in present.items() if re.fullmatch(TOKEN_KEYS, key)}
    return {key: within(value) for key, value in tokens.items() if within(value) != value}


def _fit_tokens(config: Any, vocabulary: int) -> None:
    own = vars(config).get("vocab_size")
    for key, value in _tokens_within(vars(config), own if type(own) is int else vocabulary).items():
        setattr(config, key, value)
    for part in parts_of(config).values():
        _fit_tokens(part, vocabulary)
