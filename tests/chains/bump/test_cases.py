import json

import pytest

from tests.command_line import CHECKOUT


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.parametrize("folder", sorted((CHECKOUT / "tests/cases").glob("bump_*")), ids=lambda folder: folder.name)
def test_a_real_bump_names_its_culprits_and_their_first_bad_releases(folder, real_repro):
    case = json.loads((folder / "case.json").read_text())
    script = real_repro.write("check.py", (folder / "check.py").read_text())
    states = "--before", folder / case["before"], "--after", folder / case["after"]
    answer = real_repro.json("bump", "--script", script, *states, "--python", case["python"])
    assert [{key: culprit[key] for key in case["culprits"][0]} for culprit in answer["culprits"]] == case["culprits"]
    assert {culprit["group"] for culprit in answer["culprits"]} == {1} and len(answer["safe"]["held"]) == 1
