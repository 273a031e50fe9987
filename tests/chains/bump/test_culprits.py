import pytest

from tests.chains.bump.project import BROKEN, bump, culprits, held
from tests.repositories import Repository, project


@pytest.mark.slow
def test_one_culprit_among_forty_changes_is_isolated_in_at_most_ten_trials(repro, index):
    names = [f"p{number:02}" for number in range(40)]
    for name in names:
        index.series(name, ["", "", BROKEN, BROKEN] if name == "p23" else ["", ""])
    before, after = (" ".join(f"{name}=={version}" for name in names) for version in ("1.0", "1.1"))
    answer = bump(repro, before, after.replace("p23==1.1", "p23==1.3"), "import p23")
    assert (answer["status"], answer["exit"], culprits(answer)) == ("found", 1, [("p23", "1.1", "1.2", 1)])
    assert answer["culprit"] == {"subject": "p23", "point": "1.2"}
    assert [stage["axis"] for stage in answer["stages"]] == ["package", "release"]
    first_runs = [trial for trial in answer["trials"] if trial["axis"] == "package" and trial["id"].endswith("-0")]
    assert len(first_runs) <= 10
    assert len(answer["safe"]["pins"]) == 40 and "p23==1.0" in answer["safe"]["pins"]


def test_a_culprit_that_another_hides_is_found_too(repro, index):
    index.series("early", ["", BROKEN])
    index.series("late", ["", "", "raise KeyError('column')"])
    index.series("idle", ["", ""])
    answer = bump(repro, "early==1.0 idle==1.0 late==1.0", "early==1.1 idle==1.1 late==1.2", "import early, late")
    assert culprits(answer) == [("early", "1.0", "1.1", 1), ("late", "1.1", "1.2", 2)]
    assert [finding["hidden"] for finding in answer["findings"]] == [False, True]
    assert answer["safe"]["pins"] == ["early==1.0", "idle==1.1", "late==1.0"]


@pytest.mark.slow
def test_two_that_fail_only_together_share_a_group_and_one_is_held_back(repro, index):
    index.series("left", ["NEW = False", "NEW = True", "NEW = True"])
    index.series("right", ["NEW = False", "NEW = False", "NEW = True"])
    script = "import left, right\nassert not (left.NEW and right.NEW)"
    answer = bump(repro, "left==1.0 right==1.0", "left==1.2 right==1.2", script)
    assert culprits(answer) == [("left", "1.0", "1.1", 1), ("right", "1.1", "1.2", 1)]
    assert len(held(answer)) == 1


@pytest.mark.parametrize("broken", [pytest.param("shell", marks=pytest.mark.slow), "core"])
@pytest.mark.slow
def test_packages_that_must_move_together_do_and_the_right_one_is_named(broken, repro, index):
    for minor, core in enumerate(["1.0", "1.0", "1.1", "1.1"]):
        code = f"import core\nassert core.VERSION == {core!r}, 'mismatch'\n"
        requires = ["core<1.1" if minor == 0 else f"core=={core}"]
        if broken == "core" and minor == 2:
            code, requires = "import core", ["core"]
        index.add("shell", f"1.{minor}", code + (BROKEN if broken == "shell" and minor else ""), requires=requires)
    index.series("core", ["", BROKEN if broken == "core" else ""])
    answer = bump(repro, "shell==1.0 core==1.0", "shell==1.3 core==1.1", "import shell")
    assert culprits(answer) == [(broken, "1.0", "1.1", 1)]
    assert held(answer) == ["core", "shell"]
    assert not any("mismatch" in trial["reason"] for trial in answer["trials"])


@pytest.mark.slow
def test_what_an_extra_requires_moves_with_its_package(repro, index):
    index.add("server", "1.0", metadata="Provides-Extra: fast\n")
    index.add("server", "1.1", "import zspeed", metadata="Provides-Extra: fast\n", requires=["zspeed; extra == 'fast'"])
    index.add("zspeed", "1.0")
    index.series("tool", ["", BROKEN])
    answer = bump(repro, "server[fast]==1.0 tool==1.0", "server[fast]==1.1 tool==1.1", "import server, tool")
    assert held(answer) == ["tool"] and "skip" not in {trial["verdict"] for trial in answer["trials"]}


@pytest.mark.parametrize("is_added", [True, False])
@pytest.mark.slow
def test_an_added_or_a_removed_package_can_be_the_culprit(is_added, repro, index):
    index.series("idle", ["", ""])
    index.add("plugin", "1.0")
    script = f"import importlib.util\nassert bool(importlib.util.find_spec('plugin')) != {is_added}"
    before, after = ("idle==1.0", "idle==1.1 plugin==1.0") if is_added else ("idle==1.0 plugin==1.0", "idle==1.1")
    [culprit] = bump(repro, before, after, script)["culprits"]
    ends = (None, "1.0") if is_added else ("1.0", None)
    assert (culprit["package"], culprit["from"], culprit["to"], culprit["first_bad"]) == ("plugin", *ends, None)


@pytest.mark.slow
def test_in_a_downgrade_the_first_bad_release_is_the_newest_that_fails(repro, index):
    index.series("lib", [BROKEN, BROKEN, "", ""])
    assert culprits(bump(repro, "lib==1.3", "lib==1.0", "import lib")) == [("lib", "1.2", "1.1", 1)]


@pytest.mark.slow
def test_releases_that_cannot_be_tested_leave_a_range(repro, index):
    index.series("lib", ["", "raise KeyError('other')", BROKEN])
    [culprit] = bump(repro, "lib==1.0", "lib==1.2", "import lib")["culprits"]
    assert (culprit["last_good"], culprit["first_bad"], culprit["candidates"]) == ("1.0", None, ["1.1", "1.2"])


@pytest.mark.slow
def test_the_safe_part_passes_every_scenario(repro, index):
    for name in ("one", "two", "idle"):
        index.series(name, ["", "" if name == "idle" else f"raise RuntimeError('{name}')"])
        repro.write(f"{name}_check.py", f"import {name}")
        repro.write(f"{name}.yaml", f"script: {name}_check.py\npackages: [{name}==1.0]")
    answer = bump(
        repro, "one==1.0 two==1.0 idle==1.0", "one==1.1 two==1.1 idle==1.1", None, "idle.yaml", "one.yaml", "two.yaml"
    )
    assert [finding["scenario"] for finding in answer["findings"]] == ["one", "two"]
    assert held(answer) == ["one", "two"]


@pytest.mark.slow
def test_commits_goes_on_to_the_commit(repro, index, tmp_path):
    index.series("lib", ["", BROKEN])
    history = Repository(tmp_path / "lib")
    history.commit("Start", project("lib", "1.0", ""), tag="v1.0")
    history.commit("Tidy", {"src/lib/__init__.py": "TIDY = 1\n"})
    broken = history.commit("Cache more", {"src/lib/__init__.py": BROKEN})
    history.commit("Release", project("lib", "1.1", BROKEN), tag="v1.1")
    answer = bump(repro, "lib==1.0", "lib==1.1", "import lib", "--repo", f"lib={history.path}")
    [culprit] = answer["culprits"]
    assert (culprit["first_bad"], culprit["commit"]["hash"], culprit["commit"]["subject"]) == (
        "1.1",
        broken,
        "Cache more",
    )


def test_a_failure_that_does_not_repeat_names_nobody(repro, index, tmp_path):
    index.series("lib", ["", ""])
    script = f"import os\nif not os.path.exists('{tmp_path}/seen'):\n    os.mkdir('{tmp_path}/seen')\n    {BROKEN}"
    answer = bump(repro, "lib==1.0", "lib==1.1", script)
    assert (answer["status"], answer["culprits"], answer["safe"]) == ("inconclusive", [], None)
    assert "flaky" in answer["reason"]


@pytest.mark.slow
def test_out_of_time_the_range_so_far_is_reported(repro, index):
    for name in "abcd":
        index.series(name, ["", ""])
    script = "import a, b, c, d, time\nif (a.VERSION, b.VERSION, c.VERSION, d.VERSION) == ('1.1',) * 3 + ('1.0',):\n"
    script += "    time.sleep(600)\nassert d.VERSION == '1.0'"
    states = "a==1.0 b==1.0 c==1.0 d==1.0", "a==1.1 b==1.1 c==1.1 d==1.1"
    # Each run goes on from the last, so the budget grows only until the trial that hangs is reached.
    for budget in (2, 4, 8, 16, 32):
        answer = bump(repro, *states, script, "--time-budget", budget)
        if len(answer["suspects"]) == 2:
            break
    assert (answer["status"], answer["out_of_time"]) == ("inconclusive", True)
    assert [change["package"] for change in answer["suspects"]] == ["c", "d"]
