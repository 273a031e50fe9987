"""`repro triage` from the command line, on a loopback index."""

import textwrap

import pytest

from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image

slow = pytest.mark.slow
GIZMO, EXTRA = "gizmo-for-tests", "extra-for-tests"
PASS = "def spin(*_): return 'fast'"
SLOW = "def spin(*_): return 'slow'"
FAIL = "def spin(*_): raise ValueError('the gizmo has lost its spindle')"
ERROR = "ValueError: the gizmo has lost its spindle"
CODE = "import gizmo_for_tests\ngizmo_for_tests.spin()"


def report(title, code, *rest):
    return "\n\n".join(
        [f"# {title}", f"```python\n{textwrap.dedent(code).strip()}\n```", *rest, f"Python: {OWN_PYTHON}"]
    )


@pytest.fixture
def triage(repro):
    def run(*parts, flags=()):
        repro.write("report.md", report(*parts))
        return repro.json("triage", "report.md", "--runner", "local", *flags)

    return run


def culprit(result):
    return result["culprit"] and f"{result['culprit']['subject']} {result['culprit']['point']}"


def test_the_answer_follows_the_contract_and_its_folder_gives_it_again(index, repro, triage):
    index.series(GIZMO, [PASS, PASS, FAIL, FAIL, PASS])
    # The words have the two versions the wrong way round.
    result = triage("Broken", CODE, ERROR, f"It fails with {GIZMO}==1.0 and works with 1.3.", flags=["-o", "out"])
    assert (result["status"], culprit(result), result["missing"]) == ("found", f"{GIZMO} 1.2", [])
    assert result["newest"].items() >= {"point": "1.4", "verdict": "good"}.items()
    reply = (repro.folder / "out/reply.md").read_text()
    assert reply.startswith(f"### {GIZMO} 1.2 is the first") and "1.4, the newest release, is not affected" in reply
    assert repro("report", result["run"]).out.strip() == reply.strip()
    assert culprit(repro.json("bisect", "out/scenario.yaml")) == f"{GIZMO} 1.2"
    refused = repro("triage", "report.md", "--runner", "local", "-o", "out")
    assert refused.status == 2 and "out exists" in refused.err and (repro.folder / "out/reply.md").read_text() == reply


def test_repairs_go_on_until_the_reports_failure_shows_and_are_all_listed(index, triage):
    asks = "raise ImportError('install extra-for-tests')"
    needy = f"def load():\n    try: import extra_for_tests\n    except ImportError: {asks}\n"
    index.series(GIZMO, [needy + PASS, needy + FAIL], files={"gizmo_for_tests/parts.py": "class Rotor: pass"})
    index.series(EXTRA, ["", ""])
    code = "def test_it():\n    g.load()\n    g.spin(Rotor(), os.sep)"
    result = triage("Broken", code, ERROR, f"{GIZMO}==1.1\n{EXTRA}==1.0", flags=["--package", GIZMO])
    assert (culprit(result), result["newest"]["verdict"]) == (f"{GIZMO} 1.1", "bad")
    assert result["repairs"] == [
        "Called `test_it`, which nothing calls.",
        "Added `import os`.",
        "Added `import gizmo_for_tests as g`.",
        f"Installed `{EXTRA}==1.0`, which a trial asked for.",
        "Added `from gizmo_for_tests.parts import Rotor`.",
    ]


@pytest.mark.slow
def test_of_two_silent_changes_the_one_that_the_report_shows_is_hunted(index, triage):
    index.series(GIZMO, [f"size = {size}\n{code}" for size, code in [(1, PASS), (1, SLOW), (22, SLOW)]])
    session = ">>> import gizmo_for_tests as g\n>>> g.size\n>>> g.spin()\n'slow'"
    result = triage("Slow", session, f"{GIZMO} version: 1.2", "It used to be 'fast'.")
    assert (culprit(result), result["failure"]["expected"]) == (f"{GIZMO} 1.1", "'fast'")


@slow
def test_a_distant_change_that_the_report_does_not_show_is_nobodys_fault(index, triage):
    index.series(GIZMO, [PASS, PASS, SLOW, SLOW, SLOW])
    result = triage("It looks odd", CODE, f"{GIZMO} version: 1.4")
    assert (result["status"], result["culprit"]) == ("not_reproduced", None)
    assert result["missing"][0].startswith("Code that prints or asserts what is wrong")


@slow
def test_an_exception_that_became_another_is_a_change(index, triage):
    index.series(GIZMO, ["def spin(): raise KeyError('no spindle')"] * 2 + [FAIL] * 2)
    result = triage("Another error", CODE, f"{GIZMO} 1.0:", "KeyError: 'no spindle'", f"{GIZMO} 1.3:", ERROR)
    assert culprit(result) == f"{GIZMO} 1.2"


@slow
def test_an_exception_that_is_no_longer_raised_is_searched_towards_the_reporters_version(index, triage):
    index.series(GIZMO, [PASS, FAIL, FAIL, PASS, PASS])
    result = triage("It is accepted now", CODE, f"In 1.2.0 I got {ERROR}", f"{GIZMO} version: 1.4")
    assert (culprit(result), result["stages"][0]["find"]) == (f"{GIZMO} 1.3", "fix")


@slow
def test_given_time_it_proves_the_change_and_shrinks_the_code(index, repro, triage):
    index.series(GIZMO, [PASS, FAIL])
    result = triage("Broken", f"unused = 1\n{CODE}", ERROR, f"{GIZMO}==1.1", flags=["--thorough"])
    assert result["why"]["verified"] and result["why"]["changes"][0]["name"].endswith("spin")
    assert "unused" not in (repro.folder / result["shrunk"][0]).read_text()
    assert "The smallest code that fails" in (repro.folder / "triage-report/reply.md").read_text()


@slow
@pytest.mark.parametrize("later", ["", "It is over in 1.1.1."])
def test_the_fix_of_a_silent_change_is_not_taken_for_its_cause(index, triage, later):
    for version, code in {"1.0": PASS, "1.1": SLOW, "1.1.1": PASS}.items():
        index.add(GIZMO, version, code)
    assert culprit(triage(f"Odd in {GIZMO} 1.1", CODE, later)) == f"{GIZMO} 1.1"


@slow
def test_it_moves_on_to_the_next_suspect(index, triage):
    index.series(EXTRA, [PASS, FAIL])
    index.series(GIZMO, ["from extra_for_tests import spin"] * 2, requires=[EXTRA], date="2022-03-01")
    frames = "\n".join(
        f'  File "/env/site-packages/{name}_for_tests/__init__.py", line 1' for name in ("gizmo", "extra")
    )
    traceback = f"Traceback (most recent call last):\n{frames}\n{ERROR}"
    result = triage(f"{GIZMO} 1.1 is broken", CODE, traceback, f"{GIZMO}==1.1")
    assert culprit(result) == f"{EXTRA} 1.1"


@slow
def test_with_no_version_it_takes_the_newest_release_as_of_the_report(index, triage):
    index.series(GIZMO, [PASS, FAIL, PASS, FAIL])
    result = triage("Broken", CODE, ERROR, f"pip install {GIZMO}", flags=["--date", "2022-01-02"])
    assert culprit(result) == f"{GIZMO} 1.1"


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("gizmo_for_tests.spin(my_settings)", "The definition of `my_settings`."),
        ("gizmo_for_tests.spin(open('prices.csv'))", "The data file `prices.csv`"),
        pytest.param(
            "import extra_for_tests as e\ngizmo_for_tests.spin(e)", "The module `extra_for_tests`.", marks=slow
        ),
    ],
)
def test_a_report_that_cannot_run_gets_a_short_reply_that_says_what_is_missing(index, repro, line, missing):
    index.series(GIZMO, [PASS, FAIL])
    index.series(EXTRA, [""])
    errors = "NameError: name 'my_settings' is not defined", ERROR
    repro.write("report.md", report("Broken @everyone", f"import gizmo_for_tests\n{line}", *errors, f"{GIZMO}==1.1"))
    ran = repro("triage", "report.md", "--runner", "local")
    assert ran.status == 1 and ran.out.startswith("### This report could not be reproduced") and missing in ran.out
    assert (repro.folder / "triage-report/scenario.yaml").is_file()


def test_without_docker_it_stops_though_a_variable_names_the_local_runner(repro, tmp_path):
    repro.write("report.md", report("Broken", CODE))
    ran = repro("triage", "report.md", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock", "REPRO_RUNNER": "local"})
    assert ran.status == 3 and "--runner local" in ran.err
    assert [path.name for path in repro.folder.iterdir()] == ["report.md"]


@pytest.mark.docker
def test_by_default_the_code_has_no_network_no_token_and_none_of_the_projects_files(index, repro):
    base_image()
    index.series(GIZMO, [PASS, FAIL])
    repro.write("pyproject.toml", "")
    looks = """
        import os, socket, gizmo_for_tests
        alone = [name for _, name in socket.if_nameindex()] == ["lo"] and "GITHUB_TOKEN" not in os.environ
        if alone and not any(os.path.exists(up + "pyproject.toml") for up in ("", "../")):
            gizmo_for_tests.spin()
    """
    repro.write("report.md", report("Broken", looks, ERROR, f"{GIZMO}==1.1"))
    result = repro.json("triage", "report.md", env={"GITHUB_TOKEN": "made-up"})
    assert (result["runner"], culprit(result)) == ("docker", f"{GIZMO} 1.1")
    assert "network: false" in (repro.folder / "triage-report/scenario.yaml").read_text()


@slow
@pytest.mark.parametrize(("quoted", "found"), [("0.1234567891 before, 0.1234567892 now", f"{GIZMO} 1.1"), ("", None)])
def test_a_change_within_the_tolerance_counts_only_if_the_report_quotes_both_numbers(index, triage, quoted, found):
    index.series(GIZMO, [f"def spin(): return 0.123456789{last}" for last in (1, 2)])
    assert culprit(triage("Other digits", CODE, quoted, f"{GIZMO} 1.0 and {GIZMO} 1.1")) == found


@slow
def test_a_difference_that_the_report_does_not_quote_is_said_to_be_so(index, triage):
    index.series(GIZMO, [PASS, SLOW])
    result = triage("It looks odd", CODE, f"{GIZMO} 1.0 and {GIZMO} 1.1")
    assert culprit(result) == f"{GIZMO} 1.1" and "The report does not quote that." in result["repairs"][-1]


@slow
def test_a_new_message_of_the_library_is_not_taken_for_a_problem_that_cannot_be_seen(index, triage):
    index.series(GIZMO, ["def spin(): pass", "def spin(): print('warming up')"])
    assert triage("It is slower", CODE, f"{GIZMO} 1.0 and {GIZMO} 1.1")["status"] == "not_reproduced"


@slow
def test_a_submodule_and_several_names_of_one_module_are_imported(index, triage):
    parts = {"gizmo_for_tests/parts.py": "class Rotor: pass\nclass Stator: pass", "gizmo_for_tests/oil.py": "grade = 1"}
    index.series(GIZMO, [PASS, FAIL], files=parts)
    code = "import gizmo_for_tests\ngizmo_for_tests.spin(gizmo_for_tests.oil.grade, Rotor(), Stator())"
    result = triage("Broken", code, ERROR, f"{GIZMO}==1.1")
    assert culprit(result) == f"{GIZMO} 1.1" and len(result["repairs"]) == 3
    assert sum(trial["axis"] == "name" for trial in result["trials"]) <= 1


@slow
def test_a_tools_complaint_is_followed_back_though_its_last_line_is_a_summary(index, repro):
    complains = "import sys\nprint('error: the rotor file is not balanced')\nsys.exit('1 problem')"
    for version in range(4):
        index.add(GIZMO, f"1.{version}", "", files={"gizmo_for_tests/__main__.py": complains if version else ""})
    session = "$ python -m gizmo_for_tests rotor.py\nerror: the rotor file is not balanced"
    repro.write("report.md", report("Broken", "speed = 1", f"```\n{session}\n```", f"{GIZMO}==1.3"))
    assert culprit(repro.json("triage", "report.md", "--runner", "local")) == f"{GIZMO} 1.1"
    reply = (repro.folder / "triage-report/reply.md").read_text()
    assert "with `python -m gizmo_for_tests rotor.py`." in reply and "speed = 1" in reply


@slow
@pytest.mark.parametrize(
    ("faulty", "said"), [(FAIL, ERROR), (SLOW, "It gives 'slow' in place of 'fast'.")], ids=["error", "silent"]
)
def test_a_report_with_no_version_and_no_date_is_not_answered_with_the_cure(index, triage, faulty, said):
    index.series(GIZMO, [PASS, PASS, faulty, faulty, PASS])
    result = triage("Broken", CODE, said, f"pip install {GIZMO}")
    assert (culprit(result), result["newest"]["verdict"]) == (f"{GIZMO} 1.2", "good")


@slow
@pytest.mark.parametrize(
    "code", [CODE, "import unittest, gizmo_for_tests as g\nunittest.TestCase().assertTrue(g.works)\nprint()"]
)
def test_a_failure_that_the_report_only_speaks_of_is_followed_back(index, triage, code):
    index.series(GIZMO, [f"works = True\n{PASS}", *[f"works = False\n{FAIL}"] * 3])
    assert culprit(triage("It crashes", code, f"{GIZMO}==1.3")) == f"{GIZMO} 1.1"


@pytest.mark.parametrize(
    ("own", "find"), [("1.1", "fix"), pytest.param("1.2", "regression", marks=slow)], ids=["older", "newer"]
)
@pytest.mark.slow
def test_a_release_that_prints_what_is_expected_is_the_cure_unless_the_reporter_has_it(index, triage, own, find):
    index.series(GIZMO, [SLOW, SLOW, PASS])
    outputs = "### Expected\n\n```\n'fast'\n```", "### Actual\n\n```\n'slow'\n```"
    result = triage("Odd", CODE, *outputs, f"{GIZMO} version: {own}")
    assert (culprit(result), result["stages"][0]["find"]) == (f"{GIZMO} 1.2", find)


def test_a_stray_word_does_not_hide_the_import_that_fails(index, triage):
    index.series(GIZMO, [PASS, ""])
    error = "ImportError: cannot import name 'spin' from 'gizmo_for_tests'"
    result = triage("Gone", "python\nfrom gizmo_for_tests import spin", error, f"{GIZMO}==1.1")
    assert culprit(result) == f"{GIZMO} 1.1" and result["repairs"][0].startswith("Left out `python`")


def test_a_submodule_that_the_package_forgot_to_import_does_not_hide_the_change(index, triage):
    index.series(GIZMO, [PASS, f"import wsgiref\nwsgiref.util\n{SLOW}"])
    result = triage("Odd", CODE, "It gives 'slow' for 'fast'.", f"{GIZMO}==1.1")
    assert (culprit(result), result["failure"]["kind"]) == (f"{GIZMO} 1.1", "output")


@pytest.mark.slow
def test_a_crash_that_the_report_does_not_quote_gives_way_to_the_output_that_it_does(index, triage):
    for version, code in {"1.0": PASS, "1.1": FAIL, "1.1.1": PASS, "1.1.2": SLOW}.items():
        index.add(GIZMO, version, code)
    assert culprit(triage("Odd", CODE, f"Since {GIZMO} 1.1 it gives 'slow' for 'fast'.")) == f"{GIZMO} 1.1.2"
