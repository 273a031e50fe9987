"""Shrinking on the real index."""

import shutil

import pytest
from ruamel.yaml import YAML

from tests.command_line import CHECKOUT

pytestmark = [pytest.mark.slow, pytest.mark.index]
GPT2 = """
name: gpt2
model: {type: gpt2, task: causal-lm, config: {n_layer: 4}}
strategy: ddp
backend: gloo
world_size: 4
precision: fp32
python: "3.10"
packages: [torch==1.13.1]
bisect: {package: transformers, good: 4.26.1, bad: 4.27.0}
"""


def test_a_training_script_of_300_lines_in_three_modules_shrinks_to_at_most_10_within_300_trials(real_repro):
    shutil.copytree(CHECKOUT / "benchmarks/shrinking/training", real_repro.folder, dirs_exist_ok=True)
    ends = "--package", "numpy", "--good", "1.26.4", "--bad", "2.0.0", "--python", "3.10"
    assert real_repro.json("bisect", "--script", "train.py", *ends)["status"] == "found"
    answer = real_repro.json("shrink", "--fresh")
    assert answer["lines"]["before"] == 300 and answer["lines"]["after"] <= 10 and len(answer["trials"]) <= 300
    assert "np.product(" in (real_repro.folder / "train_shrunk.py").read_text()


def test_gpt2_with_four_ranks_and_four_layers_shrinks_to_the_fewest_that_fail(real_repro):
    real_repro.write("gpt2.yaml", GPT2)
    assert real_repro.json("bisect", "gpt2.yaml", "--confirm", "1", timeout=3000)["status"] == "found"
    answer = real_repro.json("shrink", timeout=3000)
    small = YAML().load(real_repro.folder / "gpt2_shrunk.yaml")
    assert (small["world_size"], small["model"]["config"]["n_layer"]) == (1, 1), answer
    assert "strategy: ddp" in answer["needed"]
    again = real_repro.json("run", "gpt2_shrunk.yaml")
    assert again["failure"]["summary"] == "RuntimeError: Invalid scalar type"
