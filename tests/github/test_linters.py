import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.github.composite import ROOT

EXAMPLES = sorted((ROOT / "examples/workflows").glob("*.yml"))


def test_zizmor_finds_nothing_in_the_action_and_the_examples():
    command = [Path(sys.executable).with_name("zizmor"), "--offline", "--strict-collection", "--persona=pedantic"]
    done = subprocess.run([*command, ROOT / "action.yml", *EXAMPLES], capture_output=True, text=True)
    assert done.returncode == 0 and "No findings" in done.stdout, done.stdout + done.stderr


@pytest.mark.index
def test_actionlint_accepts_the_examples_and_their_use_of_the_action(tmp_path):
    import rattler

    async def install():
        records = await rattler.solve(["conda-forge"], ["actionlint"], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, tmp_path / "tools", show_progress=False)

    asyncio.run(install())
    # actionlint reads an action's file, and checks inputs and outputs against it, only where it is used by its path.
    workflows = tmp_path / "project/.github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / "project/.git").mkdir()
    (tmp_path / "project/action.yml").write_bytes((ROOT / "action.yml").read_bytes())
    for example in EXAMPLES:
        (workflows / example.name).write_text(example.read_text())
        (workflows / f"local-{example.name}").write_text(example.read_text().replace("OWNER/repro@main", "./"))
    variables = os.environ | {"PATH": f"{tmp_path}/tools/bin:{os.environ['PATH']}"}
    done = subprocess.run(["actionlint"], cwd=tmp_path / "project", env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(EXAMPLES)) == (0, "", 6), done.stderr
