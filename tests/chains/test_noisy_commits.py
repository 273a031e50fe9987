"""Flaky failures and changed numbers, hunted through real repositories."""

import pytest

from tests.chains.test_flaky import DICE, SCRIPT
from tests.command_line import OWN_PYTHON
from tests.repositories import Repository, project


def history(folder, size, culprit, before, after):
    """The flags that search a repository whose code changes at the culprit, and the culprit's hash."""
    repository = Repository(folder / "demo")
    codes = [f"VERSION = '{number}'\n{after if number >= culprit else before}\n" for number in range(size + 1)]
    good = repository.commit("Start", project("demo", "1.0", codes[0]))
    commits = repository.commit_many(("Change it", {"src/demo/__init__.py": code}) for code in codes[1:])
    ends = ["--repo", repository.path, "--good", good, "--bad", commits[-1]]
    return ["--package", "demo", "--python", OWN_PYTHON, *ends], commits[culprit - 1]


@pytest.mark.index
@pytest.mark.parametrize(("size", "culprit"), [(8, 3), (64, 41)])
@pytest.mark.slow
def test_a_failure_in_three_runs_of_ten_is_found(real_repro, tmp_path, size, culprit):
    flags, commit = history(tmp_path, size, culprit, "RATE = 0", "RATE = 0.3")
    real_repro.write("dice.py", DICE)
    real_repro.write("check.py", SCRIPT)
    (tmp_path / "counters").mkdir()
    result = real_repro.json(
        "bisect", "--script", "check.py", "--flaky", "--env", f"COUNTERS={tmp_path / 'counters'}", *flags
    )
    assert result["culprit"] == {"subject": "demo", "point": commit}, result["headline"]


@pytest.mark.index
@pytest.mark.slow
def test_a_growth_in_memory_by_a_fifth_is_found(real_repro, tmp_path):
    flags, commit = history(tmp_path, 64, 23, "HELD = b'x' * (90 << 20)", "HELD = b'x' * (110 << 20)")
    real_repro.write("check.py", "import demo")
    real_repro.write("memory.yaml", "script: check.py\nmetric: peak_memory")
    result = real_repro.json("bisect", "memory.yaml", *flags)
    assert result["culprit"] == {"subject": "demo", "point": commit}, result["headline"]
    [step] = result["stages"][-1]["metric"]["steps"]
    assert step["to"] - step["from"] == pytest.approx(20 << 20, rel=0.1)
