"""Real regressions on the real index give their known answers. The light ones run in CI."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.command_line import CHECKOUT
from tests.docker_base import base_image

pytestmark = pytest.mark.index
CASES = Path(__file__).parent / "cases"
LIGHT = {
    "hub_cached_download_removed",
    "packaging_parse_rejects_legacy_version",
    "pandas_iteritems_removed",
    "gpt2_gloo_spawn",
}
RELEASE_CASES = {
    path.parent.name: case
    for path in sorted(CASES.glob("*/case.json"))
    if "package" in (case := json.loads(path.read_text()))
}


def arguments_of(name):
    case = RELEASE_CASES[name]
    arguments = ["bisect", "--script", CASES / name / "check.py", "--package", case["package"]]
    arguments += ["--good", case["good"], "--bad", case["bad"], "--python", case["python"]]
    return arguments + [word for requirement in case["with"] for word in ("--with", requirement)]


def clone_of(name):
    clone = Path(os.environ.get("REPRO_TEST_CLONES", os.devnull), RELEASE_CASES[name]["repo"].rpartition("/")[2])
    return clone if clone.is_dir() else pytest.skip(f"REPRO_TEST_CLONES names no folder with a clone {clone.name}")


def bisect_case(real_repro, name, *flags):
    case = RELEASE_CASES[name]
    result = real_repro.json(
        *arguments_of(name), "--fresh", *flags, *["--find-fix"] * bool(case["fixed_in"]), timeout=3600
    )
    assert result["status"] == "found", result["headline"]
    assert result["culprit"] == {"subject": case["package"], "point": case["first_bad"]}
    assert (result["stages"][0]["before"], result["stages"][0]["after"]) == (case["last_good"], case["first_bad"])
    if case["fixed_in"]:
        assert (result["stages"][1]["find"], result["stages"][1]["after"]) == ("fix", case["fixed_in"])
        assert result["pin"].startswith(case["package"] + "!=")
    if "race" not in case["kind"]:
        assert result["failure"]["summary"].startswith(case["failure"].partition(" (...")[0][:70])
    return result


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in LIGHT else pytest.mark.slow) for name in RELEASE_CASES]
)
def test_a_release_case_gives_its_known_answer(real_repro, name):
    result = bisect_case(real_repro, name)
    if name == "gpt2_gloo_spawn":
        assert_names_the_bias(result)


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASE_CASES)
def test_a_release_case_gives_the_same_answer_without_shortcuts(real_repro, name):
    bisect_case(real_repro, name, "--no-shortcuts")


def test_the_main_job_names_the_release_the_failure_and_the_change(real_repro):
    result = real_repro.json("bisect", CHECKOUT / "scenarios/gpt2_gloo.yaml", "--fresh")
    assert result["culprit"] == {"subject": "transformers", "point": "4.27.0"}
    assert result["stages"][0]["before"] == "4.26.1"
    assert (result["failure"]["summary"], result["failure"]["ranks"]) == ("RuntimeError: Invalid scalar type", [0, 1])
    assert_names_the_bias(result)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, case in RELEASE_CASES.items() if case.get("first_bad_commit")])
def test_a_case_gives_its_known_commit(real_repro, name):
    result = real_repro.json(*arguments_of(name), "--repo", clone_of(name), timeout=3600)
    assert (result["culprit"] or {}).get("point") == RELEASE_CASES[name]["first_bad_commit"], result["headline"]


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_the_main_job_goes_on_to_the_commit_and_its_hunk(real_repro, runner):
    if runner == "docker":
        base_image("3.10")
    ran = real_repro("bisect", "gpt2_gloo", "--repo", clone_of("gpt2_gloo_spawn"), "--runner", runner)
    assert RELEASE_CASES["gpt2_gloo_spawn"]["first_bad_commit"] in ran.out
    assert re.search(r"- .*torch\.uint8.*\n(?:.*\n){0,3}.*\+ .*torch\.bool", ran.out), ran


@pytest.mark.slow
def test_dates_alone_lead_to_the_package_and_its_release(real_repro):
    result = real_repro.json("bisect", "gpt2_gloo", "--good", "2023-01-15", "--bad", "2023-04-01")
    assert [stage["axis"] for stage in result["stages"]] == ["date", "package", "release"]
    assert result["culprit"] == {"subject": "transformers", "point": "4.27.0"}


@pytest.mark.slow
def test_torch_has_the_fix(real_repro):
    flags = ["--package", "torch", "--with", "transformers==4.27.4", "--bad", "1.13.1", "--good", "2.1.2"]
    stage = real_repro.json("bisect", "gpt2_gloo", *flags, timeout=3600)["stages"][0]
    assert (stage["find"], stage["before"], stage["after"]) == ("fix", "2.0.1", "2.1.0")


def assert_names_the_bias(result):
    wanted = {"name": "transformer.h.0.attn.bias", "what": "dtype", "before": "torch.uint8", "after": "torch.bool"}
    assert result["changes"][0].items() >= wanted.items()
