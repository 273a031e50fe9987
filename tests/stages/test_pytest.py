"""A test suite as the scenario's command."""

import pytest

pytestmark = pytest.mark.index
SUITE = """
import os
from packaging import version

def test_red_all_along():
    assert 1 == 2

def test_legacy_versions():
    assert str(version.parse("1.0-odd_build")) == "1.0-odd_build"

def test_bystander():
    with open(os.environ["RUNS"], "a") as runs:
        runs.write("x")
"""


def test_a_test_that_was_red_hides_nothing_and_only_the_hunted_one_runs_again(real_repro, tmp_path):
    real_repro.write("test_suite.py", SUITE)
    flags = ("--package", "packaging", "--good", "21.0", "--bad", "23.1", "--with", "pytest==7.4.0", "--python", "3.10")
    result = real_repro.json("bisect", *flags, "--env", f"RUNS={tmp_path / 'runs'}", "--", "pytest", "-x", "-q")
    assert result["culprit"] == {"subject": "packaging", "point": "22.0"}
    assert result["failure"]["test"] == "test_suite.py::test_legacy_versions"
    assert result["failure"]["type"].endswith("InvalidVersion")
    assert (tmp_path / "runs").read_text() == "xx"
