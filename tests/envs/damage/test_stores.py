"""Damage to what a search of releases does not use: mirrors, stored files of commits, and fetched Pythons."""

import os
import shutil
import sys

import pytest

from repro.axes.history import refs
from repro.axes.history.mirror import Mirror
from repro.axes.history.store import link_files
from repro.axes.history.tree import Tree
from repro.envs import cache, interpreters
from tests.envs.damage.test_checks import edit_unseen
from tests.repositories import Repository


@pytest.fixture
def origin(tmp_path, in_process):
    origin = Repository(tmp_path / "origin")
    origin.commit("Start", {"a.py": "VALUE = 1\n"}, tag="v1")
    origin.commit("Go on", {"a.py": "VALUE = 2\n"})
    origin.allow_partial_clones()
    return origin


def read_anew(url):
    cache.end_of_run()
    mirror = Mirror.open(url)
    return mirror, Tree.at(mirror, refs.resolve(mirror, "v1")).text("a.py")


def test_a_mirror_whose_tag_was_moved_is_fetched_again(origin):
    mirror, _ = read_anew(origin.url)
    (mirror.path / "refs/tags/v1").write_text(f"{origin.head}\n")
    assert read_anew(origin.url)[1] == "VALUE = 1\n"


def test_a_mirror_without_a_seal_is_kept_if_git_finds_it_sound(origin, in_process, tmp_path):
    mirror, _ = read_anew(origin.url)
    shutil.rmtree(in_process / "seals")
    origin.path.rename(tmp_path / "away")
    assert read_anew(origin.url)[1] == "VALUE = 1\n"

    (tmp_path / "away").rename(origin.path)
    shutil.rmtree(in_process / "seals")
    pack = min(mirror.path.glob("objects/pack/*.pack"), key=os.path.getsize)
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes()[:14] + b"junk" + pack.read_bytes()[18:])
    assert read_anew(origin.url)[1] == "VALUE = 1\n"


def test_a_stored_file_that_changed_and_kept_its_time_reaches_no_new_layer(origin, tmp_path):
    mirror = Mirror.open(str(origin.path))
    files = Tree.at(mirror, "v1").files
    link_files(mirror, files, tmp_path / "first")
    (tmp_path / "first/a.py").chmod(0o644)
    edit_unseen(tmp_path / "first/a.py")
    link_files(mirror, files, tmp_path / "second")
    assert (tmp_path / "second/a.py").read_text() == "VALUE = 1\n"


def test_a_fetched_python_that_lost_a_file_is_not_used(in_process):
    prefix = cache.area("pythons") / "cpython-3.99-conda"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/python3.99").write_text(f"#!/bin/sh\necho cpython 3.99.0 {sys.executable}\n")
    (prefix / "bin/python3.99").chmod(0o755)
    (prefix / "os.py").touch()
    assert interpreters.installed("3.99")
    cache.end_of_run()
    (prefix / "os.py").unlink()
    assert interpreters.installed("3.99") is None and not prefix.exists()
