"""Each script beside this file uses `repro` as a user would, and exits with 0 if it behaved as its comment says."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.command_line import REPRO

SCRIPTS = sorted(Path(__file__).parent.glob("*/*.sh"))


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: f"{script.parent.name}/{script.stem}")
def test_repro_behaves_as_the_script_says(script, real_repro, tmp_path, monkeypatch):
    monkeypatch.delenv("REPRO_SHARE")  # The scripts check what a trial can leave behind.
    (scratch := tmp_path / "tmp").mkdir()
    own = {"PATH": f"{Path(REPRO).parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(scratch)}
    variables = os.environ | real_repro.variables | own
    done = subprocess.run(["bash", script], cwd=scratch, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
