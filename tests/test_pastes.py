"""Public reports, retold, give their known answers through `repro triage` with no edit."""

import json
from pathlib import Path

import pytest

pytestmark = [pytest.mark.index, pytest.mark.slow]
PASTES = Path(__file__).parent / "pastes"
EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in sorted(PASTES.glob("*/expect.json"))}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pasted_report_gets_its_answer(real_repro, name):
    expected, flags = EXPECTED[name], ("--runner", "local", "--fresh")
    result = real_repro.json("triage", PASTES / name / "report.md", *flags, timeout=3600)
    right = [expected["first_bad"], *expected.get("also_right", ())]
    assert result["culprit"] in [{"subject": expected["package"], "point": point} for point in right], result


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "by_hand" in expected])
def test_the_known_answer_holds_for_a_script_written_by_hand(real_repro, name):
    expected, by_hand = EXPECTED[name], EXPECTED[name]["by_hand"]
    real_repro.write("check.py", (PASTES / name / "check.py").read_text())
    flags = ["--script", "check.py", "--package", expected["package"], "--python", by_hand["python"]]
    flags += [word for requirement in by_hand["with"] for word in ("--with", requirement)]
    statuses = [real_repro.json("run", *flags, "--at", expected[end])["status"] for end in ("last_good", "first_bad")]
    assert statuses == ["passed", "failed"]
