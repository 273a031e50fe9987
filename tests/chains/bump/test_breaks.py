"""Each test gets the release that turns it red, and the advice lets in only what has passed."""

import pytest

from tests.chains.bump.project import bump, culprits, publish_pytest

UNITTEST = ("--", "python", "-m", "unittest")


def cases(**bodies):
    tests = "".join(f"    def test_{name}(self): {body}\n" for name, body in bodies.items())
    return f"import lib, unittest\nclass T(unittest.TestCase):\n{tests}"


def breaks(answer):
    return [(each["first_bad"], *(test.rpartition("test_")[2] for test in each["tests"])) for each in answer["breaks"]]


def test_each_test_gets_its_own_release_whatever_its_exception(repro, index):
    index.series("lib", ["A = B = 1", "A = B = 1", "A, B = 0, 1", "B = 1", ""])
    repro.write("test_a.py", cases(a="1 / lib.A", b="lib.B", red="self.fail()"))
    answer = bump(repro, "lib==1.0", "lib==1.4", None, *UNITTEST)
    assert breaks(answer) == [("1.2", "a"), ("1.4", "b")] and culprits(answer) == [("lib", "1.1", "1.2", 1)]
    assert "ZeroDivisionError" in answer["findings"][0]["failure"] and not answer["culprits"][0]["stays"]


@pytest.mark.slow
def test_the_last_good_release_has_passed_the_tests_that_the_newest_passes_too(repro, index):
    index.series("lib", ["A = B = 1", "A = B = 1", "B = 1", "A = 1"])
    repro.write("test_a.py", cases(a="lib.A", b="lib.B"))
    answer = bump(repro, "lib==1.0", "lib==1.3", None, *UNITTEST)
    assert breaks(answer) == [("1.2", "a"), ("1.3", "b")] and culprits(answer) == [("lib", "1.1", "1.2", 1)]


@pytest.mark.slow
def test_a_last_good_release_that_fails_beside_the_rest_is_not_let_in(repro, index):
    index.series("lib", ["", "", "raise KeyError"])
    index.series("other", ["", ""])
    script = "import lib, other\nassert (lib.VERSION, other.VERSION) != ('1.1', '1.1')"
    answer = bump(repro, "lib==1.0 other==1.0", "lib==1.2 other==1.1", script)
    assert [(each["last_good"], each["stays"]) for each in answer["culprits"]] == [("1.1", True)]


def test_a_test_that_is_now_skipped_is_a_finding(repro, index):
    index.series("lib", ["A = 1", "A = 0"])
    repro.write("test_a.py", cases(a="lib.A or self.skipTest('no A')", b="pass"))
    answer = bump(repro, "lib==1.0", "lib==1.1", None, *UNITTEST)
    assert breaks(answer) == [("1.1", "a")] and answer["findings"][0]["failure"] == "now skipped: no A"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "failure"),
    [
        ("test_b.py", "if lib.A:\n def test_b(): pass", "now not collected"),
        ("test_b.py", "lib.A or pytest.skip('gone', allow_module_level=True)\ndef test_b(): pass", "now skipped: gone"),
        ("test_b.py", "@pytest.mark.parametrize('n', range(1 + lib.A))\ndef test_b(n): pass", "now not collected"),
        ("conftest.py", "1 / lib.A", "ZeroDivisionError: division by zero"),
    ],
)
def test_a_test_that_pytest_no_longer_runs_is_a_finding_with_its_cause(name, text, failure, repro, index):
    publish_pytest(index)
    index.series("lib", ["A = 1", "A = 0"])
    repro.write("test_a.py", "def test_a(): pass")
    repro.write(name, f"import lib, pytest\n{text}")
    answer = bump(repro, "lib==1.0", "lib==1.1", None, "--", "pytest")
    assert (culprits(answer), answer["findings"][0]["failure"]) == ([("lib", "1.0", "1.1", 1)], failure)


@pytest.mark.slow
def test_cases_that_are_only_named_otherwise_are_not_lost(repro, index):
    publish_pytest(index)
    index.series("lib", ["", ""])
    repro.write("test_a.py", "import lib, pytest\n@pytest.mark.parametrize('v', [lib.VERSION])\ndef test_a(v): pass")
    answer = bump(repro, "lib==1.0", "lib==1.1", None)
    assert (answer["status"], answer["command"]) == ("passed", "python -m pytest")
