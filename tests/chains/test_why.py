"""`--why` and the advice, through the command, on toy releases."""

import json
import shutil
import subprocess
import sys

import pytest

from repro.journal.bump import Bump
from repro.reports.bump import markdown
from tests.chains.bump.project import publish_pytest
from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image
from tests.repositories import Repository, project

NAME, MODULE = "repro-toy-why", "repro_toy_why"
FILE = f"{MODULE}/__init__.py"
SEARCH = ("bisect", "--script", "check.py", "--package", NAME, "--good", "1.0", "--bad", "1.1", "--confirm", "2")
SEARCH += ("--python", OWN_PYTHON)
GOOD = """
import math

def _rounded(value):
    return math.floor(value + 0.5)

def clean(values):
    return list(values)

def mean(values):
    values = clean(values)
    total = sum(values)
    count = len(values)
    return _rounded(total / count)
"""
BAD = """
def clean(values):
    return [*values]

def mean(values):
    '''Their mean.'''
    values = clean(values)
    total = sum(values, 0)
    count = len(values)
    return total // count
"""
CHECK = f"import {MODULE} as toy\nassert toy.mean([1, 2]) == 2\n"


@pytest.mark.parametrize("runner", ["local", pytest.param("docker", marks=pytest.mark.slow)])
def test_the_guilty_hunk_is_proved_shown_in_every_report_and_offered_as_a_patch(repro, index, tmp_path, runner):
    if runner == "docker":
        base_image()
    index.series(NAME, [GOOD, BAD], metadata="Project-URL: Changelog, https://toy.test/news\n")
    repro.write("check.py", CHECK)
    answer = repro.json(*SEARCH, "--why", "--runner", runner)
    why, [change] = answer["why"], answer["why"]["changes"]
    assert why["verified"] and (change["file"], change["name"]) == (FILE, "mean")
    assert [line for line in change["diff"].splitlines() if line[0] in "+-"] == [
        "-    return _rounded(total / count)",
        "+    return total // count",
    ]
    assert why["trials"] == sum(trial["axis"] == "change" for trial in answer["trials"]) <= 8
    assert "_rounded, math" in why["proof"] and why["advice"] == ["Release notes: https://toy.test/news"]
    for report in (repro("report").out, repro("report", "--html").out):
        assert "+    return total // count" in report and "1.1 passes with this change undone" in report
    [layer] = repro.cache.glob(f"layers/{NAME}-1.1-*")
    assert (layer / FILE).read_text().endswith(BAD + "\n") and not list(repro.cache.glob("layers/*mixed*"))

    assert repro("export", "-o", "out", "--no-check").status == 0
    assert "undo.patch" in (repro.folder / "out/README.md").read_text()
    patched = shutil.copytree(layer, tmp_path / "patched")
    subprocess.run(["git", "apply", repro.folder / "out/undo.patch"], cwd=patched, check=True)
    subprocess.run([sys.executable, "-c", CHECK], cwd=patched, check=True)


def test_a_budget_that_runs_out_gives_suspects_and_nothing_is_called_verified(repro, index):
    index.series(NAME, [GOOD, BAD])
    repro.write("check.py", CHECK)
    ran = repro(*SEARCH, "--why", "--max-trials", "3")
    assert ran.status == 0 and "verified   nothing: its budget ran out after 2 trials" in ran.out, ran
    assert f"suspects   mean ({FILE})" in ran.out and "(a suspect, not proved)" in ran.out and "cause" not in ran.out


def test_a_bump_tells_what_was_removed_and_the_actions_comment_shows_the_proof(repro, index):
    old = "import warnings\ndef new(): return 1\ndef old():\n    warnings.warn({!r}, FutureWarning)\n    return new()"
    index.series(NAME, [old.format("use new @team"), "def new(): return 1"])
    repro.write("check.py", f"import {MODULE} as toy\ntoy.old()\n")
    repro.write("a.txt", f"{NAME}==1.0\n")
    repro.write("b.txt", f"{NAME}==1.1\n")
    answer = repro.json("bump", "--script", "check.py", "--before", "a.txt", "--after", "b.txt", "--why", *SEARCH[-4:])
    assert answer["why"]["advice"] == [
        f"{MODULE}.old was removed in 1.1. Use {MODULE}.new.",
        'At check.py:2, 1.0 warned: "FutureWarning: use new @team"',
    ]
    comment = markdown(Bump.model_validate_json(json.dumps(answer)))
    assert f"**Cause:** `old ({FILE})`" in comment and "-def old():" in comment
    assert "warned: `FutureWarning: use new @team`" in comment


@pytest.mark.slow
def test_a_change_in_compiled_code_is_said_to_be_there(repro, index):
    code = "import pathlib\ndef mean(_):\n    return int(pathlib.Path(__file__).with_name('c.so').read_text()) + {}"
    for version, number, zero in (("1.0", "2", "0"), ("1.1", "1", "-0")):
        index.add(NAME, version, code.format(zero), files={f"{MODULE}/c.so": number})
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--why")["why"]
    assert not why["verified"] and not why["patch"] and f"compiled code ({MODULE}/c.so)" in why["proof"]


@pytest.mark.slow
def test_a_failure_that_compiled_code_words_spends_no_trials_on_what_only_an_import_ran(repro, index):
    code = "import pathlib\ndef mean(_):\n    text = pathlib.Path(__file__).with_name('c.so').read_text()\n"
    code += "    if text:\n        raise ValueError(text)\n    return 2\n"
    for version, text in (("1.0", ""), ("1.1", "the values have an uneven shape")):
        tables = "".join(f"TABLE_{nth} = {version}\n" for nth in range(50))
        index.add(NAME, version, code + tables, files={f"{MODULE}/c.so": text, f"{MODULE}/d.so": version})
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--why")["why"]
    assert not why["verified"] and why["trials"] <= 4
    assert why["proof"].endswith(f"compiled code, which has the failure's message ({MODULE}/c.so)")


@pytest.mark.slow
def test_a_mix_in_which_the_failing_test_is_skipped_proves_nothing(repro, index):
    publish_pytest(index)
    code = "KEY = {0}\ndef is_ready():\n    return KEY == {0}\ndef mean(values):\n    return {0}\n"
    index.series(NAME, [code.format(2), code.format(1)])
    test = f"import pytest, {MODULE} as toy\ndef test_other():\n    pass\n"
    test += "def test_it():\n    if not toy.is_ready():\n        pytest.skip()\n    if toy.mean([]) != 2:\n"
    # The message makes is_ready the first suspect, and undoing that alone skips the test.
    repro.write("test_toy.py", test + "        raise ValueError('is_ready() misled us')\n")
    answer = repro.json(*SEARCH[:1], *SEARCH[3:], "--with", "pytest", "--why", "--", "pytest")
    assert answer["why"]["verified"] and [change["name"] for change in answer["why"]["changes"]] == ["mean"]
    assert [each["verdict"] for each in answer["trials"] if "with is_ready of" in each["point"]][:1] == ["skip"]


@pytest.mark.slow
def test_a_failure_that_comes_and_goes_is_proved_by_many_runs(repro, index):
    code = "import random\ndef mean(values):\n    return {}\n"
    index.series(NAME, [code.format(2), code.format("2 - (random.SystemRandom().random() < 0.8)")])
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--flaky", "--confidence", "0.999", "--why")["why"]
    assert why["verified"] and why["changes"][0]["name"] == "mean" and why["trials"] >= 5


@pytest.mark.slow
def test_a_change_of_output_is_proved(repro, index):
    index.series(NAME, [GOOD, BAD])
    repro.write("check.py", f"import {MODULE} as toy\nprint(toy.mean([1, 2]))\n")
    why = repro.json(*SEARCH, "--compare", "--why")["why"]
    assert why["verified"] and [change["name"] for change in why["changes"]] == ["mean"]


@pytest.mark.slow
def test_a_name_that_fails_at_its_import_is_told_with_the_warning_of_its_use(repro, index):
    old = "import warnings\ndef old():\n    warnings.warn('%s is deprecated' % 'old', DeprecationWarning)\n"
    index.series(NAME, [old, ""])
    repro.write("check.py", f"from {MODULE} import old\nold()\n")
    assert repro.json(*SEARCH)["why"]["advice"][1].startswith('At check.py:2, 1.0 warned: "')


@pytest.mark.slow
def test_changes_that_only_run_together_are_undone_together(repro, index):
    code = "def _half(n, {0}):\n    return {1}\ndef mean(values):\n    return _half(sum(values), {0}=1)\n"
    index.series(NAME, [code.format("up", "(n + up) // 2"), code.format("down", "(n - down) // 2")])
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--why")["why"]
    assert why["verified"] and {change["name"] for change in why["changes"]} == {"_half", "mean"}


@pytest.mark.slow
def test_what_runs_only_in_a_child_that_is_killed_is_recorded(repro, index):
    index.series(NAME, [GOOD, BAD])
    child = f"import os, {MODULE} as toy; toy.mean([1, 2]) == 2 or os.kill(os.getpid(), 9)"
    repro.write("check.py", f"import subprocess, sys\nassert not subprocess.call([sys.executable, '-c', {child!r}])\n")
    why = repro.json(*SEARCH, "--why")["why"]
    assert why["verified"] and why["changes"][0]["name"] == "mean"


@pytest.mark.slow
def test_a_changed_data_file_is_proved_too(repro, index):
    code = "import pathlib\ndef mean(_):\n    return int(pathlib.Path(__file__).with_name('n.txt').read_text())"
    for version, number in (("1.0", "2\n"), ("1.1", "1\n")):
        index.add(NAME, version, code, files={f"{MODULE}/n.txt": number})
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--why")["why"]
    assert why["verified"] and why["changes"][0]["diff"] == "@@ -1,1 +1,1 @@\n-2\n+1\n"


@pytest.mark.slow
def test_the_search_for_a_fix_proves_the_fix(repro, index):
    index.series(NAME, [BAD, GOOD])
    repro.write("check.py", CHECK)
    why = repro.json(*SEARCH, "--good", "1.1", "--bad", "1.0", "--why")["why"]
    assert "+    return _rounded(total / count)" in why["changes"][0]["diff"]
    assert why["proof"].startswith("1.0 passes with this change applied")


@pytest.mark.slow
def test_a_mix_that_passes_only_once_is_not_verified(repro, index, tmp_path):
    index.series(NAME, [GOOD, BAD])
    once = f"os.mkdir({str(tmp_path / 'once')!r})"
    repro.write("check.py", f"import os\n{CHECK}if toy.VERSION == '1.1':\n    {once}\n")
    why = repro.json(*SEARCH, "--why")["why"]
    assert not why["verified"] and not why["patch"] and "not when it ran again" in why["proof"]


@pytest.mark.slow
@pytest.mark.parametrize("is_inside", [False, True])
def test_with_a_clone_the_proved_hunk_leads_to_its_commit_without_a_bisection(repro, index, tmp_path, is_inside):
    index.series(NAME, [GOOD, BAD])
    clone = Repository(repro.folder if is_inside else tmp_path / "clone")
    clone.commit("Start", project(NAME, "1.0", GOOD), tag="v1.0")
    steps = ((f"Step {nth}", {f"src/{FILE}": (BAD if nth >= 7 else GOOD) + f"STEP = {nth}\n"}) for nth in range(30))
    guilty = clone.commit_many(steps)[7]
    clone.commit("Release", project(NAME, "1.1", BAD), tag="v1.1")
    repro.write("check.py", CHECK)
    answer = repro.json(*SEARCH, "--why", *(() if is_inside else ("--repo", clone.path)))
    assert answer["culprit"]["point"] == guilty and answer["why"]["verified"] and answer["why"]["bad"] == guilty[:10]
    # The bad end, which every search tries, and then only the commit and its parent.
    assert len({trial["point"] for trial in answer["trials"] if trial["axis"] == "commit"}) == 3


@pytest.mark.slow
@pytest.mark.parametrize("is_guilty", [False, True])
def test_a_changed_default_is_a_possibility_until_a_proof_keeps_it_or_clears_it(repro, index, is_guilty):
    code = "def mean(values, up={}):\n    return _half(sum(values) + up)\ndef _half(n):\n    return n // {}\n"
    index.series(NAME, [code.format(1, 2), code.format(0, 2) if is_guilty else code.format(2, 3)])
    repro.write("check.py", CHECK)
    [guess] = repro.json(*SEARCH)["why"]["advice"]
    told, hedge, _ = guess.partition(" That may be unrelated.")
    assert hedge and told.startswith("The default of the argument up")
    why = repro.json(*SEARCH, "--why")["why"]
    assert why["verified"] and why["advice"] == [told] * is_guilty


@pytest.mark.slow
def test_the_diff_shows_the_new_lines_that_compute_what_the_proved_line_uses(repro, index):
    code = "def mean(values):\n{}" + "    values = list(values)\n" * 8 + "    return {}\n"
    index.series(NAME, [code.format("", "max(values)"), code.format("    low = min(values)\n", "low")])
    repro.write("check.py", CHECK)
    [change] = repro.json(*SEARCH, "--why")["why"]["changes"]
    marked = [line for line in change["diff"].splitlines() if line[0] in "+-"]
    assert marked == ["+    low = min(values)", "-    return max(values)", "+    return low"]


@pytest.mark.slow
def test_a_removal_is_not_dated_to_a_release_that_follows_a_yanked_one(repro, index):
    for version, code in (("1.0", GOOD), ("1.0.1", ""), ("1.1", "")):
        index.add(NAME, version, code, yanked=version == "1.0.1")
    repro.write("check.py", CHECK)
    assert repro.json(*SEARCH)["why"]["advice"] == [f"{MODULE}.mean was removed between 1.0 and 1.1."]


@pytest.mark.slow
def test_a_failed_assert_is_told_with_a_hidden_warning_from_another_module(repro, index):
    old = "import warnings\ndef save():\n    warnings.warn('autocommit is deprecated', DeprecationWarning, 2)\n"
    index.series(NAME, [f"{old}    return 1\n", "def save():\n    return 0\n"])
    repro.write("store.py", f"import {MODULE} as toy\ndef add():\n    return toy.save()\n")
    repro.write("check.py", "import store\nsaved = store.add()\nassert saved\n")
    assert repro.json(*SEARCH)["why"]["advice"] == ['At store.py:3, 1.0 warned: "autocommit is deprecated"']
