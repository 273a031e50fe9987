"""The GPU paths on a real card, with real builds of torch. `nox -s gpu` runs them."""

import pytest

from repro.envs.gpus import host_gpus
from tests.command_line import CommandLine
from tests.conftest import REAL_CACHE

pytestmark = [pytest.mark.gpu, pytest.mark.index]
COMPUTE = """
    import torch
    assert torch.cuda.device_count() == {count}, torch.cuda.device_count()
    if {count}:
        assert (torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")).sum().item() == 512
"""


@pytest.fixture
def repro(tmp_path):
    """With PyTorch's index in reach, unless the environment rules it out."""
    assert host_gpus(), "nvidia-smi shows no GPU"
    return CommandLine(tmp_path / "project", {"REPRO_CACHE_DIR": REAL_CACHE})


@pytest.mark.parametrize("runner", ["local", pytest.param("docker", marks=pytest.mark.docker)])
@pytest.mark.parametrize("asked", [None, "1", "none"])
def test_a_script_computes_on_the_gpus_that_it_was_given(repro, runner, asked):
    repro.write("check.py", COMPUTE.format(count={None: len(host_gpus()), "1": 1, "none": 0}[asked]))
    flags = ("--with", "torch==2.8.0", "--runner", runner, *(("--gpus", asked) if asked else ()))
    ran = repro("run", "--script", "check.py", "--fresh", *flags, timeout=3600)
    assert ran.status == 0 and ("not used" in ran.out) == (asked == "none"), ran


@pytest.mark.parametrize("release", ["1.13.1", "2.4.1", "latest"])
def test_a_release_computes_or_is_skipped_before_it_is_run(repro, release):
    repro.write("check.py", COMPUTE.format(count=len(host_gpus())))
    flags = ("--package", "torch", "--at", release, "--runner", "local")
    ran = repro("run", "--script", "check.py", "--fresh", *flags, timeout=3600)
    assert ran.status == 0 or (ran.status == 125 and "is built for CUDA" in ran.out), ran


def test_the_built_in_workload_trains_over_nccl(repro):
    ranks = min(len(host_gpus()), 2)
    repro.write("nccl.yaml", f"model: {{type: gpt2}}\nstrategy: ddp\nbackend: nccl\nworld_size: {ranks}\n")
    flags = ("--with", "torch==2.8.0", "--with", "transformers==4.56.0", "--runner", "local")
    ran = repro("run", "nccl.yaml", "--fresh", *flags, timeout=3600)
    assert ran.status == 0 and host_gpus().driver in ran.out, ran


def test_doctor_shows_the_real_driver(repro):
    checks = {check["name"]: check["found"] for check in repro.json("doctor")["checks"]}
    assert (
        host_gpus().driver in checks["gpu"] and "CUDA up to" in checks["gpu"] and "run here" in checks["torch builds"]
    )
