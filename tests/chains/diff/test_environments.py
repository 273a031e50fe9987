"""`repro diff` between virtual environments, their freezes, and the other sides of a project."""

import subprocess

import pytest

from repro.envs import interpreters
from tests.chains.bump.project import pins, publish_pytest
from tests.chains.diff.environments import (
    BROKEN,
    FOUND,
    culprits,
    diff,
    said,
    site_packages,
    snapshot,
    stored,
    uv,
    venv,
)
from tests.command_line import CHECKOUT, OWN_PYTHON
from tests.manual import examples, shows


@pytest.fixture
def lib(index):
    index.series("toy-lib", ["", "", "", BROKEN, BROKEN])
    index.series("toy-other", ["", ""])


def test_two_environments_give_the_culprit_and_stay_as_they_were(repro, lib, tmp_path):
    good, bad = venv(repro, ".good", "toy-lib==1.0 toy-other==1.0"), venv(repro, tmp_path / "bad", "toy-lib toy-other")
    before = snapshot(good), snapshot(bad)
    answer = diff(repro, ".good", bad / "bin/python", "import toy_other, toy_lib")
    assert (answer["status"], answer["exit"], culprits(answer)) == ("found", 1, FOUND)
    first = [(each["subject"], each["point"], each["verdict"]) for each in answer["trials"][:2]]
    assert first == [(str(bad / "bin/python"), "as it is", "bad"), (".good", "as it is", "good")]
    assert (snapshot(good), snapshot(bad)) == before
    assert "toy-lib 1.3 is the first release" in repro("report").out


@pytest.mark.slow
def test_thirty_differences_give_the_one_culprit_from_folders_and_from_freezes(repro, index, lib):
    names = [f"toy-bystander-{number}" for number in range(29)]
    for name in names:
        index.series(name, ["", ""])
    good = venv(repro, "good", " ".join(f"{name}==1.0" for name in (*names, "toy-lib")))
    bad = venv(repro, "bad", " ".join((*names, "toy-lib")))
    for name in ("good", "bad"):
        repro.write(f"{name}.txt", uv(repro, "pip", "freeze", "--python", name))
    before = snapshot(good), snapshot(bad)
    for sides in (("good", "bad"), ("good.txt", "bad.txt"), ("good.txt", "bad")):
        answer = diff(repro, *sides, "import toy_lib")
        assert (len(answer["moves"]), culprits(answer)) == (30, FOUND)
    assert (snapshot(good), snapshot(bad)) == before


@pytest.mark.slow
@pytest.mark.parametrize("overlay", ["1", "0"])
def test_a_script_that_writes_into_its_environment_does_not_change_it(repro, lib, overlay):
    good, bad = venv(repro, "good", "toy-lib==1.0"), venv(repro, "bad", "toy-lib")
    before = snapshot(good), snapshot(bad)
    script = """
        import contextlib, os, sys
        with contextlib.suppress(OSError):
            if "envs" not in sys.prefix:
                open(os.path.join(sys.prefix, "scribble"), "w").close()
        import toy_lib
    """
    assert culprits(diff(repro, "good", "bad", script, env={"REPRO_SHARE": "", "REPRO_OVERLAY": overlay})) == FOUND
    assert (snapshot(good), snapshot(bad)) == before


def test_an_edited_file_is_outside_what_was_rebuilt_and_is_named(repro, lib):
    venv(repro, "good", "toy-other==1.0")
    (site_packages(venv(repro, "bad", "toy-other")) / "sitecustomize.py").write_text("import sys; sys.odd = True")
    answer = diff(repro, "good", "bad", "import sys; assert not hasattr(sys, 'odd')")
    assert (answer["status"], answer["exit"], answer["culprit"], culprits(answer)) == ("outside", 1, None, [])
    assert [(each["kind"], each["name"]) for each in answer["outside"]] == [("edit", "sitecustomize.py")]


@pytest.mark.slow
def test_a_rebuilt_pair_that_fails_in_another_way_names_nobody(repro, lib):
    venv(repro, "good", "toy-lib==1.0")
    (site_packages(venv(repro, "bad", "toy-lib")) / "toy_lib/__init__.py").write_text("raise KeyError('patched')")
    answer = diff(repro, "good", "bad", "import toy_lib")
    assert (answer["status"], answer["failure"]["type"], culprits(answer)) == ("outside", "KeyError", [])
    assert "fails in another way: RuntimeError" in said(answer)


@pytest.mark.slow
def test_a_failure_that_comes_and_goes_is_not_called_outside(repro, lib, tmp_path):
    venv(repro, "good", "toy-other==1.0"), venv(repro, "bad", "toy-other")
    once = f"import os\nif not os.path.exists(p := {str(tmp_path / 'ran')!r}): open(p, 'w'); raise OSError('once')"
    answer = diff(repro, "good", "bad", once)
    assert answer["status"] == "inconclusive" and "flaky" in answer["reason"]


@pytest.mark.slow
def test_sides_that_agree_are_cleared_and_swapped_ones_are_pointed_out(repro, lib):
    venv(repro, "old", "toy-lib==1.0"), venv(repro, "new", "toy-lib==1.3"), venv(repro, "newer", "toy-lib")
    assert diff(repro, "new", "newer", "import toy_lib")["status"] == "preexisting"
    swapped = diff(repro, "new", "old", "import toy_lib")
    assert (swapped["status"], swapped["exit"], len(swapped["moves"])) == ("passed", 0, 1)
    assert "Swap the two" in said(swapped)


@pytest.mark.slow
def test_a_package_that_no_index_has_is_copied_and_can_be_the_culprit(repro, index, lib):
    index.series("toy-private", ["", BROKEN])
    venv(repro, "good", "toy-private==1.0 toy-other==1.0"), venv(repro, "bad", "toy-private toy-other")
    del index.uploads["toy-private"]
    answer = diff(repro, "good", "bad", "import toy_private")
    assert culprits(answer) == [("toy-private", None, None)] and "copied: toy-private" in said(answer)


@pytest.mark.slow
def test_added_and_removed_packages_are_suspects(repro, index, lib):
    index.add("toy-plugin", "1.0")
    venv(repro, "with", "toy-other==1.0 toy-plugin"), venv(repro, "without", "toy-other")
    removed = diff(repro, "with", "without", "import toy_plugin")
    added = diff(repro, "without", "with", "import importlib.util as u; assert not u.find_spec('toy_plugin')")
    assert (removed["headline"], added["headline"]) == (
        "The cause is removing toy-plugin",
        "The cause is adding toy-plugin",
    )


@pytest.mark.slow
def test_an_environment_whose_python_is_gone_is_read_from_its_files(repro, lib):
    (venv(repro, "good", "toy-lib==1.0") / "bin/python").unlink()
    venv(repro, "bad", "toy-lib")
    answer = diff(repro, "good", "bad", "import toy_lib")
    assert culprits(answer) == FOUND and "good did not run as it is" in said(answer)


@pytest.mark.slow
def test_a_test_that_is_red_on_both_sides_hides_nothing(repro, index):
    publish_pytest(index)
    index.series("toy-lib", ["A = 1", "A = 1", "A = 1", "A = 0", "A = 0"])
    tools = "pytest pluggy iniconfig packaging pygments"
    venv(repro, "good", f"toy-lib==1.0 {tools}"), venv(repro, "bad", f"toy-lib {tools}")
    repro.write("test_it.py", "import toy_lib\ndef test_red(): assert 0\ndef test_a(): assert toy_lib.A")
    answer = diff(repro, "good", "bad", None, "--", "pytest", "-q")
    assert (culprits(answer), answer["breaks"][0]["tests"]) == (FOUND, ["test_it.py::test_a"])
    assert "also got" not in said(answer)


@pytest.mark.slow
def test_a_test_that_the_rebuilt_side_fails_in_another_way_names_nobody(repro, index):
    publish_pytest(index)
    index.series("toy-lib", ["A = 1", "A = 1", "A = 0"])
    tools = "pytest pluggy iniconfig packaging pygments"
    venv(repro, "good", f"toy-lib==1.0 {tools}")
    (site_packages(venv(repro, "bad", f"toy-lib {tools}")) / "toy_lib/__init__.py").write_text("B = 1")
    repro.write("test_it.py", "import toy_lib\ndef test_a(): assert toy_lib.A")
    answer = diff(repro, "good", "bad", None, "--", "pytest", "-q")
    assert (answer["status"], answer["failure"]["type"], culprits(answer)) == ("outside", "AttributeError", [])


def test_a_freeze_of_another_machine_is_read_for_its_versions_and_keeps_its_logins(repro, index, lib):
    index.add("toy-windows", "1.0", tag="py3-none-win_amd64")
    repro.write("good.txt", "toy-lib @ file:///C:/wheels/toy_lib-1.2-py3-none-any.whl\ntoy-windows==1.0")
    own = "-e git+https://me:hunter2hunter2@git.invalid/project.git@1234#egg=project"
    repro.write(
        "bad.txt",
        f"toy-lib==1.3\ntoy-secret @ https://me:hunter2@files.invalid/toy_secret-3.tar.gz?token=hunter2\n{own}",
    )
    answer = diff(repro, "good.txt", "bad.txt", "import toy_lib")
    assert culprits(answer) == FOUND
    assert "good.txt has `@ file:///` lines for toy-lib, so it was read for its names and versions" in said(answer)
    assert "toy-windows, which good.txt lists" in said(answer) and "toy-secret, which bad.txt lists" in said(answer)
    assert "hunter2" not in str(answer) + stored(repro)


@pytest.mark.slow
def test_what_mlflow_logged_is_completed_as_of_its_time(repro, index):
    index.series("toy-lib", ["", "", "", BROKEN, BROKEN])
    index.add("toy-app", "1.0", "import toy_lib", requires=["toy-lib"], date="2022-01-02")
    repro.write("model/MLmodel", f"flavors:\n  python_function:\n    python_version: {OWN_PYTHON}\n")
    repro.write("model/requirements.txt", "toy-app==1.0\n")
    venv(repro, "bad", "toy-app toy-lib")
    answer = diff(repro, "model", "bad", "import toy_app")
    assert culprits(answer) == FOUND and "added: toy-lib, which model does not list" in said(answer)


@pytest.mark.slow
def test_a_git_ref_and_a_date_are_sides(repro, lib):
    repro.write("requirements.txt", pins("toy-lib==1.0 toy-other"))
    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("tag", "v1")):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@a.invalid", *words], cwd=repro.folder, check=True
        )
    repro.write("requirements.txt", pins("toy-lib toy-other"))
    venv(repro, "bad", "toy-lib toy-other")
    for sides in (("v1", "bad"), ("v1", "."), ("2022-01-01", "bad"), ("2022-01-01", "today"), ("v1", "2022-01-04")):
        assert culprits(diff(repro, *sides, "import toy_lib")) == FOUND, sides


@pytest.mark.slow
def test_a_difference_in_output_is_hunted_with_compare(repro, index):
    index.series("toy-lib", ["A = 1", "A = 1", "A = 1", "A = 2", "A = 2"])
    index.series("toy-other", ["", ""])
    venv(repro, "good", "toy-lib==1.0 toy-other==1.0"), venv(repro, "bad", "toy-lib toy-other")
    answer = diff(repro, "good", "bad", "import toy_lib\nprint(toy_lib.A)", "--compare")
    assert (culprits(answer), answer["failure"]["kind"]) == (FOUND, "output")


@pytest.mark.slow
def test_why_goes_on_to_the_function(repro, index):
    index.series("toy-lib", [f"def one(): return {n > 2}\ndef two(): return {n}" for n in range(5)])
    venv(repro, "good", "toy-lib==1.0"), venv(repro, "bad", "toy-lib")
    why = diff(repro, "good", "bad", "import toy_lib\nassert not toy_lib.one()", "--why")["why"]
    assert why["verified"] and [each["name"].rpartition(".")[2] for each in why["changes"]] == ["one"]


@pytest.mark.slow
@pytest.mark.index
def test_a_removed_module_is_traced_to_its_python_though_packages_differ_too(real_repro):
    old, new = (interpreters.find(minor).path for minor in ("3.9", "3.13"))
    venv(real_repro, "good", "setuptools==58.1.0 six==1.15.0 markupsafe==2.0.1 idna==3.3", old)
    venv(real_repro, "bad", "six==1.17.0 markupsafe==3.0.2 idna==3.10", new)
    for module in ("imp", "distutils.version"):
        answer = diff(real_repro, "good", "bad", f"import six, markupsafe, idna, {module}")
        assert [(each["package"], each["first_bad"]) for each in answer["culprits"]] == [("python", "3.12.0")]
        assert answer["culprit"] == {"subject": "python", "point": "3.12.0"}


@pytest.mark.slow
@pytest.mark.index
def test_the_manuals_example_runs_as_written(real_repro):
    (example,) = examples(CHECKOUT / "docs/diff.md").values()
    for name, text in example.files.items():
        real_repro.write(name, text)
    ((arguments, printed),) = example.commands
    assert shows(real_repro(*arguments).out, printed)


@pytest.mark.parametrize("side", ["no-such-side", "notes.txt", "empty.txt", "folder", "01/02/2024"])
def test_a_side_that_cannot_be_read_is_refused_with_the_forms(in_process, tmp_path, side):
    import repro

    (tmp_path / "notes.txt").write_text("It worked in March, see https://me:hunter2hunter2@wiki.invalid/a.\n")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(repro.BadInput) as refusal:
        repro.diff(side, "today", command="true", directory=tmp_path)
    assert refusal.value.cause.startswith(f"GOOD, {side}, cannot be read. ") and "hunter2" not in refusal.value.cause
    assert "a Docker image" in refusal.value.next_step and "pip freeze" in refusal.value.next_step
