"""A machine with GPUs, by a stand-in for the driver's report and a copy of the layout of PyTorch's index."""

import pytest

from repro.envs import cuda, interpreters, torch_builds
from repro.envs.anchor import Anchor
from repro.envs.gpus import CPU, Card, Device, Gpus, device_for, host_gpus
from repro.envs.lock import Lock, Pin, Target
from repro.errors import BadInput, Untestable
from repro.scenario.model import Scenario
from repro.scenario.overrides import with_settings
from tests.command_line import OWN_PYTHON
from tests.gpu_host import A100, B200, H100, V100, TorchIndex, with_gpus

OLD, MIDDLE, NEW = "470.82.01", "535.54.03", "580.65.06"
RUN = ("run", "--script", "check.py", "--with", "torch")
BISECT = ("bisect", "--script", "check.py", "--package", "torch", "--good", "2.1.0")


@pytest.fixture
def torch(index, repro, monkeypatch):
    server = TorchIndex(index)
    repro.variables["REPRO_TORCH_INDEX"] = server.url
    monkeypatch.setenv("REPRO_TORCH_INDEX", server.url)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield server
    server.server.stop()


@pytest.fixture
def host(repro, tmp_path, monkeypatch):
    def install(driver, *cards):
        for name, value in with_gpus(tmp_path / "bin", driver, *cards).items():
            monkeypatch.setenv(name, value)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def gpus(driver, *cards):
    return Gpus(tuple(Card(name, "GPU-0", tuple(map(int, has.split(".")))) for name, has in cards), driver)


def versions(device, *requirements):
    lock = Anchor.dated(interpreters.find(OWN_PYTHON).target, requirements, None, None, device).lock()
    return {pin.name: pin.version for pin in lock.pins}


def test_a_script_gets_the_gpus_and_a_cuda_build_and_the_answer_says_so(repro, torch, host):
    host(NEW, A100, A100)
    torch.publish("2.1.0", (12, 1), ["cpu"])
    repro.write("check.py", "import torch\nassert torch.has_gpu()\ntorch.use_gpu()")
    ran = repro(*RUN)
    assert ran.status == 0 and f"2 x NVIDIA A100, driver {NEW}" in ran.out and "CUDA 12.1" in ran.out, ran


@pytest.mark.parametrize(
    ("asked", "visible", "build"), [("none", "", None), pytest.param("1", "0", (12, 1), marks=pytest.mark.slow)]
)
def test_fewer_gpus_can_be_asked_for(repro, torch, host, asked, visible, build):
    host(NEW, A100, A100)
    torch.publish("2.1.0", (12, 1), ["cpu"])
    repro.write(
        "check.py", f"import os, torch\nassert (os.environ['CUDA_VISIBLE_DEVICES'], torch.CUDA) == {visible, build}"
    )
    assert (ran := repro(*RUN, "--gpus", asked)).status == 0, ran


def test_an_old_driver_gets_builds_that_fit_and_a_release_without_one_is_a_skip(repro, torch, host):
    host(OLD, V100)
    for minor in range(1, 5):
        torch.publish(f"2.{minor}.0", (12, 1), ["cpu", "cu118", "cu121"], f"OK = {minor < 3}")
    torch.publish("2.8.0", (12, 8), ["cpu", "cu126"], "OK = False")
    repro.write("check.py", "import torch\ntorch.use_gpu()\nassert torch.OK, 'wrong'")
    ran = repro(*BISECT, "--bad", "2.4.0")
    assert ran.status == 0 and ran.out.startswith("torch 2.3.0") and "CUDA 11.8" in ran.out, ran
    ran = repro("run", "--script", "check.py", "--package", "torch", "--at", "2.8.0")
    assert ran.status == 125 and f"needs driver 525 or later, and this one is {OLD}" in " ".join(ran.out.split()), ran


@pytest.mark.slow
def test_a_bump_gets_builds_that_fit(repro, torch, host):
    host(OLD, V100)
    for minor in range(1, 4):
        torch.publish(f"2.{minor}.0", (12, 1), ["cpu", "cu118"], f"OK = {minor < 2}")
    repro.write("check.py", "import torch\ntorch.use_gpu()\nassert torch.OK, 'wrong'")
    for name, version in (("old", "2.1.0"), ("new", "2.3.0")):
        repro.write(f"{name}.txt", f"torch=={version}\nnvidia-cuda-runtime-cu12==12.1.1\n")
    result = repro.json("bump", "--script", "check.py", "--before", "old.txt", "--after", "new.txt")
    assert [(each["package"], each["to"], each["first_bad"]) for each in result["culprits"]] == [
        ("torch", "2.3.0", "2.2.0")
    ], result


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: no kernel image is available for execution on the device",
        "The NVIDIA driver on your system is too old (found version 11040).",
        "libtorch_cpu.so: cannot enable executable stack as shared object requires: Invalid argument",
    ],
)
def test_a_build_that_the_machine_refuses_blames_no_release(repro, torch, host, message):
    host(NEW, A100)
    torch.publish("2.1.0", (12, 1), code="def work(): pass")
    torch.publish("2.2.0", (12, 1), code=f"def work(): raise RuntimeError({message!r})")
    repro.write("check.py", "import torch\ntorch.work()")
    result = repro.json(*BISECT)
    assert (result["status"], result["culprit"]) == ("inconclusive", None), result
    (reason,) = {trial["reason"] for trial in result["trials"] if trial["point"] == "2.2.0"}
    assert ("glibc.rtld.execstack=2" if "stack" in message else "--gpus none") in reason


@pytest.mark.slow
def test_a_script_that_fell_back_to_the_cpu_has_not_passed(repro, torch, host):
    host(NEW, A100)
    torch.publish("2.1.0", (12, 1))
    repro.write("check.py", "import torch\nprint(torch.has_gpu())")
    ran = repro(*RUN, env={"STAND_IN_CUDA": "11.4"})
    assert ran.status == 125 and "driver is too old" in ran.out, ran


@pytest.mark.slow
def test_doctor_shows_the_driver_the_cards_and_what_follows(repro, torch, host):
    host(OLD, V100)
    torch.publish("2.1.0", (12, 1), ["cu118"])
    checks = {check["name"]: check["found"] for check in repro.json("doctor")["checks"]}
    assert f"1 x Tesla V100-SXM2, driver {OLD}, compute capability 7.0, CUDA up to 11.4" in checks["gpu"]
    assert "to 11.8 run here; PyPI's wheels of torch>=2.1 do not, so those come from" in checks["torch builds"]


@pytest.mark.parametrize(
    ("machine", "release", "plain", "expected"),
    [
        (gpus(MIDDLE, A100), "2.8.0", (12, 8), "2.8.0"),
        (gpus(MIDDLE, A100), "2.11.0", (13, 0), "2.11.0+cu126"),
        (gpus(NEW, V100), "2.11.0", (13, 0), "2.11.0+cu126"),
        (gpus(NEW, B200), "2.7.0", (12, 6), "2.7.0+cu128"),
        (gpus(NEW, H100), "2.0.1", (11, 7), "2.0.1+cu126"),
    ],
)
def test_the_plain_build_stays_where_it_runs(in_process, torch, machine, release, plain, expected):
    torch.publish(release, plain, ["cpu", "cu126", *["cu128"] * (release > "2.1")])
    found = versions(Device(True, machine), "torch")
    assert found["torch"] == expected and len(found) == 2


def test_a_skip_says_whether_other_builds_were_in_reach(in_process, torch, monkeypatch):
    torch.publish("2.4.0", (12, 1), ["cpu", "cu121"])
    with pytest.raises(Untestable, match=r"no code for the B200 \(compute capability 10\.0\)\. No other build"):
        versions(Device(True, gpus(NEW, B200)), "torch")
    monkeypatch.delenv("REPRO_TORCH_INDEX")
    with pytest.raises(Untestable, match="REPRO_TORCH_INDEX names a mirror"):
        versions(Device(True, gpus(NEW, B200)), "torch")


def test_a_build_that_the_project_names_is_kept_or_skipped_and_never_swapped():
    lock = Lock(Target("3.11.1", "x86_64-manylinux_2_36"), (Pin("torch", "2.4.0+cu121", index="cu121"),))
    assert torch_builds.fitted(lock, CPU) == torch_builds.fitted(lock, Device(True, gpus(NEW, A100))) == lock
    with pytest.raises(Untestable, match="That build was asked for"):
        torch_builds.fitted(lock, Device(True, gpus(OLD, A100)))


def test_the_cpu_build_drops_only_what_the_other_build_needed(repro, index, torch):
    for name in ("triton", "nvidia-ml-py"):
        index.add(name, "1.0")
    torch.publish("2.1.0", (12, 1), ["cpu"], requires=["triton"])
    repro.write(
        "check.py",
        """
        import importlib.util, nvidia_ml_py, torch, triton
        assert torch.CUDA is None and not importlib.util.find_spec("nvidia_cuda_runtime_cu12")
        """,
    )
    assert (ran := repro(*RUN, "--with", "triton", "--with", "nvidia-ml-py")).status == 0, ran


def test_where_pytorchs_wheels_are_blocked_torch_comes_from_the_package_index(repro, torch):
    torch.publish("2.1.0", (12, 1), ["cpu"])
    torch.blocks_wheels = True
    repro.write("check.py", "import torch\nassert torch.CUDA")
    ran = repro(*RUN)
    assert ran.status == 0 and "its wheels cannot be fetched" in " ".join(ran.out.split()), ran


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("1,0", ["GPU-1a", "GPU-0a"]), ("", []), ("-1", []), ("0,7,1", ["GPU-0a"]), ("GPU-1", ["GPU-1a"])],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(host, monkeypatch, listed, expected):
    host(MIDDLE, A100, H100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert [card.uuid for card in host_gpus().cards] == expected


@pytest.mark.parametrize(("typed", "count"), [("all", 3), (" ALL", 3), ("none", 0), ("0", 0), ("2", 2), ("null", 3)])
def test_gpus_is_all_none_or_a_number(typed, count):
    device = device_for(with_settings(Scenario(command="true"), {"gpus": typed}), gpus(NEW, A100, A100, A100))
    assert (len(device.gpus), device.is_cuda) == (count, count > 0)


@pytest.mark.parametrize("typed", ["-1", "1.5", "some", "0,1", "true"])
def test_any_other_number_of_gpus_is_refused(typed):
    with pytest.raises(BadInput, match="Write all, none or a number"):
        with_settings(Scenario(command="true"), {"gpus": typed})


def test_the_built_in_workload_takes_only_the_gpus_that_it_uses():
    assert device_for(Scenario(model={"type": "gpt2"}), gpus(NEW, A100)) == Device(False, Gpus(driver=NEW))


def test_the_releases_that_a_machine_cannot_run_are_named():
    assert cuda.unfit_releases(gpus(MIDDLE, H100)) == "torch<2.1 and torch>=2.11"
