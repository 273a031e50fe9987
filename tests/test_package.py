"""Installed outside the checkout, the package brings all that its main job needs."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.command_line import CHECKOUT
from tests.manual import shows, tokens
from tests.repositories import Repository


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


@pytest.fixture
def source(tmp_path):
    """A repository of the files that a release is made from."""
    repository = Repository(tmp_path / "source")
    for name in ("bisect", "scenarios", "images"):
        shutil.copytree(CHECKOUT / name, repository.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {name: (CHECKOUT / name).read_text() for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore")}
    repository.commit("Release", files)
    return repository.path


@pytest.mark.index
@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_installed_package_prints_what_the_readme_shows(real_repro, source, tmp_path, origin):
    wanted = f"git+{source.as_uri()}"
    if origin == "wheel":
        uv("build", "--out-dir", tmp_path / "dist", source)
        (wanted,) = (tmp_path / "dist").glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv/bin/python", wanted)
    shutil.rmtree(source)

    def installed(*arguments):
        command, variables = [tmp_path / "venv/bin/repro", *arguments], os.environ | real_repro.variables
        return subprocess.run(command, cwd=real_repro.folder, env=variables, capture_output=True, text=True).stdout

    (shown,) = (token.content for token in tokens(CHECKOUT / "README.md") if token.info == "text")
    answer = installed("bisect", "scenarios/gpt2_gloo.yaml")
    # On a slow network the search starts before the code is read, and so tries more releases.
    assert shows(answer, re.sub(r"\d+ of 20 releases", "... of 20 releases", shown).splitlines()), answer
    assert "gpt2_gloo-cpu" in installed("images", "list")
