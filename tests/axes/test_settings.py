from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from repro.axes.settings import setting_values
from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.overrides import setting_names

SCENARIO = Scenario.model_validate(
    {"model": {"type": "gpt2"}, "strategy": "ddp", "world_size": 4, "precision": "fp16", "python": "3.9"}
)


@pytest.mark.parametrize(
    ("key", "good", "bad", "labels"),
    [
        ("world_size", None, None, "1 2 3 4"),
        ("world_size", "6", "3", "3 4 5 6"),
        ("shm_size", "1 GB", "64MiB", "64m 128m 256m 512m 1g"),
        ("shm_size", "300m", None, "64m 128m 256m 300m"),
        ("shm_size", None, None, "64m 128m 256m 512m 1g 2g 4g 8g 16g"),
        ("precision", None, None, "fp32 bf16 fp16"),
        ("precision", "Float32", "bfloat16", "fp32 bf16"),
        ("python", "3.8", "3.11", "3.8 3.9 3.10 3.11"),
        ("python", "3.10.13", "3.10.2", "3.10.2 3.10.13"),
        ("python", None, None, "3.6 3.7 3.8 3.9"),
        ("env.THREADS", "1", "3", "1 2 3"),
        ("env.MODE", "unset", "007", "null 007"),
        ("model.config.n_layer", "2", "5", "2 3 4 5"),
        ("config.use_cache", None, "True", "false true"),
        ("trainer", "false", "true", "null true"),
        ("strategy", "single", None, "single ddp"),
    ],
)
def test_the_values_follow_from_the_ends(key, good, bad, labels):
    values = setting_values(SCENARIO, key, good, bad)
    assert values.labels == tuple(labels.split())
    assert {values.good, values.bad} <= {None, 0, len(values.labels) - 1}


def test_fractions_that_span_magnitudes_are_spaced_by_ratio():
    labels = setting_values(SCENARIO, "config.layer_norm_epsilon", "0.0001", "1.0").labels
    assert {"0.001", "0.01", "0.1"} < set(labels) and sorted(labels, key=float) == list(labels)


def test_a_vast_range_is_thinned():
    assert len(setting_values(SCENARIO, "seed", "0", "2000000000").labels) == 1001


@pytest.mark.parametrize(
    ("key", "good", "bad", "said"),
    [
        ("word_size", None, None, "Did you mean world_size"),
        ("shm_size", "1g", "1024m", "Both ends"),
        ("shm_size", "plenty", None, "not a size"),
        ("memory", None, None, "--good"),
        ("checks", None, None, "several values"),
    ],
)
def test_an_impossible_axis_says_what_to_change(key, good, bad, said):
    with pytest.raises(BadInput, match=said):
        setting_values(SCENARIO, key, good, bad)


KEYS = st.sampled_from([*setting_names(), "env.A", "env.", "config.a", "config.a.b", "model.type", "world_size.x"])
WORDS = ["0", "1", "-3", "7", "1e9", "1e-9", "0.5", "1e400", ".nan", "null", "true", "3.10", "3.99", "2g", "bf16", ""]
ENDS = st.none() | st.sampled_from(WORDS) | st.text(max_size=6)


@limits(max_examples=400)
@given(KEYS, ENDS, ENDS, st.lists(st.sampled_from(WORDS), max_size=3))
def test_any_ends_give_distinct_values_or_a_clear_error(key, good, bad, listed):
    with suppress(BadInput):
        values = setting_values(SCENARIO, key, good, bad, listed)
        assert 2 <= len(set(values.labels)) == len(values.labels) <= 1002 and values.good != values.bad
