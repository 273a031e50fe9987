import os
import subprocess

import pytest

from repro.axes.history import refs
from repro.axes.history.checkout import check_out
from repro.axes.history.mirror import Mirror
from repro.axes.history.tree import Tree
from repro.envs import cache
from repro.git.calls import Git, GitMissing, without_repository
from repro.git.clones import Clone, changed_since, clone_around, lend_history
from tests.repositories import Repository, as_in_a_hook, state_of, with_every_writer

SHAPES = {"whole": (), "shallow": ("--depth=1",), "partial": ("--filter=blob:none",)}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def origin(tmp_path):
    origin = Repository(tmp_path / "origin")
    origin.commit("Start", {"a.txt": "old\n", "same.txt": "same\n", ".gitignore": "out/\n"}, tag="v1")
    origin.commit("Go on", {"a.txt": "new\n"})
    return origin


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_writes_to_a_clone_even_from_its_hook(shape, origin, tmp_path, monkeypatch):
    user = with_every_writer(origin.clone(tmp_path / "user", *SHAPES[shape]))
    user.write({"new.txt": "untracked\n", "out/made.txt": ""})
    before = state_of(user.path)
    as_in_a_hook(user, monkeypatch)

    clone = Clone.at(user.path)
    with clone.standing_in() as git:
        git.text("fetch", "--quiet", "--deepen=5", "origin")
        assert changed_since(git, "HEAD~1") == {"a.txt", "new.txt"}
        assert git.text("show", "HEAD~1:a.txt") == "old\n"
    assert clone.ignored(user.path, ["out/made.txt", "new.txt", ":odd"]) == {"out/made.txt"}
    mirror = Mirror.open(str(user.path))
    assert Tree.at(mirror, refs.snapshot(mirror, user.path)).text("new.txt") == "untracked\n"
    check_out(mirror, refs.resolve(mirror, "v1"), tmp_path / "written")
    assert (tmp_path / "written/a.txt").read_text() == "old\n"

    assert state_of(user.path) == before


def test_a_copy_with_lent_history_can_be_described_and_committed_to(origin, tmp_path, monkeypatch):
    origin.git("worktree", "add", "--detach", str(tmp_path / "linked"), "v1")
    before = state_of(origin.path)
    as_in_a_hook(origin, monkeypatch)
    lend_history(tmp_path / "linked", tmp_path / "copy")
    copy = Repository(tmp_path / "copy", exists=True)
    assert copy.git("describe", "--tags") == "v1"
    copy.commit("By a build", {"made.txt": "made\n"})
    assert state_of(origin.path) == before


def test_a_stand_in_has_the_settings_that_are_for_this_repository_alone(origin, tmp_path, monkeypatch):
    (tmp_path / "work").write_text("[http]\nextraHeader = A: 1\n")
    (tmp_path / "global").write_text(f'[http]\nextraHeader = B: 2\n[includeIf "gitdir:{origin.path}/"]\npath = work\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    origin.git("config", "http.extraHeader", "C: secret")
    git = Clone.at(origin.path).stand_in(tmp_path / "private")
    assert git.text("config", "--get-all", "http.extraHeader").splitlines() == ["B: 2", "A: 1", "C: secret"]
    assert "secret" not in (tmp_path / "private/config").read_text()


def test_every_variable_that_git_ties_to_a_repository_is_withheld():
    named = subprocess.run(["git", "rev-parse", "--local-env-vars"], capture_output=True, text=True).stdout.split()
    left = without_repository(dict.fromkeys([*named, "GIT_SSH_COMMAND"], "1"))
    assert set(left) <= {"GIT_CONFIG_COUNT", "GIT_NO_REPLACE_OBJECTS", "GIT_SSH_COMMAND"} and "GIT_SSH_COMMAND" in left


def test_a_build_does_not_find_the_repository_that_holds_the_cache(origin, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(origin.path / "out"))
    assert clone_around(cache.area("layers")) is not None
    assert clone_around(cache.scratch_folder("builds")) is None


def test_a_missing_git_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(GitMissing, match="Install git"):
        Git(tmp_path).text("version")
