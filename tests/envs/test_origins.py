"""A verdict rests on the files that were installed, and not on their name and version."""

import os
import subprocess
import time

import pytest

from repro.envs import interpreters, local_packages, scope
from repro.envs.local_files import Sources
from repro.envs.resolver import Resolution, resolve
from repro.errors import Untestable
from tests.command_line import OWN_PYTHON
from tests.loopback_index import Index, wheel_files, zipped

RUN = ("run", "--script", "check.py")
# Like setuptools, it leaves files in the folder that it builds.
_BACKEND = """
import os, pathlib, tomllib, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    name, info = project["name"], project["name"] + "-1.dist-info"
    os.makedirs(name + ".egg-info", exist_ok=True)
    pathlib.Path("built.txt").write_text("overwritten")
    needs = "".join(f"Requires-Dist: {each}\\n" for each in project["dependencies"])
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.write(name + ".py")
        wheel.writestr(info + "/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n{needs}")
        wheel.writestr(info + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "/RECORD", "")
    return f"{name}-1-py3-none-any.whl"
"""


def package(folder, code="OK = True", needs=(), more=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "backend.py").write_text(_BACKEND)
    (folder / f"{folder.name}.py").write_text(code)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "{folder.name}"\nversion = "1"\ndependencies = {list(needs)}\n'
        f'[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n{more}'
    )
    return f"{folder.name} @ {folder.as_uri()}"


def target():
    return interpreters.find(OWN_PYTHON).target


@pytest.fixture(autouse=True)
def check(repro):
    repro.write("check.py", "import own\nassert own.OK")


def test_the_same_version_from_another_index_is_tried_again(repro, index):
    other = Index()
    index.add("own", "1.0", "OK = True")
    other.add("own", "1.0", "OK = False")
    statuses = [repro(*RUN, "--with", "own", env={"UV_DEFAULT_INDEX": each.url}).status for each in (index, other)]
    other.stop()
    assert statuses == [0, 1]


@pytest.mark.slow
def test_a_release_that_the_index_has_replaced_is_tried_again(repro, index):
    index.add("gear", "1.0")
    statuses = []
    for code in ("OK = True", "OK = False"):
        index.uploads.pop("own", None)
        index.add("own", "1.0", code, requires=["gear"])
        statuses.append(repro(*RUN, "--package", "own", "--at", "1.0").status)
        for listing in repro.cache.glob("listings/*"):
            os.utime(listing, (time.time() - 3600,) * 2)
    assert statuses == [0, 1]


@pytest.mark.parametrize("given_by", ["its path", "a folder of links"])
def test_a_rebuilt_wheel_is_used_as_it_is_now(repro, tmp_path, given_by):
    wheel = tmp_path / "wheels/own-1.0-py3-none-any.whl"
    wheel.parent.mkdir()
    requirement = f"own @ {wheel.as_uri()}" if given_by == "its path" else "own"
    variables = {} if given_by == "its path" else {"UV_FIND_LINKS": str(wheel.parent)}
    statuses = []
    for code in ("OK = 1", "OK = 0"):
        wheel.write_bytes(zipped(wheel_files("own", "1.0", {"own.py": code})))
        statuses.append(repro(*RUN, "--with", requirement, env=variables).status)
    assert statuses == [0, 1]


def test_a_folder_is_built_as_it_is_now_and_is_left_as_it_was(repro, index, tmp_path):
    index.add("gear", "1.0")
    requirement = package(tmp_path / "own", "import gear\nOK = True", ["gear"])
    (tmp_path / "kept.txt").write_text("mine")
    (tmp_path / "own/built.txt").symlink_to(tmp_path / "kept.txt")
    before = sorted(os.listdir(tmp_path / "own"))
    assert repro(*RUN, "--with", requirement).status == 0
    assert repro.json(*RUN, "--with", requirement)["trials"][0]["cached"]
    (tmp_path / "own/own.py").write_text("OK = False")
    assert repro(*RUN, "--with", requirement).status == 1
    assert sorted(os.listdir(tmp_path / "own")) == before and (tmp_path / "kept.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_local_package_stays_beside_a_search(repro, index, tmp_path):
    index.series("gear", ["OK = True", "OK = True", "OK = False"])
    requirement = package(tmp_path / "own", "from gear import OK", ["gear"])
    flags = ("--script", "check.py", "--python", OWN_PYTHON, "--package", "gear")
    result = repro.json("bisect", *flags, "--with", requirement)
    assert result["culprit"] == {"subject": "gear", "point": "1.2"}, result["headline"]


def test_an_edit_during_a_run_waits_for_the_next(in_process, tmp_path):
    package(tmp_path / "own")
    with scope.one_run():
        first = local_packages.built(tmp_path / "own", target())
        package(tmp_path / "own", "OK = False")
        assert local_packages.built(tmp_path / "own", target()) == first
    assert local_packages.built(tmp_path / "own", target()) != first


def test_what_a_folder_requires_by_path_or_workspace_is_local_too(in_process, index, tmp_path):
    index.add("member", "99.0")
    sources = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\nmember = {workspace = true}\n'
    requirement = package(tmp_path / "own", needs=["member", "near"], more=sources + 'near = {path = "../near"}')
    package(tmp_path / "own/libs/member")
    package(tmp_path / "near")
    lock = resolve(Resolution(target(), (requirement,)))
    assert [pin.name for pin in lock.pins if pin.tree] == ["member", "near", "own"]


def test_a_folder_that_holds_another_package_or_none_is_named(in_process, tmp_path):
    package(tmp_path / "own")
    with pytest.raises(Untestable, match="holds the package own, not other"):
        resolve(Resolution(target(), (f"other @ {(tmp_path / 'own').as_uri()}",)))
    with pytest.raises(Untestable, match="is missing"):
        resolve(Resolution(target(), (f"own @ {(tmp_path / 'gone').as_uri()}",)))


def test_sources_have_the_repository_and_generated_code_but_no_data_or_old_builds(in_process, tmp_path):
    root = tmp_path / "repository"
    package(root / "own")
    for name in ("README.md", "own/_version.py", "own/build/lib/stale.py", "own/data/big", "env/pyvenv.cfg"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    os.truncate(root / "own/data/big", 1 << 30)
    (root / "own/loop").symlink_to(root)
    (root / ".gitignore").write_text("_version.py\ndata\n")
    subprocess.run(["git", "init", "-q", str(root)], check=True)
    files = {entry for entry in Sources.at(root / "own").entries if (root / entry).is_file()}
    assert files == {".gitignore", "README.md", "own/_version.py", "own/backend.py", "own/own.py", "own/pyproject.toml"}
