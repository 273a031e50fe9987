"""After `upgrade --write`, the project's files install the newest set that passes."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import ANY_TARGET, side_in
from repro.envs.lockfiles.formats import read_side
from repro.envs.lockfiles.selection import Selection
from tests.chains.bump.project import publish_pytest
from tests.command_line import OWN_PYTHON

UV = find_uv_bin()
PROJECT = f'[project]\nname = "shop"\nversion = "1"\nrequires-python = ">={OWN_PYTHON}"\ndependencies = ["lib<1.1"]\n'
COMPILE = (UV, "pip", "compile", "--quiet", "--generate-hashes", "requirements.in", "-o")
pytestmark = pytest.mark.slow


def run(repro, *command, **variables):
    variables = os.environ | repro.variables | {"UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"} | variables
    done = subprocess.run(command, cwd=repro.folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout


def upgraded(repro, index, lock, *options):
    """Locks the first releases, publishes more, and upgrades. Gives the files that changed and what they pin."""
    index.add("gone", "1.0")
    index.add("new", "1.0")
    index.add("lib", "1.0", requires=["gone"])
    repro.write("check.py", "import lib")
    lock()
    index.add("lib", "1.1", "import new", requires=["new"])
    index.add("lib", "1.2", "raise KeyError", requires=["new"])
    answer = repro.json("upgrade", "--write", "--python", OWN_PYTHON, *options, "--", "python", "check.py")
    state = read_side(side_in(Disk(), repro.folder, (), Selection()), ANY_TARGET, Selection())
    assert [str(pin) for pin in state.pins] == ["lib==1.1", "new==1.0"], answer["reason"]
    return sorted(answer["written"])


def test_uv_installs_its_lock(repro, index):
    project = repro.write("pyproject.toml", PROJECT)
    assert upgraded(repro, index, lambda: run(repro, UV, "lock"), "--latest") == ["pyproject.toml", "uv.lock"]
    assert project.read_text() == PROJECT.replace("<1.1", "<1.2")
    run(repro, UV, "run", "--locked", "python", "check.py")


@pytest.mark.parametrize("name", ["requirements.txt", "pylock.toml"])
def test_a_compiled_file_gets_the_new_hashes(name, repro, index, tmp_path):
    source = repro.write("requirements.in", "lib\n")

    def lock():
        run(repro, *COMPILE, name)
        if name == "pylock.toml":
            source.unlink()

    if name == "pylock.toml":
        repro.write("pyproject.toml", PROJECT.replace("<1.1", ""))
    assert upgraded(repro, index, lock) == [name]
    run(repro, UV, "pip", "sync", "--require-hashes", "--target", str(tmp_path / "new"), name)
    run(repro, sys.executable, "check.py", PYTHONPATH=str(tmp_path / "new"))


def test_a_pipfiles_lock_gets_the_new_hashes(repro, index):
    def lock():
        entries = {
            name: {"hashes": [f"sha256:{index.uploads[name][0].sha256}"], "version": "==1.0"}
            for name in ("gone", "lib")
        }
        repro.write("Pipfile", '[packages]\nlib = "*"\n')
        repro.write("Pipfile.lock", json.dumps({"_meta": {}, "default": entries, "develop": {}}))

    assert upgraded(repro, index, lock) == ["Pipfile.lock"]
    written = json.loads((repro.folder / "Pipfile.lock").read_text())
    assert written["default"]["lib"]["hashes"] == [f"sha256:{index.uploads['lib'][1].sha256}"]


def test_a_culprit_that_no_file_names_is_held_and_the_line_ends_stay(repro, index):
    index.series("core", ["", "", "raise KeyError"])
    index.add("lib", "1.0", "import core", requires=["core<1.1"])
    index.add("lib", "1.1", "import core", requires=["core"])
    (listed := repro.folder / "requirements.txt").write_bytes(b"\xef\xbb\xbf# ours\r\nlib==1.0\r\n")
    repro.write("check.py", "import lib")
    repro.json("upgrade", "--write", "--python", OWN_PYTHON, "--", "python", "check.py")
    assert listed.read_bytes() == b"\xef\xbb\xbf# ours\r\nlib==1.1\r\ncore==1.1\r\n"


@pytest.mark.index
@pytest.mark.parametrize("tool", ["poetry", "pdm"])
def test_poetry_and_pdm_write_their_own_locks(tool, repro, index, tmp_path):
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, tmp_path / "tool"], check=True)
    wanted = {"pdm": "pdm[locked]"}.get(tool, tool)
    subprocess.run([UV, "pip", "install", "-q", "--python", tmp_path / "tool", wanted], check=True)
    repro.variables |= {"PATH": f"{tmp_path}/tool/bin:{os.environ['PATH']}", "VIRTUAL_ENV": "", "PDM_CHECK_UPDATE": "0"}
    repro.variables |= {"POETRY_KEYRING_ENABLED": "false", "PDM_USE_VENV": "0", "PDM_PYTHON": sys.executable}
    repro.variables |= {f"{tool.upper()}_CACHE_DIR": str(tmp_path / "stored")}
    own = {"poetry": "package-mode = false", "pdm": "distribution = false"}[tool]
    name = {"poetry": "own", "pdm": "pypi"}[tool]
    text = f'{PROJECT}[tool.{tool}]\n{own}\nsource = [{{ name = "{name}", url = "{index.url}" }}]\n'
    project = repro.write("pyproject.toml", text)

    def lock():
        run(repro, tool, "lock")
        shutil.rmtree(tmp_path / "stored")

    assert upgraded(repro, index, lock, "--latest") == [f"{tool}.lock", "pyproject.toml"]
    assert project.read_text() == text.replace("<1.1", "<1.2")
    run(repro, tool, *{"poetry": ("check", "--lock"), "pdm": ("lock", "--check")}[tool])


def test_a_compiled_list_gains_what_only_another_list_had(repro, index):
    index.add("core", "1.0")
    index.add("lib", "1.0")
    index.add("lib", "1.1", requires=["core"])
    listed = repro.write("requirements.txt", "lib==1.0\n    # via shop\n")
    repro.write("requirements-dev.txt", "core==1.0\n    # via shop\n")
    repro.write("check.py", "import lib")
    repro.json("upgrade", "--write", "--python", OWN_PYTHON, "--", "python", "check.py")
    assert listed.read_text() == "lib==1.1\n    # via shop\ncore==1.0\n    # via lib\n"


def test_the_answer_is_about_the_files_as_they_were_before_writing(repro, index):
    publish_pytest(index)
    index.series("lib", ["", ""])
    repro.write("requirements.txt", "lib==1.0\n")
    repro.write("requirements-dev.txt", "-r shared.txt\n")
    repro.write("shared.txt", f"lib==1.0\npytest=={pytest.__version__}\n")
    repro.write("test_a.py", "def test_a(): pass")
    answer = repro.json("upgrade", "--write", "--python", OWN_PYTHON)
    assert len(answer["written"]) == 2 and "also got pytest" not in answer["reason"]
