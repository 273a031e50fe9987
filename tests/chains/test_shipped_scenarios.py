"""Each shipped scenario gives the answer of the report behind it, on the real releases."""

import pytest

from repro.scenario.reader import load_scenario
from tests.command_line import CHECKOUT

SCENARIOS = CHECKOUT / "scenarios"
slow = pytest.mark.slow


def flip(result):
    assert result["status"] == "found", result
    stage = result["stages"][0]
    return stage["before"], stage["after"], stage["find"]


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.yaml")), ids=lambda path: path.stem)
def test_it_loads_and_names_an_axis(path):
    scenario = load_scenario(path)
    assert scenario.name == path.stem and (scenario.bisect.package or scenario.bisect.setting)


@slow
def test_bert_under_data_parallel_breaks_with_torch_and_is_fixed_by_transformers(real_repro):
    path = SCENARIOS / "bert_data_parallel.yaml"
    broken = real_repro.json("bisect", path)
    assert flip(broken) == ("1.4.0", "1.5.0", "regression")
    assert broken["failure"]["summary"].startswith("StopIteration")
    ends = ("--package", "transformers", "--bad", "2.8.0", "--good", "2.11.0")
    assert flip(real_repro.json("bisect", path, "--with", "torch==1.5.0", *ends)) == ("2.9.1", "2.10.0", "fix")


@slow
def test_only_the_second_rank_loads_nan_under_fsdp(real_repro):
    result = real_repro.json("bisect", SCENARIOS / "fsdp_nan_weights.yaml")
    assert flip(result) == ("4.31.0", "4.32.0", "regression")
    assert result["failure"]["ranks"] == [1] and "rank 0 are finite" in result["failure"]["summary"]


@slow
def test_t5_gives_nan_only_under_data_parallel_on_two_devices(real_repro):
    result = real_repro.json("matrix", SCENARIOS / "t5_bf16_nan.yaml", env={"CUDA_VISIBLE_DEVICES": ""})
    (failed,) = (cell for cell in result["cells"] if cell["status"] != "passed")
    assert failed["values"] == {"strategy": "data_parallel", "world_size": "2"} and len(result["cells"]) == 4
    assert "bf16 was asked for, and it ran in fp16" in failed["reason"]
    assert result["emulated"] is True


@slow
def test_llama_drifts_silently_from_its_rotary_embedding_on(real_repro):
    result = real_repro.json("bisect", SCENARIOS / "llama_rope_drift.yaml")
    assert flip(result) == ("4.37.2", "4.38.0", "regression")
    assert "model.layers.0.self_attn.rotary_emb is the first module" in result["failure"]["summary"]


@slow
@pytest.mark.docker
def test_four_ranks_need_more_shared_memory_than_a_container_has(real_repro):
    path, docker = SCENARIOS / "nccl_shm_cpu.yaml", ("--runner", "docker")
    cells = real_repro.json("matrix", path, *docker)["cells"]
    assert {cell["values"]["world_size"]: cell["status"] for cell in cells} == {"2": "passed", "4": "failed"}
    result = real_repro.json("bisect", path, "--setting", "shm_size", *docker)
    assert flip(result) == ("64m", "128m", "fix")
    assert result["environment"]["cause"] == "/dev/shm is full"
