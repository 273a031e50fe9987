"""pytest and unittest are read test by test, and alike."""

import pytest

from repro.verdict.oracle import Oracle
from tests.verdict.observed import lines

PYTEST = "python -m pytest -q -p no:cacheprovider"
RUNNERS = [PYTEST, "python -m unittest -f", "python test_suite.py"]
SUITE = """
import unittest, toy
class Suite(unittest.TestCase):
    def test_a_red(self): self.fail("all along")
    def test_both(self):
        self.assertNotEqual(toy.V, 1)
        self.assertLess(toy.V, 2)
    def test_each(self):
        for size in (1, 2):
            with self.subTest(size=size): self.assertTrue(size == 2 and toy.V < 3)
    def test_fine(self): pass
    @unittest.skip("no GPU")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_known(self): 1 / 0
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): {}[toy.V > 2] if toy.V > 2 else None
    def test_never(self): pass
if __name__ == "__main__": unittest.main()
"""
OF_SUITE = "test_suite.py::Suite::test_"


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_test_has_its_own_result(project, runner):
    project.write("test_suite.py", SUITE)
    reading = project.reading(3, runner)
    assert {failure.test: (failure.type, lines(failure)) for failure in reading.failures} == {
        f"{OF_SUITE}a_red": ("AssertionError", ["test_suite.py:3"]),
        f"{OF_SUITE}both": ("AssertionError", ["test_suite.py:6"]),
        f"{OF_SUITE}each (size=1)": ("AssertionError", ["test_suite.py:9"]),
        f"{OF_SUITE}each (size=2)": ("AssertionError", ["test_suite.py:9"]),
        "test_suite.py::Unready::test_never": ("KeyError", ["test_suite.py:17"]),
    }
    assert reading.tests_passed == {"test_suite.py", f"{OF_SUITE}fine"}
    assert {(each.test, each.why, each.reason) for each in reading.tests_not_run} == {
        (f"{OF_SUITE}skipped", "skipped", "no GPU"),
        (f"{OF_SUITE}known", "xfailed", ""),
    }


@pytest.mark.parametrize("runner", RUNNERS[:2])
def test_only_the_hunted_tests_run_and_another_assertion_is_another_failure(project, runner):
    project.write("test_suite.py", SUITE)
    hunt = Oracle().learning(project.reading(4, runner)).sparing(project.reading(0, runner))
    assert hunt.tests == (f"{OF_SUITE}both", f"{OF_SUITE}each (size=2)", "test_suite.py::Unready::test_never")
    hunt = hunt.narrowed_to(hunt.failures[:1])
    readings = [project.reading(release, runner, hunt.tests) for release in (0, 1, 2)]
    assert [hunt.judge(reading).verdict for reading in readings] == ["good", "skip", "bad"]
    assert (readings[0].tests_passed, readings[0].tests_not_run) == ({"test_suite.py", f"{OF_SUITE}both"}, ())


@pytest.mark.parametrize("runner", [PYTEST, "python -m unittest", "python -m unittest suite.test_gone suite.test_fine"])
def test_a_module_that_cannot_be_imported_fails_with_its_own_exception(project, runner):
    project.write("suite/__init__.py", "")
    project.write("suite/test_gone.py", "import os\n\nfrom os import gone")
    project.write("suite/test_fine.py", "import unittest\nclass T(unittest.TestCase):\n def test(self): pass")
    reading = project.reading(1, runner)
    (failure,) = reading.failures
    assert failure.summary.startswith("suite/test_gone.py: ImportError: cannot import name 'gone'")
    assert lines(failure) == ["suite/test_gone.py:3"]
    assert [(each.test, each.why) for each in reading.tests_not_run] == [("suite/test_gone.py", "not collected")]
    assert "suite/test_fine.py::T::test" in reading.tests_passed


def test_what_pytest_leaves_out_is_listed(project):
    project.write("test_extra.py", "import pytest\npytest.importorskip('fast')")
    project.write("test_some.py", "def test_wanted(): pass\ndef test_slow(): pass")
    left_out = project.reading(1, f"{PYTEST} -k 'not slow'").tests_not_run
    assert [(each.test, each.why) for each in left_out] == [
        ("test_extra.py", "skipped"),
        ("test_some.py::test_slow", "deselected"),
    ]
    assert "fast" in left_out[0].reason


@pytest.mark.parametrize(
    "conftest", ["import os\nraise LookupError('gone')", "def pytest_sessionstart():\n    raise LookupError('gone')"]
)
def test_what_stops_pytest_itself_is_read(project, conftest):
    project.write("conftest.py", conftest)
    failure = project.failure(1, PYTEST)
    assert (failure.summary, lines(failure), failure.is_before_tests) == ("LookupError: gone", ["conftest.py:2"], True)


def test_tests_that_a_test_runs_are_its_own_business(project):
    code = """
    import subprocess, sys, unittest
    class Inner(unittest.TestCase):
        def broken(self): 1 / 0
    class Outer(unittest.TestCase):
        def test(self):
            unittest.TestSuite([Inner("broken")]).run(unittest.TestResult())
            subprocess.call([sys.executable, "-m", "unittest", "test_suite.Inner.broken"])
    """
    project.write("test_suite.py", code)
    outcome = project.outcome(1, "python -m unittest")
    assert outcome.passed and not outcome.noted("test_failed")


def test_a_test_is_known_by_what_failed_in_its_subprocess(project):
    project.write("tool.py", "import toy\nassert toy.V != 1\nassert toy.V < 2")
    code = "import subprocess, sys\ndef test(): assert subprocess.call([sys.executable, 'tool.py']) == 0"
    project.write("test_tool.py", code)
    assert project.verdicts([1, 2, 3], PYTEST) == ["skip", "bad"]
