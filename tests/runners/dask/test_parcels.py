"""What travels with a job, without a cluster in between."""

import shutil

import pytest

from repro.envs import cache
from repro.envs.lock import Lock, Pin, Target
from repro.errors import BadInput
from repro.runners.dask import parcels
from repro.runners.inputs import inputs_of
from repro.runners.job import Job
from repro.scenario.model import Scenario

TARGET = Target("3.11.7", "x86_64-manylinux_2_36")


def job_of(folder, *pins, **keys):
    scenario = Scenario.model_validate({**keys, "folder": folder})
    return Job(scenario, Lock.of(TARGET, pins), inputs_of(scenario))


def test_local_weights_and_a_commits_layer_arrive_whole(in_process, tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    (tmp_path / "blob").write_bytes(b"weights")
    (tmp_path / "model/model.safetensors").symlink_to(tmp_path / "blob")
    (tmp_path / "model/loop").symlink_to(tmp_path / "model")
    pin = Pin("widget", "1.0.dev0", tree=f"widget-1.0.dev0-{cache.digest('commit')}")
    cache.build_once(cache.area("layers") / pin.tree, lambda draft: (draft / "widget.py").write_text("code"))
    outbox = parcels.Outbox()
    question, needed = outbox.question(job_of(tmp_path, pin, model="model"))
    archives = {parcel: shutil.copy(outbox.archive(parcel), tmp_path) for parcel in needed}

    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "worker"))
    for parcel, archive in archives.items():
        assert not parcels.keep(parcel)
        parcels.unpack(parcel, archive)
        assert parcels.keep(parcel)
    weights = parcels.arrived(question).inputs.weights
    assert (weights / "model.safetensors").resolve().is_relative_to(tmp_path / "worker")
    assert (weights / "model.safetensors").read_bytes() == b"weights"
    assert (tmp_path / "worker/layers" / pin.tree / "widget.py").read_text() == "code"


def test_a_project_that_is_too_large_to_send_is_refused_with_what_to_do(in_process, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/check.py").touch()
    with (tmp_path / "project/data.bin").open("wb") as sparse:
        sparse.truncate(shutil.disk_usage(tmp_path).total)
    with pytest.raises(BadInput, match=r"(?s)too large to send.*data\.bin.*`project`"):
        parcels.Outbox().question(job_of(tmp_path / "project", script="check.py"))
