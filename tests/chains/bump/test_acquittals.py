"""A bump is cleared, or called safe, only by runs that show it."""

import shlex

import pytest
from uv import find_uv_bin

from tests.chains.bump.project import BROKEN, IN_ORDER, bump, culprits, publish_pytest

PYTEST = ("--with", "pytest", "--", "pytest", "-q")
FOUND = [("lib", "1.0", "1.1", 1)]


@pytest.fixture
def bumped(repro, index):
    index.series("lib", ["A = True", "A = False"])
    index.series("other", ["", "NEW = 1"])
    publish_pytest(index)
    return lambda *options: bump(repro, "lib==1.0 other==1.0", "lib==1.1 other==1.1", None, *options)


@pytest.mark.parametrize(
    "tests",
    ["from other import NEW\ndef test_it(): assert lib.A", "def test_it(): assert other.NEW and lib.A"],
    ids=["not collected", "another exception"],
)
def test_a_test_that_is_red_for_another_reason_clears_nobody(repro, bumped, tests):
    repro.write("test_a.py", f"import lib, other\n{tests}")
    repro.write("test_b.py", "def test_fine(): pass")
    answer = bumped(*PYTEST)
    assert answer["status"] == "inconclusive" and "differently" in answer["reason"]


def test_a_test_of_unittest_that_was_red_already_hides_no_other(repro, bumped):
    tests = "class T(unittest.TestCase):\n def test_a(self): 1 / lib.A\n def test_b(self): self.fail('old')"
    repro.write("test_a.py", f"import lib, unittest\n{tests}")
    answer = bumped("--", "python", "-m", "unittest")
    assert culprits(answer) == FOUND and "ZeroDivisionError" in answer["findings"][0]["failure"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("self.skipTest('no network for the model')", "For want of a network"),
        ("raise OSError('Temporary failure in name resolution')", "For want of a network"),
        ("import absent", "cannot run in either state"),
    ],
)
def test_a_test_that_runs_in_neither_state_clears_nobody(repro, bumped, body, reason):
    repro.write(
        "test_a.py", f"import unittest\nclass T(unittest.TestCase):\n def test_a(self): {body}\n def test_b(_): 1"
    )
    answer = bumped("--", "python", "-m", "unittest")
    assert answer["status"] == "inconclusive" and reason in answer["reason"] and "test_a" in answer["reason"]
    assert answer["next_step"]


def test_a_run_in_which_every_test_skips_clears_nobody(repro, bumped):
    repro.write("test_a.py", "import unittest\nclass T(unittest.TestCase):\n def test_a(self): self.skipTest('GPU')")
    assert "ran no test" in bumped("--", "python", "-m", "unittest")["reason"]


def test_tox_clears_nobody_and_is_not_run(bumped):
    answer = bumped("--", "tox", "-e", "py")
    assert (answer["status"], answer["trials"]) == ("inconclusive", []) and "-- pytest" in answer["next_step"]


def test_a_change_that_no_state_installs_is_named_and_so_is_that_nothing_moved(repro, index):
    index.series("lib", [""])
    before, after = (f"lib==1.0 win=={version};os_name=='nt'" for version in (1, 2))
    answer = bump(repro, before, after, "import lib")
    assert answer["untested"] == ["win"] and answer["headline"].startswith("Nothing moved")


@pytest.mark.slow
def test_an_extra_that_changed_is_installed_for_the_tests_that_skip_without_it(repro, bumped):
    for side, version in (("old", "1.0"), ("new", "1.1")):
        repro.write(f"{side}.toml", f'[project]\nname = "a"\noptional-dependencies = {{ x = ["lib=={version}"] }}')
    repro.write("test_a.py", "import pytest\ndef test_a(): assert pytest.importorskip('lib').A\ndef test_b(): pass")
    answer = repro.json("bump", "--before", "old.toml", "--after", "new.toml", "--confirm", 2, "--", "pytest")
    assert culprits(answer) == FOUND


@pytest.mark.slow
def test_no_part_is_safe_if_a_test_needs_what_is_held_back(repro, bumped):
    repro.write("test_a.py", "import lib\ndef test_old(): assert lib.A\ndef test_new(): assert not lib.A")
    answer = bumped(*PYTEST)
    assert (culprits(answer), answer["safe"], answer["already_failing"]) == (FOUND, None, [])
    assert "test_new" in answer["reason"]


@pytest.mark.slow
def test_a_test_that_needs_an_earlier_one_is_hunted_with_it(repro, bumped):
    repro.write("test_a.py", IN_ORDER)
    assert culprits(bumped(*PYTEST)) == FOUND


def test_uv_run_uses_the_state_under_test_and_not_the_projects_own(repro, bumped):
    repro.write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\ndependencies = ["lib==1.1"]\n')
    assert culprits(bumped("--", find_uv_bin(), "run", "python", "-c", "import lib; assert lib.A")) == FOUND


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("pip install --dry-run --no-index lib && python check.py", "repro installs the packages itself"),
        ("{uv} pip install lib==1.1 && python check.py", "repro installs the packages itself"),
        ("{uv} venv own && {uv} pip install -p own lib==1.1 && own/bin/python check.py", "its own environment"),
        ("{uv} venv own && own/bin/python -c pass", "its own environment"),
    ],
)
@pytest.mark.slow
def test_a_command_that_installs_clears_nobody_and_spoils_no_later_run(repro, index, command, reason):
    index.series("lib", ["", BROKEN])
    repro.write("check.py", "import lib")
    answer = bump(repro, "lib==1.0", "lib==1.1", None, "--", command.format(uv=shlex.quote(find_uv_bin())))
    assert answer["status"] == "inconclusive" and reason in answer["reason"]
    assert culprits(bump(repro, "lib==1.0", "lib==1.1", "import lib")) == FOUND
