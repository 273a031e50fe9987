"""--package python finds the minor version, and then the patch."""

import pytest
from packaging.specifiers import SpecifierSet

from repro.chains.bisect import bisect
from repro.chains.pythons import pythons_between
from repro.engine.request import Request
from repro.envs.lock import Target
from repro.errors import BadInput, MachineTrouble
from tests.engine import memory

NEWEST = {"3.8": "3.8.20", "3.9": "3.9.23", "3.10": "3.10.18", "3.11": "3.11.13", "3.12": "3.12.11", "3.13": "3.13.5"}
INSTALLED = NEWEST | {"3.11": "3.11.2"}


@pytest.fixture
def searched(monkeypatch, tmp_path):
    """The answer, where the Pythons that match `failing` fail, and those in `missing` cannot be had."""
    memory.install(monkeypatch, tmp_path)
    monkeypatch.setattr("repro.chains.pythons.newest_patches", lambda: NEWEST)

    def searched(failing, good, bad, missing=()):
        def target(_, python, scenario):
            if python in missing:
                raise BadInput(f"conda-forge has no Python {python}.")
            return Target(INSTALLED.get(python, python), memory.TARGET.platform)

        monkeypatch.setattr(memory.MemoryRunner, "target", target)
        world = memory.World({}, act=lambda job, *_: "X" if job.lock.target.python in SpecifierSet(failing) else ".")
        chain = world.do(lambda c: bisect(Request(c.scenario, "python", True, None, good, bad), c.trials), False)
        searched.tried = {job.lock.target.python for job in world.jobs}
        return chain.main

    return searched


@pytest.mark.parametrize(
    ("failing", "good", "bad", "first"),
    [
        (">=3.12", "3.9", "3.13", "3.12.0"),
        (">=3.12", None, None, "3.12.0"),
        (">=3.12.4", "3.9", "3.13", "3.12.4"),
        (">=3.11.9", "3.9", "3.13", "3.11.9"),
        (">=3.10.7", "3.10.2", "3.10", "3.10.7"),
        ("<3.10.3", "3.13", "3.8", "3.10.3"),
    ],
)
def test_the_first_patch_is_found(searched, failing, good, bad, first):
    found = searched(failing, good, bad)
    assert (found.axis.name, found.culprit.subject, found.culprit.point) == ("release", "python", first)


def test_a_change_of_the_minor_version_costs_two_more_pythons(searched):
    searched(">=3.12", "3.11", "3.12")
    assert searched.tried == {"3.11.2", "3.11.13", "3.12.0", "3.12.11"}


def test_between_two_environments_the_packages_stay(searched):
    searched(">=3.12", "3.11", "3.12")
    world = memory.World({"a": "."}, act=lambda job, *_: "X" if job.lock.target.minor in ("3.12", "3.13") else ".")
    *_, found = world.do(lambda c: pythons_between(c.scenario, "3.9.2", "3.13.1", memory.lock(a=0), c), False)
    assert found.culprit.point == "3.12.0" and all(job.lock.get("a") for job in world.jobs)


def test_a_patch_that_cannot_be_had_stays_a_candidate(searched):
    found = searched(">=3.10.7", "3.10.2", "3.10.12", missing=["3.10.7"])
    assert found.status == "range" and [found.axis.labels[at] for at in found.flip.candidates] == ["3.10.7", "3.10.8"]


def test_the_minor_version_stands_when_the_patches_cannot_be_listed(searched, monkeypatch):
    def unreachable():
        raise MachineTrouble("conda-forge is out of reach.")

    monkeypatch.setattr("repro.chains.pythons.newest_patches", unreachable)
    assert searched(">=3.12", "3.9", "3.13").culprit.point == "3.12"


@pytest.mark.parametrize("ends", [("2.7", "3.12"), ("3.11", "3.11.2")])
def test_ends_that_make_no_range_are_refused(searched, ends):
    with pytest.raises(BadInput):
        searched(">=3.12", *ends)


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.parametrize(
    ("script", "good", "bad", "first"),
    [("import imp", "3.9", "3.13", "3.12.0"), ("int('1' * 5000)", "3.10.4", "3.10.9", "3.10.7")],
)
def test_real_changes_of_python_are_traced(real_repro, script, good, bad, first):
    ends = "--good", good, "--bad", bad
    answer = real_repro.json("bisect", "--script", real_repro.write("check.py", script), "--package", "python", *ends)
    assert first in answer["stages"][-1]["candidates"] and answer["stages"][-1]["axis"] == "release"
