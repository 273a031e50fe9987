"""A full disk, made of a small file system of the test's own."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.faults import widget


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leaving):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(max(shutil.disk_usage(disk).free - leaving, 0)))


@pytest.mark.parametrize("kib", [100, *(pytest.param(kib, marks=pytest.mark.slow) for kib in (0, 8, 30, 60, 200))])
@pytest.mark.slow
def test_a_cache_on_a_disk_that_fills_stops_the_run_resumably(index, repro, runner, disk, kib):
    widget.publish(index, repro)
    repro.variables["REPRO_CACHE_DIR"] = str(disk / "cache")
    fill(disk, kib << 10)
    ran = repro(*widget.BISECT)
    assert ran.status == 3 and "disk" in ran.json["error"] and "repro cache prune" in ran.err, ran
    assert repro("cache", "prune").status == 0
    (disk / "filler").unlink()
    widget.assert_right(repro(*widget.BISECT))


def test_a_trial_that_finds_the_disk_full_is_no_verdict(index, repro, disk):
    widget.publish(index, repro, "with open('checkpoint', 'wb') as file:\n    file.write(bytes(4 << 20))\n")
    fill(disk, 2 << 20)
    ran = repro(*widget.RUN, env={"TMPDIR": str(disk)})
    assert ran.status == 3 and "the disk is full" in ran.err, ran
    assert not widget.recorded_trials(repro.cache)
    (disk / "filler").unlink()
    assert repro(*widget.RUN, env={"TMPDIR": str(disk)}).status == 0


def test_free_space_is_checked_before_a_large_file_is_downloaded(index, repro, disk):
    index.add("widget", "1.0", files={"widget/weights.bin": bytes(8 << 20)})
    repro.write("check.py", "")
    ran = repro(*widget.RUN, env={"REPRO_CACHE_DIR": str(disk / "cache")})
    assert ran.status == 3 and "widget==1.0 needs about 24.0 MiB" in ran.err, ran
    assert not [path for path in index.requests if path.endswith(".whl")]


def test_bytecode_that_a_full_disk_cut_short_is_not_blamed_on_the_package(index, repro):
    widget.publish(index, repro)
    assert repro(*widget.RUN).status == 0
    (compiled,) = repro.cache.glob("layers/widget-1.0-*/widget/__pycache__/__init__.*.pyc")
    os.truncate(compiled, half := compiled.stat().st_size // 2)
    ran = repro(*widget.RUN, "--fresh")
    assert ran.status == 0 and (not compiled.exists() or compiled.stat().st_size > half), ran


def test_a_project_that_a_full_disk_cut_short_is_never_run(index, repro, disk, tmp_path):
    widget.publish(index, repro, f"open({str(tmp_path / 'ran')!r}, 'w')\n# {'x' * (2 << 20)}\n")
    repro.variables["REPRO_CACHE_DIR"] = str(disk / "cache")
    fill(disk, 1 << 20)
    ran = repro(*widget.RUN)
    assert ran.status == 3 and not (tmp_path / "ran").exists(), ran
