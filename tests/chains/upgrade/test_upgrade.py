"""`repro upgrade` on toy packages: every break on the way, and the newest set that passes."""

import pytest

from tests.chains.bump.project import pins, publish_pytest
from tests.command_line import OWN_PYTHON
from tests.loopback_index import wheel_files, zipped

UNITTEST = ("--", "python", "-m", "unittest")
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndependencies = [\n  {}  # why\n]\n'
WARNS = "import warnings\ndef old(): warnings.warn('old() is deprecated', DeprecationWarning, stacklevel=2)\n"
slow = pytest.mark.slow


def cases(imports="lib", **bodies):
    tests = "".join(f"    def test_{name}(self): {body}\n" for name, body in bodies.items())
    return f"import unittest, {imports}\nclass T(unittest.TestCase):\n{tests}"


def upgrade(repro, *options, command=UNITTEST):
    ran = repro("upgrade", "--json", "--python", OWN_PYTHON, *options, *command)
    return ran.json | {"exit": ran.status}


def breaks(answer):
    return [
        (each["package"], each["first_bad"], *(test.rpartition("test_")[2] for test in each["tests"]))
        for each in answer["breaks"]
    ]


def held(answer):
    return [(each["package"], each["at"], each["cause"]) for each in answer["held"]]


@pytest.mark.slow
def test_one_run_finds_each_tests_break_and_writes_the_newest_set_that_passes(repro, index):
    index.series("lib", [WARNS + names for names in ["A = B = C = 1"] * 2 + ["B = C = 1"] * 2 + ["C = 1", ""]])
    index.series("idle", ["", ""])
    repro.write("requirements.txt", "lib==1.0  # the core\nidle==1.0\n")
    repro.write("test_a.py", cases(a="lib.A", b="lib.B", c="lib.C", d="lib.B", e="lib.old()"))
    answer = upgrade(repro, "--write")
    assert breaks(answer) == [("lib", "1.2", "a"), ("lib", "1.4", "b", "d"), ("lib", "1.5", "c")]
    assert (answer["status"], answer["exit"], answer["culprit"]["point"]) == ("found", 1, "1.2")
    assert [each["first_bad"] for each in answer["culprits"]] == ["1.2"]
    first = answer["breaks"][0]
    assert (first["where"], first["hides"], first["advice"]) == ("test_a.py:3", False, ["lib.A was removed in 1.2."])
    assert [(each["where"], each["message"]) for each in answer["deprecations"]] == [
        ("test_a.py:7", "old() is deprecated")
    ]
    assert (repro.folder / "requirements.txt").read_text() == "lib==1.1  # the core\nidle==1.1\n"
    assert len(answer["trials"]) <= 20
    assert repro("report", "--html", "-o", "page.html").status == 0
    page = (repro.folder / "page.html").read_text()
    assert (page.count('<ol class="strip">'), page.count('<span class="role">break</span>')) == (2, 3)


def test_a_red_project_is_told_so_before_any_search(repro, index):
    index.series("lib", ["", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    assert "no test files" in repro("upgrade").err
    repro.write("test_a.py", cases(a="self.fail()", b="pass"))
    answer = upgrade(repro, "--write")
    assert (answer["status"], len(answer["trials"]), answer["written"]) == ("inconclusive", 1, [])
    assert "present state is red" in answer["reason"] and "test_a" in answer["already_failing"][0]


@slow
@pytest.mark.parametrize("verb", ["upgrade", "bounds"])
@pytest.mark.parametrize("command", [UNITTEST, ("--", "pytest")])
def test_a_command_that_runs_no_test_proves_nothing(verb, command, repro, index):
    publish_pytest(index)
    index.series("lib", ["", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    answer = repro.json(verb, "--python", OWN_PYTHON, *command)
    assert (answer["status"], len(answer["trials"])) == ("inconclusive", 1) and "no tests to run" in answer["reason"]


@slow
def test_a_break_at_import_is_marked_and_those_before_it_are_found(repro, index):
    publish_pytest(index)
    index.series("lib", ["A = B = C = 1", "B = C = 1", "C = 1", "C = 1", "", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_x.py", "import lib\nfrom lib import C\ndef test_a(): lib.A\ndef test_b(): lib.B\ndef test_c(): C")
    answer = upgrade(repro, command=())
    assert breaks(answer) == [("lib", "1.1", "a"), ("lib", "1.2", "b"), ("lib", "1.4", "c")]
    assert answer["breaks"][2]["hides"] and answer["upgraded"] == []


@slow
def test_a_release_that_no_test_gets_through_is_not_blamed_for_a_later_break(repro, index):
    index.series("lib", ["A = 1", "A = 1", "raise KeyError", "A = 1", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_a.py", cases(a="lib.A"))
    assert breaks(upgrade(repro)) == [("lib", "1.4", "a")]


@slow
def test_breaks_of_several_packages_are_found_though_one_hides_another(repro, index):
    for name in ("one", "two", "three"):
        index.series(name, ["A = 1", "A = 1", ""])
    repro.write("requirements.txt", pins("one==1.0 two==1.0 three==1.0"))
    repro.write("test_a.py", cases("one, two, three", a="one.A, two.A", b="three.A"))
    answer = upgrade(repro)
    assert sorted(breaks(answer)) == [("one", "1.2", "a"), ("three", "1.2", "b"), ("two", "1.2", "a")]
    assert answer["upgraded"] == ["one==1.1", "three==1.1", "two==1.1"]


@slow
def test_what_fails_only_beside_a_held_package_limits_the_safe_set_and_is_no_break(repro, index):
    index.series("core", ["ABI = 1", "ABI = 1", "ABI = 2"])
    old = "import core\nassert core.ABI == 1\nA = 1"
    index.series("lib", [old, old], requires=["core"])
    index.add("lib", "1.2", requires=["core>=1.1"])
    repro.write("requirements.txt", pins("lib==1.0 core==1.0"))
    repro.write("test_a.py", cases(a="lib.A"))
    answer = upgrade(repro)
    assert breaks(answer) == [("lib", "1.2", "a")] and answer["upgraded"] == ["core==1.1", "lib==1.1"]
    assert held(answer) == [("core", "1.1", "conflict"), ("lib", "1.1", "break")]


@slow
def test_caps_hold_until_latest_and_then_move_to_the_break(repro, index):
    index.series("lib", ["A = 1", "A = 1", "A = 1", "A = 1", ""])
    project = repro.write("pyproject.toml", PROJECT.format('"lib>=1.0, <1.2",'))
    repro.write("test_a.py", cases(a="lib.A"))
    answer = upgrade(repro)
    assert (answer["status"], answer["exit"], held(answer)) == ("passed", 0, [("lib", "1.1", "cap")])
    assert breaks(upgrade(repro, "--latest", "--write")) == [("lib", "1.4", "a")]
    assert project.read_text() == PROJECT.format('"lib>=1.0, <1.4",')


@slow
def test_named_packages_move_with_only_what_they_need(repro, index):
    index.series("core", ["", ""])
    index.series("idle", ["", "raise KeyError"])
    index.add("lib", "1.0", requires=["core"])
    index.add("lib", "1.1", requires=["core>=1.1"])
    listed = repro.write("requirements.txt", pins("core==1.0 idle==1.0 lib==1.0"))
    repro.write("test_a.py", cases("lib, idle", a="pass"))
    assert upgrade(repro, "LIB", "--write")["status"] == "passed"
    assert listed.read_text() == pins("core==1.1 idle==1.0 lib==1.1")
    assert "Did you mean lib?" in upgrade(repro, "lub")["next_step"]


@slow
def test_a_package_that_is_no_longer_brought_is_a_break(repro, index):
    index.add("six", "1.0")
    index.add("lib", "1.0", requires=["six"])
    index.add("lib", "1.1")
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_a.py", cases("six", a="pass"))
    answer = upgrade(repro)
    assert answer["status"] == "found" and "six" in answer["breaks"][0]["failure"] and answer["upgraded"] == []


@slow
def test_a_script_is_one_test_that_may_hide_more(repro, index):
    index.series("lib", ["A = B = 1", "A = B = 1", "A = 1", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    answer = upgrade(repro, "--script", repro.write("check.py", "import lib\nlib.A\nlib.B"), command=())
    assert breaks(answer) == [("lib", "1.2"), ("lib", "1.3")] and all(each["hides"] for each in answer["breaks"])


@slow
def test_a_failure_that_comes_and_goes_names_nobody(repro, index, tmp_path):
    index.series("lib", ["", "", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    count = f"log = open({str(tmp_path / 'runs')!r}, 'a'); log.write('.'); assert log.tell() != 2"
    repro.write("test_a.py", cases(a=count))
    answer = upgrade(repro, "--write")
    assert (answer["status"], answer["breaks"], answer["written"]) == ("inconclusive", [], [])
    assert "comes and goes" in answer["reason"] and len(answer["trials"]) < 20


@slow
def test_a_test_that_breaks_twice_gets_both_releases(repro, index):
    index.series("lib", ["A = B = 1", "A = B = 1", "A = 1", "A = 1", "", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_a.py", cases(a="\n        lib.A\n        lib.B"))
    answer = upgrade(repro)
    assert breaks(answer) == [("lib", "1.2", "a"), ("lib", "1.4")] and answer["upgraded"] == ["lib==1.1"]
    assert [(each["code"], each["hides"]) for each in answer["breaks"]] == [("lib.B", False), ("lib.A", True)]


@slow
def test_a_break_that_a_later_release_mends_does_not_end_the_safe_set(repro, index):
    repro.write("requirements.txt", pins("lib==1.0"))
    index.series("lib", ["A = B = 1", *["A = 1; B = 0"] * 4, "A = B = 1", "A = 0; B = 1"])
    repro.write("test_a.py", cases(a="\n        assert lib.B, 'lib'\n        assert lib.A, 'lib'"))
    answer = upgrade(repro)
    assert [(each["first_bad"], each["mended"]) for each in answer["breaks"]] == [("1.1", True), ("1.6", False)]
    assert (answer["upgraded"], held(answer)) == (["lib==1.5"], [("lib", "1.5", "break")])


@slow
def test_a_plugin_that_was_left_behind_makes_no_break(repro, index):
    index.series("lib", ["A = OLD = 1", *["A = 1"] * 4, "", ""])
    index.series("plugin", ["from lib import OLD", ""], requires=["lib"])
    repro.write("requirements.txt", pins("lib==1.0 plugin==1.0"))
    repro.write("test_a.py", "from lib import A\n" + cases("plugin", a="pass"))
    answer = upgrade(repro)
    assert (breaks(answer), answer["upgraded"]) == ([("lib", "1.5", "a")], ["lib==1.4", "plugin==1.1"])


@slow
def test_a_release_without_a_wheel_is_built_and_one_beyond_this_python_is_named(repro, index):
    index.add("lib", "1.0", "A = 1")
    index.add("lib", "1.1", "A = 1", sdist=True)
    index.add("lib", "1.2", sdist=True)
    index.add("other", "1.0")
    index.add("other", "2.0", python=">=3.99")
    repro.write("requirements.txt", pins("lib==1.0 other==1.0"))
    repro.write("test_a.py", cases(a="lib.A"))
    answer = upgrade(repro)
    assert (breaks(answer), answer["upgraded"]) == ([("lib", "1.2", "a")], ["lib==1.1"])
    assert f"Python {OWN_PYTHON} cannot install them: other 2.0 and later" in answer["reason"]


@slow
def test_a_newest_release_that_does_not_install_hides_no_other_break(repro, index):
    index.series("lib", ["A = 1", ""])
    index.series("other", ["", ""])
    index.add("other", "1.2")
    unknown_format = {"other-1.2.dist-info/WHEEL": "Wheel-Version: 9.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    index.uploads["other"][-1].data = zipped(wheel_files("other", "1.2", {}) | unknown_format)
    repro.write("requirements.txt", pins("lib==1.0 other==1.0"))
    repro.write("test_a.py", cases(a="lib.A"))
    answer = upgrade(repro)
    assert (breaks(answer), answer["upgraded"]) == ([("lib", "1.1", "a")], ["other==1.1"]), answer["reason"]
    assert "fail to install: other 1.2" in answer["reason"]


@slow
def test_a_package_that_has_only_pre_releases_gets_its_own_first_bad_one(repro, index):
    for number, code in enumerate(["A = 1", "A = 1", "", ""]):
        index.add("lib", f"0.{number}b0", code)
    repro.write("requirements.txt", pins("lib==0.0b0"))
    repro.write("test_a.py", cases(a="lib.A"))
    assert breaks(upgrade(repro)) == [("lib", "0.2b0", "a")]


@slow
def test_only_the_requirements_that_were_tested_are_written(repro, index):
    index.series("lib", ["", "", ""])
    text = PROJECT.format("\"lib<1.1; python_version < '3'\", \"lib<@; python_version >= '3'\",")
    text += '[project.optional-dependencies]\nlib = ["glib<1.1"]\nlegacy = ["lib==1.0"]\n'
    project = repro.write("pyproject.toml", text.replace("@", "1.1"))
    repro.write("test_a.py", cases(a="pass"))
    assert upgrade(repro, "--latest", "--write")["status"] == "passed"
    assert project.read_text() == text.replace("@", "1.3")


@slow
def test_a_project_without_pins_is_told_why_there_is_nothing_to_upgrade(repro, index):
    index.series("lib", ["", ""])
    repro.write("requirements.txt", "lib\n")
    repro.write("test_a.py", cases(a="pass"))
    answer = upgrade(repro)
    assert answer["nothing_moved"] and "Nothing pins lib, so the run started from today's" in answer["reason"]


@slow
def test_a_project_that_is_red_all_over_gets_a_short_list(repro, index):
    index.series("lib", [""])
    repro.write("requirements.txt", "lib\n")
    repro.write("test_a.py", cases(**dict.fromkeys("abcdefghijkl", "self.fail()")))
    said = repro("upgrade", "--python", OWN_PYTHON, *UNITTEST).out
    assert "and 4 more" in said and "uv pip compile FILE --exclude-newer DATE" in said


@slow
def test_one_error_at_several_lines_is_said_once(repro, index):
    index.series("lib", ["A = 1", ""])
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_a.py", cases(a="lib.A", b="lib.A + 1"))
    said = repro("upgrade", "--python", OWN_PYTHON, *UNITTEST).out
    assert (said.count("  failure  "), said.count("  at  ")) == (1, 2)


@slow
def test_a_write_that_time_cuts_short_says_that_nothing_was_written(repro, index):
    index.series("lib", ["", "import time; time.sleep(60)"])
    repro.write("requirements.txt", pins("lib==1.0"))
    repro.write("test_a.py", cases(a="pass"))
    answer = upgrade(repro, "--write", "--time-budget", "10s")
    assert answer["out_of_time"] and "Nothing was written" in answer["reason"]
