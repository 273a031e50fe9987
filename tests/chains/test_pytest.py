"""A test suite as the scenario's command."""

import pytest

from tests.chains.bump.project import IN_ORDER, publish_pytest
from tests.command_line import OWN_PYTHON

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


@pytest.mark.index
def test_a_test_that_was_red_hides_nothing_and_only_the_hunted_one_runs_again(real_repro, tmp_path):
    real_repro.write("test_suite.py", SUITE)
    flags = ("--package", "packaging", "--good", "21.0", "--bad", "23.1", "--with", "pytest==7.4.0", "--python", "3.10")
    result = real_repro.json("bisect", *flags, "--env", f"RUNS={tmp_path / 'runs'}", "--", "pytest", "-x", "-q")
    assert result["culprit"] == {"subject": "packaging", "point": "22.0"}
    assert result["failure"]["test"] == "test_suite.py::test_legacy_versions"
    assert result["failure"]["type"].endswith("InvalidVersion")
    assert (tmp_path / "runs").read_text() == "xx"


@pytest.mark.slow
def test_a_test_that_needs_an_earlier_one_is_hunted_with_it_and_a_later_break_is_mentioned(repro, index):
    publish_pytest(index)
    index.series("lib", [f"A, B = {minor < 2}, {minor < 4}" for minor in range(5)])
    repro.write("test_suite.py", f"{IN_ORDER}def test_later(): assert lib.B\n")
    result = repro.json(
        "bisect", "--package", "lib", "--good", "1.0", "--with", "pytest", "--python", OWN_PYTHON, "--", "pytest -q"
    )
    assert result["culprit"] == {"subject": "lib", "point": "1.2"}
    assert next(row["text"] for row in result["evidence"] if row["label"] == "also").endswith("test_later")
