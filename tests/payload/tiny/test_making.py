"""The parts of a stand-in that need no torch: its sizes, its weights and its family."""

import json
import struct
from types import SimpleNamespace

import numpy
import pytest

from repro.payload.tiny import names, saving, sizes
from repro.scenario.tiny import lacks_tiny, wants_tiny

FAMILIES = ["llama", "gemma", "gemma2", "t5", "bert", "roberta", "xlm-roberta", "opt", "qwen2", "qwen2_vl", "phi3"]
LLAMA = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "vocab_size": 128256,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "eos_token_id": [128001, 128009],
    "rope_theta": 5e5,
}


def shrunk(real, **derived):
    return sizes.shrunk(real, SimpleNamespace(**real, **derived), full_width=False)


def test_only_sizes_change_so_the_vocabulary_and_the_tokens_stay():
    smaller = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    assert shrunk(LLAMA) == LLAMA | smaller | {"num_attention_heads": 4, "num_key_value_heads": 2}


@pytest.mark.parametrize(("heads", "groups", "tiny"), [(32, 32, 4), (9, 3, 2), (8, 1, 1), (3, 3, 4)])
def test_key_value_groups_stay_of_their_kind_and_divide_the_heads(heads, groups, tiny):
    values = shrunk(LLAMA | {"num_attention_heads": heads, "num_key_value_heads": groups})
    assert (values["num_attention_heads"], values["num_key_value_heads"]) == (4, tiny)


def test_a_head_has_a_size_of_its_own_only_if_the_real_one_has():
    assert [shrunk(LLAMA | {"head_dim": size})["head_dim"] for size in (128, 256)] == [16, 32]


def test_both_kinds_of_layer_stay_unless_only_this_release_lists_them():
    kinds = (["sliding_attention"] * 3 + ["full_attention"]) * 8
    assert shrunk(LLAMA | {"layer_types": kinds})["layer_types"] == ["sliding_attention", "full_attention"]
    assert "layer_types" not in shrunk(LLAMA, layer_types=kinds)


def test_rotary_factors_and_sections_follow_the_head():
    rope = shrunk(LLAMA | {"rope_scaling": {"long_factor": [1.5] * 64, "mrope_section": [16, 24, 24]}})["rope_scaling"]
    assert (len(rope["long_factor"]), sum(rope["mrope_section"]), len(rope["mrope_section"])) == (8, 8, 3)


def test_experts_and_parts_shrink_and_quantization_goes():
    text = LLAMA | {"num_local_experts": 128, "num_experts_per_tok": 8}
    values = shrunk({"text_config": text, "image_token_id": 128200, "quantization_config": {"bits": 4}})
    part = values.pop("text_config")
    assert (part["hidden_size"], part["num_local_experts"], part["num_experts_per_tok"]) == (64, 4, 2)
    assert values == {"image_token_id": 128200}


def read(path):
    data = path.read_bytes()
    start = 8 + struct.unpack("<Q", data[:8])[0]
    kinds = {"F32": "<f4", "F16": "<f2", "I64": "<i8"}
    return {
        name: numpy.frombuffer(data[start:][slice(*entry["data_offsets"])], kinds[entry["dtype"]])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def test_weights_follow_from_their_seed_in_any_dtype_and_buffers_keep_their_values(tmp_path):
    matrix = {"shape": [64, 64], "dtype": "F32", "seed": "a.weight"}
    tensors = {
        "a": matrix,
        "half": matrix | {"dtype": "F16"},
        "b": matrix | {"seed": "b.weight"},
        "norm": {"shape": [63], "dtype": "F16", "seed": "norm.weight"},
        "positions": {"shape": [3], "dtype": "I64", "values": saving.packed([0, 1, 2], "I64")},
    }
    saving.save_weights(tensors, str(tmp_path / "weights"))
    found = read(tmp_path / "weights")
    assert (found["a"] == found["half"]).all() and (found["a"] != found["b"]).any()
    assert found["a"].std() == pytest.approx(1 / 8, rel=0.05) and abs(found["norm"] - 1).max() < 0.11
    assert list(found["positions"]) == [0, 1, 2]


def test_a_plan_that_would_fill_the_disk_is_refused(tmp_path):
    with pytest.raises(ValueError, match="over 200,000,000"):
        saving.save_weights({"a": {"shape": [1 << 20] * 2, "dtype": "F32", "seed": "a"}}, str(tmp_path / "weights"))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("meta-llama/Llama-2-7b-hf", "llama"),
        ("google/gemma-2b", "gemma"),
        ("google/gemma-2-9b-it", "gemma2"),
        ("acme/xlm-roberta-tuned", "xlm-roberta"),
        ("Qwen/Qwen2.5-0.5B", "qwen2"),
        ("Qwen/Qwen2-VL-7B", "qwen2_vl"),
        ("/data/vicuna-13b/checkpoint-500", "llama"),
        ("acme/adopted-albertine", None),
    ],
)
def test_a_name_tells_its_family_by_whole_words(name, family):
    assert names.family_of(name, FAMILIES) == family


def test_a_script_or_its_failure_tells_that_it_needs_stand_ins():
    assert all(map(wants_tiny, ["M.from_pretrained(name)", "x.to('cuda:0')", "p = pipeline('fill-mask')"]))
    assert not any(map(wants_tiny, ["make_pipeline(Scaler())", "redis.pipeline()", "print('barracuda')"]))
    assert lacks_tiny("AssertionError: Torch not compiled with CUDA enabled") and not lacks_tiny("KeyError: 'cuda'")
