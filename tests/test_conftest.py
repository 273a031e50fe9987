"""In CI, a test that lacks a daemon, a browser or a compiler fails."""

import os
import subprocess
import sys

import pytest

from tests.command_line import CHECKOUT

NEEDING = """
import pytest
from tests.docker_base import daemon

def test_docker(): daemon()

@pytest.mark.skipif(True, reason="needs a C compiler")
def test_compiler(): pass

@pytest.fixture(scope="module")
def browser(): pytest.skip("needs Chromium")
def test_page(browser): pass

def test_gpu(): pytest.skip("needs a GPU that Docker can use")
"""


@pytest.mark.parametrize(("ci", "told"), [("true", "1 failed, 1 skipped, 2 errors"), ("", "4 skipped")])
def test_a_missing_tool_is_a_skip_only_outside_ci(tmp_path, ci, told):
    (tmp_path / "test_needing.py").write_text(NEEDING)
    variables = {"CI": ci, "DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "PYTHONPATH": str(CHECKOUT)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert told in done.stdout.splitlines()[-1], done.stdout
