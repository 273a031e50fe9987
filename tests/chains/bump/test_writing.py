"""After --write, the project's own tool installs a new environment in which its check passes."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.chains.bump.project import BROKEN
from tests.command_line import OWN_PYTHON
from tests.repositories import Repository

UV = find_uv_bin()
CHECK = "import idle, shell\nassert idle.VERSION"
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [{}]\n'


@pytest.fixture
def shop(repro, index):
    """`shell` needs `core`, whose second release is broken. The second releases are published by `shop.publish`."""
    index.add("shell", "1.0", "import core", requires=["core"])
    index.add("core", "1.0")
    index.add("idle", "1.0")

    class Shop:
        repository = Repository(repro.folder)

        def run(self, *command):
            variables = os.environ | repro.variables | {"UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"}
            variables |= {"UV_PROJECT_ENVIRONMENT": str(repro.folder.parent / "new")}
            done = subprocess.run(command, cwd=repro.folder, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr + done.stdout
            return done.stdout

        def commit(self, files=None):
            for name, text in (files or {}).items():
                repro.write(name, text)
            self.repository.git("add", "--all")
            self.repository.commit("Change", {"check.py": CHECK})

        def publish(self):
            index.add("core", "1.1", BROKEN)
            index.add("idle", "1.1")

        def bump(self, *options):
            options = "--base", "HEAD~1", "--python", OWN_PYTHON, "--confirm", 2, *options
            return repro.json("bump", *options, "--", "python", "check.py")

        def changed(self):
            return self.repository.git("status", "--porcelain", "--ignored").split()[1::2]

        def installed(self, *files):
            self.run(UV, "venv", "../new")
            self.run(UV, "pip", "install", "--python", "../new", *files)
            self.run("../new/bin/python", "check.py")
            return self.run(UV, "pip", "freeze", "--python", "../new").split()

    return Shop()


def test_a_requirements_file_keeps_all_but_the_culprits_line(shop, repro):
    shop.commit({"requirements.txt": "# ours\nshell==1.0\ncore==1.0  # why\nidle==1.0\n"})
    shop.publish()
    shop.commit({"requirements.txt": "# ours\nshell==1.0\ncore==1.1  # why\nidle==1.1\n"})
    assert shop.bump("--write")["written"] == shop.changed() == ["requirements.txt"]
    assert (repro.folder / "requirements.txt").read_text() == "# ours\nshell==1.0\ncore==1.0  # why\nidle==1.1\n"
    assert shop.installed("-r", "requirements.txt") == ["core==1.0", "idle==1.1", "shell==1.0"]


@pytest.mark.slow
def test_a_culprit_that_no_file_names_gets_a_pin(shop, repro, index):
    index.add("cap", "1.0", requires=["core<1.1"])
    index.add("cap", "1.1", requires=["core"])
    shop.publish()
    shop.commit({"requirements.txt": "shell\nidle\ncap==1.0\n"})
    shop.commit({"requirements.txt": "shell\nidle\ncap==1.1\n"})
    answer = shop.bump("--write")
    assert [(each["is_named"], each["limit_in"]) for each in answer["culprits"]] == [(False, "requirements.txt")]
    assert {"cap==1.1", "core==1.0"} <= set(shop.installed("-r", "requirements.txt"))


def test_uv_lock_and_the_floor_that_was_raised_with_it_are_taken_back(shop, repro):
    repro.write("pyproject.toml", PROJECT.format('"shell", "idle", "core>=1.0"'))
    shop.run(UV, "lock")
    shop.commit()
    shop.publish()
    repro.write("pyproject.toml", PROJECT.format('"shell", "idle>=1.1", "core>=1.1"'))
    shop.run(UV, "lock")
    shop.commit()
    assert sorted(shop.bump("--write")["written"]) == shop.changed() == ["pyproject.toml", "uv.lock"]
    assert (repro.folder / "pyproject.toml").read_text() == PROJECT.format('"shell", "idle>=1.1", "core>=1.0"')
    shop.run(UV, "run", "--locked", "python", "check.py")


@pytest.mark.slow
@pytest.mark.index
def test_poetry_lock_is_written_by_poetry(shop, repro, index, tmp_path):
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, tmp_path / "tool"], check=True)
    subprocess.run([UV, "pip", "install", "-q", "--python", tmp_path / "tool", "poetry"], check=True)
    repro.variables |= {"PATH": f"{tmp_path}/tool/bin:{os.environ['PATH']}", "VIRTUAL_ENV": ""}
    repro.variables |= {"POETRY_CACHE_DIR": str(tmp_path / "poetry"), "POETRY_KEYRING_ENABLED": "false"}
    source = f'[tool.poetry]\npackage-mode = false\nsource = [{{ name = "own", url = "{index.url}" }}]\n'
    repro.write("pyproject.toml", PROJECT.format('"shell", "idle"') + source)
    shop.run("poetry", "lock")
    shop.commit()
    shop.publish()
    shop.run("poetry", "--no-cache", "update", "--lock")
    shop.commit()
    answer = shop.bump("--write")
    assert answer["written"] == shop.changed() == ["poetry.lock"], answer["reason"]
    shop.run("poetry", "install")
    assert shop.run("poetry", "run", "python", "-c", f"{CHECK}\nprint(idle.VERSION)") == "1.1\n"


@pytest.mark.slow
def test_a_vendored_wheel_is_the_old_commits_and_nothing_is_written_once_it_is_gone(shop, repro, index):
    shop.publish()
    for upload in index.uploads["core"]:
        for stale in repro.folder.glob("*.whl"):
            stale.unlink()
        (repro.folder / upload.filename).write_bytes(upload.data)
        shop.commit({"requirements.txt": f"shell\nidle\n./{upload.filename}\n"})
    answer = shop.bump("--write")
    assert [(each["package"], each["from"], each["to"]) for each in answer["culprits"]] == [("core", "1.0", "1.1")]
    assert (answer["written"], shop.changed()) == ([], []) and "Nothing was written" in answer["reason"]
