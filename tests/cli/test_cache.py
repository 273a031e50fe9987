"""`repro cache`, and the standing limit."""

import os
import random
import signal
import time

import pytest

from tests.faults.watching import drafts_in, until

MIB = 1 << 20


@pytest.fixture
def run(index, repro):
    """Runs a release of a package, each of which takes a MiB."""
    for minor in range(6):
        code = "def check(): pass" if minor < 3 else "def check(): raise ValueError('no frobnicator')"
        index.add("widget", f"1.{minor}", code, files={"widget/data": random.Random(minor).randbytes(MIB)}, hashed=True)
    repro.write("check.py", "import widget\nwidget.check()\n")
    return lambda at, **how: repro("run", "--script", "check.py", "--package", "widget", "--at", at, "--fresh", **how)


def layers(repro):
    return sorted(path.name.split("-")[1] for path in repro.cache.glob("layers/widget-*"))


@pytest.mark.slow
def test_pruning_takes_the_least_recently_used_and_never_a_journal(repro, run):
    for version in ("1.0", "1.1", "1.2", "1.0"):
        run(version)
    shown = repro.json("cache")
    assert shown["areas"][0]["name"] == "layers" and 3 * MIB < shown["size"] < 4 * MIB
    assert "layers/widget-1.1" in repro("cache").out
    assert "layers/widget-1.1" in repro("cache", "prune", "--max-size", "2.9m", "--dry-run").out
    assert layers(repro) == ["1.0", "1.1", "1.2"]
    assert repro.json("cache", "prune", "--max-size", "2.9 MB")["after"] < 2.9 * MIB
    assert layers(repro) == ["1.0", "1.2"]
    os.utime(next(repro.cache.glob("layers/widget-1.0-*")), (time.time() - 40 * 86400,) * 2)
    repro("cache", "prune", "--unused-for", "30d")
    assert layers(repro) == ["1.2"]
    repro("cache", "prune")
    assert not layers(repro) and len(list(repro.cache.glob("journals/*/*.jsonl"))) == 4
    assert run("1.0").status == 0


def test_what_is_shared_with_uvs_cache_is_not_said_to_be_freed(repro, run):
    run("1.0", env={"UV_LINK_MODE": "hardlink"})
    run("1.1", env={"UV_LINK_MODE": "copy"})
    assert MIB <= repro.json("cache", "show")["shared"] < 1.1 * MIB
    assert "1.0 MiB of that stays on the disk" in repro("cache", "prune").out


def test_the_users_own_files_stay_even_under_repros_names(repro, run, tmp_path):
    own = ["notes.txt", "layers/conv/w.pt", "envs/ml/pyvenv.cfg", "projects/tmpabcdefgh/a.py", "conda/packages/x"]
    own += ["pythons/cpython-3.9.1-linux/bin/x", "builds/folders/y", f"blobs/{'a' * 40}", "layers/.paper.draft"]
    for name in own:
        (repro.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (repro.cache / name).write_text("mine")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/data").write_text("mine")
    run("1.0")
    next(repro.cache.glob("layers/widget-*")).joinpath("link").symlink_to(tmp_path / "elsewhere")
    assert repro("cache", "prune", "--max-size", "0").status == 0
    assert not layers(repro)
    assert all((repro.cache / name).read_text() == "mine" for name in (*own, tmp_path / "elsewhere/data"))


def test_what_a_run_uses_stays_until_it_is_dead(repro, run, tmp_path):
    run("1.1")
    repro.write("waits.py", f"import time, widget\nopen({str(tmp_path / 'started')!r}, 'w')\ntime.sleep(600)\n")
    with repro.start("run", "--script", "waits.py", "--package", "widget", "--at", "1.0") as process:
        try:
            until((tmp_path / "started").exists)
            assert "a run is using them" in repro("cache", "prune").out
            assert layers(repro) == ["1.0"] and drafts_in(repro.cache)
        finally:
            process.send_signal(signal.SIGKILL)
    repro("cache", "prune")
    assert not layers(repro) and not drafts_in(repro.cache)


def test_the_standing_limit_is_kept_and_does_not_change_the_answer(repro, run):
    search = "bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--bad", "1.5"
    assert repro.json(*search, env={"REPRO_CACHE_LIMIT": "2.5m"})["culprit"]["point"] == "1.3"
    assert layers(repro) and repro.json("cache")["size"] <= 2.5 * MIB
    ran = run("1.0", env={"REPRO_CACHE_LIMIT": "plenty"})
    assert ran.status == 2 and "REPRO_CACHE_LIMIT: 'plenty' is not a size" in ran.err, ran


def test_an_empty_cache_and_mistyped_options_get_a_sentence(repro):
    assert "holds 0 B" in repro("cache").out and "Removed 0 entries" in repro("cache", "prune").out
    assert not repro.cache.exists()
    assert "--max-size: '-3' is not a size" in repro("cache", "prune", "--max-size=-3").err
    assert "is not a number of days" in repro("cache", "prune", "--unused-for", "soon").err
