"""`repro diff` where a side is only a list: what that cannot give is no culprit, and clears nobody."""

import pytest

from repro.envs import interpreters
from tests.chains.diff.environments import BROKEN, FOUND, culprits, diff, said, snapshot, venv
from tests.command_line import OWN_PYTHON
from tests.loopback_index import sdist_bytes


@pytest.fixture
def lib(index):
    index.series("toy-lib", ["", "", "", BROKEN, BROKEN])
    index.series("toy-other", ["", ""])


def not_rebuilt(answer):
    return [(each["name"], each["from"], each["to"]) for each in answer["outside"] if each["kind"] == "not rebuilt"]


def test_a_package_that_cannot_be_had_is_not_called_removed_and_clears_nobody(repro, lib):
    repro.write("good.txt", "toy-lib==1.0\ntoy-other==1.0")
    repro.write("bad.txt", "toy-lib @ git+https://git.invalid/lib@1234\ntoy-other==1.1")
    answer = diff(repro, "good.txt", "bad.txt", "import toy_lib")
    assert (answer["status"], answer["exit"], culprits(answer)) == ("inconclusive", 1, [])
    assert not_rebuilt(answer) == [("toy-lib", "1.0", "git+https://git.invalid/lib@1234")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("good", "bad", "status"),
    [
        ("toy-lib==1.0", "toy-lib==1.2+vendor", "inconclusive"),
        ("toy-lib==1.0", "toy-lib==1.2.5", "inconclusive"),
        ("toy-lib==1.0", "toy-lib @ file:///nowhere/lib", "inconclusive"),
        ("toy-lib==1.0", "toy-other==1.0\n-e /nowhere/toy-lib", "inconclusive"),
        ("toy-lib==1.3+patched", "toy-lib==1.4", "inconclusive"),
        ("toy-lib==1.0\ntoy-gone==1", "toy-lib==1.2\ntoy-gone==1", "passed"),
    ],
)
def test_an_acquittal_needs_every_difference_as_it_is_listed(repro, lib, good, bad, status):
    repro.write("good.txt", good), repro.write("bad.txt", bad)
    answer = diff(repro, "good.txt", "bad.txt", "import toy_lib")
    assert (answer["status"], [each[0] for each in not_rebuilt(answer)]) == (status, ["toy-lib"] * (status != "passed"))


@pytest.mark.slow
def test_a_package_that_does_not_build_here_does_not_cost_the_answer(repro, index, lib):
    index.add("toy-desktop", "1.0", sdist=True)
    index.uploads["toy-desktop"][0].data = sdist_bytes("toy_desktop-1.0", None)
    repro.write("good.txt", "toy-lib==1.0\ntoy-desktop==1.0"), repro.write("bad.txt", "toy-lib==1.4\ntoy-desktop==1.0")
    answer = diff(repro, "good.txt", "bad.txt", "import toy_lib")
    assert culprits(answer) == FOUND and "left out: toy-desktop" in said(answer)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["my-app @ file://{}", "# Editable install with no version control (my-app==1)\n-e {}"]
)
def test_a_folder_that_a_freeze_names_is_built_from_a_copy(repro, lib, tmp_path, line):
    from tests.chains.test_project import BACKEND, SYSTEM

    folder = tmp_path / "checkout"
    files = {"backend.py": f"open('scribble', 'w')\n{BACKEND}", "pyproject.toml": SYSTEM, "needs": ""}
    for name, text in (files | {"src/my_app.py": "import toy_lib"}).items():
        repro.write(folder / name, text)
    before = snapshot(folder)
    for name, version in (("good", "1.0"), ("bad", "1.4")):
        repro.write(f"{name}.txt", f"toy-lib=={version}\n{line.format(folder)}")
    assert culprits(diff(repro, "good.txt", "bad.txt", "import my_app")) == FOUND
    assert snapshot(folder) == before


@pytest.mark.slow
def test_the_setuptools_that_a_freeze_hides_is_that_of_its_time(repro, index, lib):
    for minor, date in enumerate(("2021-01-01", "2023-01-01", "2024-01-01")):
        index.add("setuptools", f"1.{minor}", date=date, files={"pkg_resources.py": ""} if minor < 2 else {})
    repro.write("good.txt", "toy-other==1.0")
    venv(repro, "bad", "toy-other setuptools")
    answer = diff(repro, "good.txt", "bad", "import pkg_resources")
    assert culprits(answer) == [("setuptools", "1.1", "1.2")]
    assert "guessed: good.txt passes only with setuptools 1.0" in said(answer) and "as it is" not in said(answer)


@pytest.mark.slow
@pytest.mark.parametrize("logged", ["toy-app==1.0", "toy-app<2"])
def test_what_mlflow_logged_is_completed_as_of_the_run(repro, index, lib, logged):
    index.add("toy-app", "1.0", "import toy_lib", requires=["toy-lib"], date="2021-01-01")
    repro.write("model/MLmodel", f"python_version: {OWN_PYTHON}\nutc_time_created: '2022-01-01 20:00:00.123'\n")
    repro.write("model/requirements.txt", logged)
    venv(repro, "bad", "toy-app toy-lib")
    assert culprits(diff(repro, "model", "bad", "import toy_app")) == FOUND


@pytest.mark.slow
def test_what_the_script_imports_and_mlflow_did_not_log_comes_from_the_other_side(repro, lib):
    (
        repro.write("model/MLmodel", f"python_version: {OWN_PYTHON}\n"),
        repro.write("model/requirements.txt", "toy-lib==1.0"),
    )
    venv(repro, "bad", "toy-other toy-lib")
    answer = diff(repro, "model", "bad", "import toy_other, toy_lib")
    assert culprits(answer) == FOUND and "passes only with the bad side's other packages" in said(answer)


@pytest.mark.slow
@pytest.mark.index
def test_a_freeze_that_does_not_say_its_python_does_not_clear_the_python(real_repro):
    real_repro.write("good.txt", "six==1.15.0\nidna==3.3")
    venv(real_repro, "bad", "six==1.17.0 idna==3.10", interpreters.find("3.13").path)
    answer = diff(real_repro, "good.txt", "bad", "import six, idna, imp")
    assert answer["culprit"] == {"subject": "python", "point": "3.12.0"}
    assert "guessed: good.txt passes only with Python 3.9" in said(answer)


@pytest.mark.slow
@pytest.mark.index
def test_two_freezes_are_not_cleared_by_a_python_that_neither_names(real_repro):
    real_repro.write("good.txt", "six==1.15.0"), real_repro.write("bad.txt", "six==1.16.0")
    answer = diff(real_repro, "good.txt", "bad.txt", "from collections import Mapping")
    assert answer["headline"] == f"Inconclusive: both sides fail on Python {OWN_PYTHON}, and pass on 3.8"


@pytest.mark.slow
@pytest.mark.index
def test_a_date_gets_a_python_that_its_packages_have_wheels_for_and_a_package_is_told_from_it(real_repro):
    venv(real_repro, "bad", "numpy==2.1.3", interpreters.find("3.13").path)
    answer = diff(real_repro, "2021-06-01", "bad", "import numpy\nnumpy.float")
    assert culprits(answer) == [("numpy", "1.23.5", "1.24.0")]
