"""Conda environments of conda-forge, in `repro diff` and in `repro bump`."""

import asyncio

import pytest
import rattler

from repro.envs.channels.wanted import subdir_of
from repro.envs.interpreters import host_platform
from tests.chains.diff.environments import culprits, diff, said, snapshot, uv, venv
from tests.command_line import OWN_PYTHON
from tests.conftest import REAL_CACHE

pytestmark = [pytest.mark.index, pytest.mark.slow]
SUBDIR = subdir_of(host_platform())
OF_CONDA = "from packaging.version import parse\nparse('not a version')"
OF_PIP = "from markupsafe import soft_unicode"
PACKAGING, MARKUPSAFE = [("packaging", "21.3", "22.0")], [("markupsafe", "2.0.1", "2.1.0")]


def solve(*specs):
    gateway = rattler.Gateway(f"{REAL_CACHE}/conda/repodata")
    system = rattler.VirtualPackage.detect()
    wanted = [rattler.MatchSpec(spec) for spec in specs]
    return asyncio.run(rattler.solve(["conda-forge"], wanted, gateway=gateway, virtual_packages=system))


def environment(repro, name, conda, pip):
    """As a folder, and as `conda env export` would print it."""
    records, folder = solve("python 3.9.*", *conda), repro.folder / name
    asyncio.run(rattler.install(records, folder, cache_dir=f"{REAL_CACHE}/conda/packages", show_progress=False))
    uv(repro, "pip", "install", "--link-mode=copy", "--python", folder / "bin/python", *pip)
    lines = [f"  - {each.name.normalized}={each.version}={each.build}" for each in records]
    lines += ["  - pip:", *(f"    - {pin}" for pin in pip)]
    repro.write(f"{name}.yml", "\n".join(["channels:", "  - conda-forge", "dependencies:", *lines]))
    return folder


def test_the_culprit_is_found_among_condas_packages_and_among_pips(real_repro):
    good = environment(real_repro, "good", ["packaging 20.9", "six 1.15"], ["markupsafe==2.0.0", "idna==3.3"])
    bad = environment(real_repro, "bad", ["packaging 23.2", "six 1.16"], ["markupsafe==2.1.3", "idna==3.10"])
    before = snapshot(good), snapshot(bad)
    for sides in (("good", "bad"), ("good.yml", "bad.yml")):
        assert culprits(diff(real_repro, *sides, OF_CONDA)) == PACKAGING
        assert culprits(diff(real_repro, *sides, OF_PIP)) == MARKUPSAFE
    assert (snapshot(good), snapshot(bad)) == before


def test_a_package_is_followed_from_conda_to_pip_and_back_under_its_two_names(real_repro):
    script = "import typing_extensions\nassert not hasattr(typing_extensions, 'ReadOnly')"
    for side, version in (("good", "4.5.0"), ("bad", "4.12.2")):
        folder = environment(real_repro, side, [f"typing_extensions {version}"], ["idna==3.3"])
        venv(real_repro, f"pip-{side}", f"typing-extensions=={version} idna==3.3", folder / "bin/python")
    for sides in (("good", "pip-bad"), ("pip-good", "bad")):
        answer = diff(real_repro, *sides, script)
        assert culprits(answer) == [("typing-extensions", "4.8.0", "4.9.0")]
        assert (answer["culprits"][0]["from"], answer["culprits"][0]["to"]) == ("4.5.0", "4.12.2")


def test_an_export_of_another_platform_is_read_for_its_versions(real_repro):
    for name, version in (("good", "21.3"), ("bad", "22.0")):
        rows = (
            "python=3.9.18=h4de0772_0",
            f"packaging={version}=w_0",
            "vc=14.3=hcf_18",
            "openssl=3.1.4=w_0",
            "tk=8.6.13=w_1",
        )
        real_repro.write(f"{name}.txt", "\n".join(["# platform: win-64", *rows]))
    answer = diff(real_repro, "good.txt", "bad.txt", OF_CONDA)
    assert culprits(answer) == PACKAGING and "made on win-64, so it was read for its names and versions" in said(answer)


def bump(repro, name, script, *options):
    repro.write("check.py", script)
    return repro.json("bump", "--before", f"old/{name}", "--after", f"new/{name}", "--confirm", 2, *options)


@pytest.mark.parametrize("runner", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_bump_of_environment_yml_is_searched_and_not_written(real_repro, runner):
    for folder, version in (("old", "21.3"), ("new", "23.0")):
        text = f"dependencies:\n  - python={OWN_PYTHON}\n  - packaging={version}\n  - pip:\n    - deprecation==2.1.0\n"
        real_repro.write(f"{folder}/environment.yml", text)
    script = f"import os, deprecation\nassert os.path.isdir(os.environ['CONDA_PREFIX'])\n{OF_CONDA}"
    answer = bump(real_repro, "environment.yml", script, "--script", "check.py", "--write", "--runner", runner)
    assert culprits(answer) == PACKAGING and "Nothing was written" in answer["reason"]


def test_a_bump_of_pixi_lock_is_traced_to_condas_python(real_repro):
    for folder, python in (("old", "3.11"), ("new", "3.12")):
        records = solve(f"python {python}.*", "markupsafe 3.0.*")
        used = "".join(f"      - conda: {each.url}\n" for each in records)
        known = "".join(f"- conda: {each.url}\n  sha256: {each.sha256.hex()}\n" for each in records)
        head = (
            "version: 6\nenvironments:\n  default:\n    channels:\n    - url: https://conda.anaconda.org/conda-forge/\n"
        )
        real_repro.write(f"{folder}/pixi.lock", f"{head}    packages:\n      {SUBDIR}:\n{used}packages:\n{known}")
    real_repro.write("pixi.toml", '[tasks]\ncheck = "python check.py"\n')
    answer = bump(real_repro, "pixi.lock", "import markupsafe, imp", "--", "pixi", "run", "check")
    assert [(each["package"], each["first_bad"]) for each in answer["culprits"]] == [("python", "3.12.0")]


def test_a_bump_of_the_python_version_is_searched(real_repro):
    for folder, python, six in (("old", "3.11", "1.16.0"), ("new", "3.12", "1.17.0")):
        real_repro.write(f"{folder}/.python-version", python)
        real_repro.write(f"{folder}/requirements.txt", f"six=={six}")
    answer = bump(real_repro, "requirements.txt", "import six, imp", "--script", "check.py")
    assert [(each["package"], each["first_bad"]) for each in answer["culprits"]] == [("python", "3.12.0")]
    assert answer["untested"] == [] and "Dependabot" not in str(answer)
