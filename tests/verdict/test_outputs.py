import pytest

from repro.verdict.outputs import divergence


def sketch(name, off=0.0, shape=(4,), nan=0):
    return {"name": name, "shape": list(shape), "nan": nan, "sums": [1 + off, 1 - off, 1 + off, 1 - off]}


def noted(output=None, modules=(), **fields):
    defaults = {"precision": "fp32", "tolerance": None, "weights": {"w": [2]}, "inputs": {}, "sizes": {}}
    return defaults | {"generated": None, "output": output or sketch("Model"), "modules": list(modules)} | fields


@pytest.mark.parametrize(
    ("fields", "off", "matches"),
    [
        ({}, 1e-5, True),
        ({}, 1e-3, False),
        ({"precision": "bf16"}, 0.02, True),
        ({"precision": "bf16"}, 0.2, False),
        ({"tolerance": 0.5}, 0.2, True),
    ],
)
def test_the_tolerance_fits_the_precision(fields, off, matches):
    assert (divergence(noted(), noted(sketch("Model", off), **fields)) is None) == matches


def test_the_first_module_that_both_have_in_one_shape_is_named():
    good = noted(modules=[sketch("a"), sketch("reshaped"), sketch("b"), sketch("c")])
    modules = [sketch("a"), sketch("new", 1), sketch("reshaped", 1, (2, 2)), sketch("b", 0.1), sketch("c", 0.3)]
    found = divergence(good, noted(sketch("Model", 0.2), modules))
    assert (found.module, found.comparable) == ("b", True)


def test_modules_and_weights_may_change_while_the_output_stays():
    assert divergence(noted(modules=[sketch("a")]), noted(modules=[sketch("a", 1)], weights={"renamed": [2]})) is None


@pytest.mark.parametrize("fields", [{"weights": {"renamed": [2]}}, {"weights": {"w": [3]}}, {"sizes": {"window": 16}}])
def test_outputs_of_another_model_prove_nothing(fields):
    assert not divergence(noted(), noted(sketch("Model", 1), **fields)).comparable


def test_a_new_nan_or_shape_diverges():
    assert "3 NaN in place of 0" in divergence(noted(), noted(sketch("Model", nan=3))).message
    assert "shape [2, 2] in place of [4]" in divergence(noted(), noted(sketch("Model", shape=(2, 2)))).message


def test_other_tokens_from_the_same_logits_blame_generate():
    assert divergence(noted(generated=[[1, 2]]), noted(generated=[[1, 3]])).module == "generate"
