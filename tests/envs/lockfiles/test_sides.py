from pathlib import Path

import pytest

from repro.envs.lock import Target
from repro.envs.lockfiles.formats import read_side
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import named_sides, sides_since
from repro.errors import BadInput
from tests.pull_request import open_pull_request, shallow_checkout
from tests.repositories import Repository, as_in_a_hook, state_of, with_every_writer

OLD, NEW = {"requirements.txt": "a==1\nb==1\n"}, {"requirements.txt": "a==2\nb==1\n"}


def states(sides, selection=None):
    target = Target("3.10.13", "x86_64-manylinux_2_36")
    return [read_side(side, target, selection or Selection()) for side in (sides.before, sides.after)]


def asked(folder, ref="main", selection=None, files=()):
    sides = sides_since(ref, folder, selection or Selection(), files)
    return [" ".join(sorted(state.requirements)) for state in states(sides, selection)]


def commit(folder, files):
    Repository(folder, exists=(folder / ".git").exists()).commit("Change", files)


def bumped(folder, before, after):
    open_pull_request(folder, before, after)
    Repository(folder, exists=True).switch("bump")
    return folder


@pytest.mark.parametrize("ref", ["main", "origin/main", "HEAD^", "hash"])
def test_a_shallow_checkout_of_the_merge_fetches_its_base(ref, tmp_path):
    base, _ = open_pull_request(tmp_path / "origin", OLD, NEW)
    checkout = shallow_checkout(tmp_path / "origin", tmp_path / "checkout")
    assert asked(checkout, base if ref == "hash" else ref) == ["a==1 b==1", "a==2 b==1"]


def test_what_the_base_branch_gained_later_is_no_part_of_the_bump(tmp_path):
    open_pull_request(tmp_path / "origin", OLD, NEW)
    commit(tmp_path / "origin", {"requirements.txt": "a==1\nb==9\n"})
    checkout = shallow_checkout(tmp_path / "origin", tmp_path / "checkout", "bump")
    assert asked(checkout) == ["a==1 b==1", "a==2 b==1"]


def test_edits_that_are_not_committed_count(tmp_path):
    commit(tmp_path, OLD)
    (tmp_path / "requirements.txt").write_text("a==3\n")
    assert asked(tmp_path, "HEAD") == ["a==1 b==1", "a==3"]


def test_the_files_for_tests_come_along_and_a_named_group_replaces_them(tmp_path):
    others = {"requirements-dev.txt": "-c requirements.txt\npytest==8\n", "requirements/docs.txt": "sphinx==7\n"}
    bumped(tmp_path, OLD | others | {"requirements.in": "a\n"}, NEW)
    assert asked(tmp_path)[1] == "a==2 b==1 pytest==8"
    assert asked(tmp_path, selection=Selection(groups=("docs",)))[1] == "a==2 b==1 sphinx==7"
    assert asked(tmp_path, files=[Path("requirements.txt")])[1] == "a==2 b==1"


def test_an_included_file_is_read_at_the_base_too(tmp_path):
    bumped(tmp_path, {"requirements.txt": "-r pins/a.txt\n", "pins/a.txt": "a==1\n"}, {"pins/a.txt": "a==2\n"})
    assert asked(tmp_path) == ["a==1", "a==2"]


def test_the_file_that_changed_wins_over_a_lock_that_did_not(tmp_path):
    bumped(tmp_path, OLD | {"Pipfile.lock": '{"_meta": {}}'}, NEW)
    assert asked(tmp_path) == ["a==1 b==1", "a==2 b==1"]


def test_a_project_in_a_folder_is_found_unless_there_are_several(tmp_path):
    bumped(tmp_path, {"api/requirements.txt": "a==1", "web/requirements.txt": "b==1"}, {"api/requirements.txt": "a==2"})
    assert asked(tmp_path) == ["a==1", "a==2"]
    commit(tmp_path, {"web/requirements.txt": "b==2"})
    with pytest.raises(BadInput, match="several folders: api, web"):
        asked(tmp_path)
    assert asked(tmp_path / "web") == ["b==1", "b==2"]


def test_constraints_go_with_the_requirements_beside_them(tmp_path):
    for name, version in (("old", 1), ("new", 2)):
        commit(tmp_path / name, {"requirements.txt": "a\n", "constraints.txt": f"a=={version}\n"})
    for path in ("constraints.txt", "."):
        old, new = states(named_sides(tmp_path / "old" / path, tmp_path / "new" / path, Selection()))
        assert (old.constraints, new.constraints, new.requirements) == (("a==1",), ("a==2",), ("a",))


def test_a_changed_lock_that_is_malformed_is_refused_by_name(tmp_path):
    bumped(tmp_path, {"pixi.lock": "a: 1", "pyproject.toml": '[project]\nname = "a"\n'}, {"pixi.lock": "a: 2"})
    with pytest.raises(BadInput, match=r"pixi\.lock, line 1"):
        asked(tmp_path)


@pytest.mark.parametrize("ref", ["nowhere", "--upload-pack=x", "main:other"])
def test_an_unknown_base_is_bad_input(ref, tmp_path):
    open_pull_request(tmp_path / "origin", OLD, NEW)
    with pytest.raises(BadInput, match="ref"):
        asked(shallow_checkout(tmp_path / "origin", tmp_path / "checkout"), ref)


def test_a_shallow_checkout_is_only_read_even_from_its_hook(tmp_path, monkeypatch):
    open_pull_request(tmp_path / "origin", OLD, NEW)
    user = with_every_writer(Repository(shallow_checkout(tmp_path / "origin", tmp_path / "checkout"), exists=True))
    before = state_of(user.path)
    as_in_a_hook(user, monkeypatch)
    assert asked(user.path) == ["a==1 b==1", "a==2 b==1"]
    assert state_of(user.path) == before


def test_index_only_keeps_git_off_the_network(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_INDEX_ONLY", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    commit(tmp_path, OLD)
    Repository(tmp_path).git("remote", "add", "origin", "https://git.invalid/project")
    with pytest.raises(BadInput, match="REPRO_INDEX_ONLY forbids"):
        asked(tmp_path, "release")


def test_a_list_in_a_folder_comes_along_and_another_project_is_named_as_not_tested(tmp_path):
    bumped(tmp_path, OLD | {"worker/requirements.txt": "c==1"}, NEW | {"worker/requirements.txt": "c==2"})
    assert asked(tmp_path) == ["a==1 b==1 c==1", "a==2 b==1 c==2"]
    commit(tmp_path, {"worker/pyproject.toml": '[project]\nname = "worker"\n'})
    assert sides_since("main", tmp_path, Selection()).unread == ("worker/pyproject.toml", "worker/requirements.txt")


LOCKED = {"uv.lock": "version = 1\n", "pyproject.toml": '[project]\nname = "a"\ndependencies = ["b>=1"]\n'}


@pytest.mark.parametrize("name", ["requirements-docs.txt", "docs/requirements.txt"])
def test_a_lock_stands_when_only_a_list_beside_it_changed(tmp_path, name):
    sides = sides_since("main", bumped(tmp_path, LOCKED | {name: "c==1"}, {name: "c==2"}), Selection())
    assert ([each.path.name for each in sides.after.documents], sides.unread) == (["uv.lock"], (name,))


def test_a_lock_that_did_not_follow_its_project_is_refused(tmp_path):
    bumped(tmp_path, LOCKED, {"pyproject.toml": LOCKED["pyproject.toml"].replace(">=1", ">=2")})
    with pytest.raises(BadInput, match=r"uv\.lock did not"):
        asked(tmp_path)


def test_a_list_that_contradicts_those_for_the_tests_is_named_as_not_tested(tmp_path):
    files = {f"requirements/{name}.txt": "a==1\n" for name in ("tests", "dev", "docs")}
    bumped(tmp_path, files, {"requirements/tests.txt": "a==2\n", "requirements/docs.txt": "a==3\n"})
    assert asked(tmp_path) == ["a==1", "a==2"]
    assert sides_since("main", tmp_path, Selection()).unread == ("requirements/docs.txt",)


def test_a_source_that_changed_without_its_compiled_file_is_named_as_not_tested(tmp_path):
    bumped(tmp_path, OLD | {"requirements.in": "a\n"}, {"requirements.in": "a>=2\n", "tox.ini": "[tox]\n"})
    assert sides_since("main", tmp_path, Selection()).unread == ("requirements.in", "tox.ini")


def test_a_module_called_setup_is_no_dependency_file(tmp_path):
    bumped(tmp_path, OLD | {"app/setup.py": "A = 1"}, NEW | {"app/setup.py": "A = 2", "setup.cfg": "[flake8]"})
    assert sides_since("main", tmp_path, Selection()).unread == ()
