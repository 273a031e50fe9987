"""The release search from the command line, on a loopback index."""

import shlex

import pytest

from tests.command_line import OWN_PYTHON

PASS = "def check(): pass"
FAIL = "def check(): raise ValueError('the widget has no frobnicator')"
OTHER = "def check(): raise KeyError('unrelated')"


@pytest.fixture
def bisect(repro):
    repro.write("check.py", "import widget\nwidget.check()\n")
    return lambda *flags: repro.json("bisect", "--script", "check.py", "--package", "widget", *flags)


def pair(result, stage=0):
    return result["stages"][stage]["before"], result["stages"][stage]["after"]


def test_the_answer_follows_the_contract(index, bisect):
    index.series("widget", [PASS] * 5 + [FAIL] * 4)
    result = bisect("--good", "1.0", "--bad", "1.8")
    assert (result["format"], result["status"], result["runner"]) == (1, "found", "local")
    assert result["culprit"] == {"subject": "widget", "point": "1.5"}
    assert result["failure"]["summary"] == "ValueError: the widget has no frobnicator"
    stage = {"axis": "release", "subject": "widget", "find": "regression", "before": "1.4", "after": "1.5"}
    assert result["stages"][0].items() >= (stage | {"candidates": ["1.5"], "confidence": 1.0}).items()
    verdicts = [(trial["point"], trial["verdict"]) for trial in result["trials"]]
    assert (verdicts.count(("1.4", "good")), verdicts.count(("1.5", "bad"))) == (5, 2)


def test_the_terminal_gets_the_answer_first_and_progress_goes_to_stderr(index, repro, bisect):
    index.series("widget", [PASS, PASS, FAIL])
    ran = repro("bisect", "--script", "check.py", "--package", "Widget", "--good", "v1", "--bad", "latest")
    assert ran.status == 0
    assert ran.out.splitlines()[:5] == [
        "widget 1.2 is the first release that fails (1.1 passes)",
        "",
        "  failure   ValueError: the widget has no frobnicator, in check (widget/__init__.py:2), "
        "called from check.py:2",
        "  checked   3 of 3 releases; 1.1 passed 5 of 5 runs, 1.2 failed 2 of 2",
        "  pin       widget<1.2",
    ]
    assert ran.out.endswith("--good v1 --bad latest --commits\n") and "widget 1.1: good" in ran.err


@pytest.mark.slow
def test_another_failure_is_stepped_around(index, bisect):
    index.series("widget", [PASS, PASS, OTHER, OTHER, PASS, FAIL, FAIL])
    result = bisect("--good", "1.0", "--no-shortcuts")  # Reading the code would lead past the skips.
    assert result["culprit"]["point"] == "1.5"
    assert {trial["reason"] for trial in result["trials"] if trial["verdict"] == "skip"} == {"KeyError: 'unrelated'"}


def test_skips_at_the_boundary_leave_a_range_and_no_culprit(index, bisect):
    index.series("widget", [PASS, PASS, OTHER, "raise SystemExit(125)"])
    index.add("widget", "1.4", tag="cp36-cp36m-any")
    index.add("widget", "1.5", FAIL)
    result = bisect("--good", "1.0")
    assert (result["status"], result["culprit"], pair(result)) == ("range", None, ("1.1", "1.5"))
    assert result["stages"][0]["candidates"] == ["1.2", "1.3", "1.4", "1.5"]
    skipped = next(row["text"] for row in result["evidence"] if row["label"] == "skipped")
    assert all(words in skipped for words in ("KeyError", "exit status 125", "Python 3.6 would cover it"))


def test_yanked_releases_and_pre_releases_count_only_when_named(index, bisect):
    index.add("widget", "1.0", PASS)
    index.add("widget", "1.1rc1", FAIL)
    index.add("widget", "1.1", FAIL, yanked=True)
    index.add("widget", "1.2", FAIL)
    assert pair(bisect("--good", "1.0")) == ("1.0", "1.2")
    assert pair(bisect("--good", "1.0", "--bad", "1.1")) == ("1.0", "1.1")


def test_a_release_with_only_an_sdist_is_built(index, bisect):
    index.add("widget", "1.0", PASS)
    index.add("widget", "1.1", FAIL, sdist=True)
    index.add("widget", "1.2", FAIL)
    assert bisect("--good", "1.0")["culprit"]["point"] == "1.1"


def test_with_no_good_end_it_walks_back_on_an_index_without_dates(index, bisect):
    index.html = True
    index.series("widget", [PASS] * 4 + [FAIL] * 6)
    assert bisect()["culprit"]["point"] == "1.4"


def test_a_good_end_that_is_newer_searches_for_the_fix(index, bisect):
    index.series("widget", [FAIL, FAIL, FAIL, PASS, PASS])
    result = bisect("--bad", "1.0", "--good", "1.4")
    assert (result["stages"][0]["find"], pair(result), result["pin"]) == ("fix", ("1.2", "1.3"), "widget>=1.3")


def test_find_fix_ends_in_a_specifier_that_leaves_out_the_broken_releases(index, bisect):
    index.series("widget", [PASS, FAIL, FAIL, FAIL, PASS, PASS, OTHER, OTHER])
    result = bisect("--good", "1.0", "--bad", "1.1", "--find-fix")
    assert (result["culprit"]["point"], pair(result, 1)) == ("1.1", ("1.3", "1.4"))
    assert result["pin"] == "widget!=1.1,!=1.2,!=1.3"


def test_find_fix_says_when_there_is_none(index, bisect):
    index.series("widget", [PASS, FAIL, FAIL])
    result = bisect("--good", "1.0", "--bad", "1.1", "--find-fix")
    assert (result["status"], result["pin"], result["stages"][1]["after"]) == ("found", "widget<1.1", None)


def test_all_lists_every_flip(index, bisect):
    index.series("widget", [PASS, FAIL, PASS, PASS, FAIL])
    result = bisect("--good", "1.0", "--all")
    assert result["stages"][0]["flips"] == [["1.0", "1.1"], ["1.1", "1.2"], ["1.3", "1.4"]]
    assert result["culprit"]["point"] == "1.1"


@pytest.mark.parametrize(
    ("codes", "status"),
    [([PASS, PASS], "not_reproduced"), ([FAIL, FAIL], "no_good_end"), ([OTHER, FAIL], "no_good_end")],
)
def test_ends_that_do_not_bracket_the_failure_name_nobody(index, repro, bisect, codes, status):
    index.series("widget", codes)
    ran = repro("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--json")
    assert (ran.status, ran.json["status"], ran.json["culprit"]) == (1, status, None)
    assert any(row["label"] == "try" for row in ran.json["evidence"])
    assert ("Traceback" in ran.json["output"]) == (status == "no_good_end")


def test_expect_chooses_the_failure_to_hunt(index, repro, bisect):
    index.series("widget", [PASS, FAIL, OTHER])
    repro.write(
        "s.yaml", "script: check.py\nexpect: 'ValueError: no frobnicator'\nbisect: {package: widget, good: 1.0}"
    )
    assert repro.json("bisect", "s.yaml")["status"] == "not_reproduced"
    assert repro.json("bisect", "s.yaml", "--bad", "1.1")["culprit"]["point"] == "1.1"


def counting(path, body):
    """Code that knows how often it has run, as `n`."""
    return f"def check():\n    n = open({str(path)!r}, 'a+'); n.write('x'); n.flush(); n = n.tell()\n    {body}"


def test_every_way_in_which_the_bad_end_races_counts(index, bisect, tmp_path):
    racing = counting(tmp_path / "runs", "raise (KeyError('lost'), OSError('gone'))[n % 2]")
    index.series("widget", [PASS, racing, racing])
    assert bisect("--good", "1.0")["culprit"]["point"] == "1.1"


def test_a_way_of_the_race_that_is_learned_late_counts_though_the_second_try_was_a_skip(index, bisect, tmp_path):
    index.add("helper", "1.0", "", date="2020-01-01")
    index.add("helper", "2.0", "new = 1", date="2023-01-01")
    racing = counting(tmp_path / "runs", "raise KeyError('lost') if n == 1 else OSError('gone')")
    index.series("widget", [PASS, "from helper import new\ndef check(): raise OSError('gone')"], requires=["helper"])
    index.add("widget", "2.0", racing, requires=["helper"], date="2023-06-01")
    result = bisect("--good", "1.0")
    assert any("cannot import name 'new'" in trial["reason"] for trial in result["trials"])
    assert result["culprit"] == {"subject": "widget", "point": "1.1"}


def test_a_bad_end_that_is_seen_to_race_is_sampled_for_its_rare_ways(index, bisect, tmp_path):
    racing = counting(tmp_path / "runs", "raise OSError('gone') if n == 9 else (KeyError('lost'), EOFError())[n % 2]")
    index.series("widget", [PASS, "def check(): raise OSError('gone')", racing])
    assert bisect("--good", "1.0")["culprit"] == {"subject": "widget", "point": "1.1"}


@pytest.mark.slow
def test_a_point_that_passes_by_luck_is_not_trusted(index, bisect, tmp_path):
    lucky = counting(tmp_path / "runs", "assert n % 3 == 1, 'race'")
    index.series("widget", [PASS, lucky, "def check():\n    assert 0, 'race'"])
    result = bisect("--good", "1.0", "--max-trials", "40")
    assert result["culprit"] != {"subject": "widget", "point": "1.2"}
    assert any("1.1 is flaky" in row["text"] for row in result["evidence"])


def test_confirm_sets_the_repeats(index, bisect):
    index.series("widget", [PASS, FAIL])
    assert [trial["verdict"] for trial in bisect("--good", "1.0", "--confirm", "8")["trials"]].count("good") == 8


def test_several_jobs_give_the_same_answer(index, bisect):
    index.series("widget", [PASS] * 7 + [FAIL] * 5)
    assert bisect("--good", "1.0", "--jobs", "3")["culprit"]["point"] == "1.7"


def test_a_bare_exit_status_is_a_weak_match(index, repro):
    index.series("widget", ["OK = True", "OK = False"])
    command = ["--", "python", "-c", "import widget; raise SystemExit(0 if widget.OK else 3)"]
    result = repro.json("bisect", "--package", "widget", "--good", "1.0", *command)
    assert (result["culprit"]["point"], result["failure"]["summary"], result["failure"]["weak"]) == (
        "1.1",
        "exit status 3",
        True,
    )


def test_a_folder_beside_the_script_cannot_stand_in_for_the_subject(index, repro, bisect):
    index.series("widget", [PASS, FAIL])
    repro.write("widget/__init__.py", PASS)
    assert bisect("--good", "1.0")["culprit"]["point"] == "1.1"
    repro.write("vendored/widget.py", PASS)
    repro.write("check.py", "import sys\nsys.path.insert(0, 'vendored')\nimport widget\n")
    result = bisect("--good", "1.0")
    assert result["status"] == "inconclusive" and "vendored/widget.py" in result["headline"]


def test_verdicts_are_reused_until_an_input_changes(index, repro, bisect):
    index.series("widget", [PASS, PASS, FAIL])
    repro.write("data/input.txt", "one")

    def reused(*flags):
        return {trial["cached"] for trial in bisect("--good", "1.0", *flags)["trials"]}

    assert (reused(), reused(), reused("--fresh"), reused("--env", "A=1")) == ({False}, {True}, {False}, {False})
    repro.write("data/input.txt", "two")
    assert reused() == {False}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "bisect:\n  package: widget\n  bad: 1.0.5",
            "s.yaml:4: widget has no release 1.0.5.\nDid you mean 1.0 or 1.1?",
        ),
        (
            "bisect:\n  package: transfomers",
            "s.yaml:3: the index has no package named 'transfomers'.\nDid you mean transformers?",
        ),
        ("bisect: {package: widget}\npackages: [gadget==2]", "s.yaml:3: the index has no package named 'gadget'"),
    ],
)
def test_an_unknown_package_or_version_names_its_line(index, repro, bisect, text, words):
    index.series("widget", [PASS, FAIL])
    repro.write("s.yaml", f"script: check.py\n{text}")
    ran = repro("bisect", "s.yaml")
    assert ran.status == 2 and words in ran.err


def test_the_default_bad_end_is_the_newest_release_that_this_python_can_install(index, bisect):
    index.series("widget", [PASS, FAIL])
    index.add("widget", "2.0", FAIL, python=">=3.99")
    result = bisect("--good", "1.0", "--python", OWN_PYTHON)
    assert result["culprit"]["point"] == "1.1" and "the bad end is 1.1" in str(result["evidence"])


@pytest.mark.slow
def test_a_missing_module_gets_the_command_that_installs_it(index, repro, bisect):
    index.series("widget", [PASS, FAIL])
    index.add("sprocket", "1.0", date="2020-01-01")
    repro.write("check.py", "import sprocket, widget\nwidget.check()\n")
    [step] = bisect("--good", "1.0")["next_steps"]
    assert step["command"].endswith("--with sprocket")
    assert repro.json(*shlex.split(step["command"])[1:])["culprit"]["point"] == "1.1"
