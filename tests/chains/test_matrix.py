import shlex
from xml.etree import ElementTree

import pytest

CHECK = """
import os, widget
if os.environ["MODE"] == "odd":
    raise SystemExit(125)
assert not (widget.VERSION >= "1.1" and os.environ["MODE"] == "fast"), "too <fast>"
"""
VARY = ("--vary", "widget=1.0,1.2", "--vary", "env.MODE=safe,fast")


@pytest.fixture
def matrix(index, repro):
    index.series("widget", ["", "", ""])
    repro.write("check.py", CHECK)
    repro.write("s.yaml", "script: check.py")
    return lambda *flags: repro("matrix", "s.yaml", *flags)


def test_the_grid_says_what_separates_the_cells_and_its_command_finds_the_release(matrix, repro):
    ran = matrix(*VARY)
    assert ran.status == 1
    assert ran.out.splitlines()[:5] == [
        "1 of 4 cells fails. It fails when widget is 1.2 and env.MODE is fast",
        "",
        "  widget   env.MODE=safe   env.MODE=fast",
        "  1.0      pass            pass",
        "  1.2      pass            FAIL 1",
    ]
    command = next(line for line in ran.out.splitlines() if line.startswith("Bisect widget:")).partition("  repro ")[2]
    assert repro.json(*shlex.split(command))["culprit"] == {"subject": "widget", "point": "1.1"}


def test_json_and_junit_have_every_cell(matrix, repro):
    cells = matrix(
        *VARY, "--vary", "env.MODE=odd", "--exclude", "widget=1,env.MODE=odd", "--json", "--junit", "out.xml"
    ).json["cells"]
    assert [cell["status"] for cell in cells] == ["passed", "passed", "passed", "failed", "skipped"]
    assert cells[3]["values"] == {"widget": "1.2", "env.MODE": "fast"}
    suite = ElementTree.parse(repro.folder / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("skipped")) == ("5", "1")
    assert suite.find("testcase/failure").get("message") == "AssertionError: too <fast>"


def test_the_scenarios_own_matrix_is_crossed_with_the_flags(matrix, repro):
    repro.write(
        "s.yaml", "script: check.py\nmatrix: {env.MODE: [safe, fast]}\nexclude: [{env.MODE: fast, widget: 1.2}]"
    )
    ran = matrix("--vary", "widget=1.0,1.2", "--json")
    assert (ran.status, ran.json["status"], len(ran.json["cells"])) == (0, "passed", 3)


def test_failures_are_grouped_by_fingerprint(matrix, repro):
    repro.write(
        "check.py", "import os\nraise ValueError({'a': 'step 1 broke', 'b': 'step 2 broke'}[os.environ['MODE']])"
    )
    assert [cell["group"] for cell in matrix("--vary", "env.MODE=a,b,c", "--json").json["cells"]] == [1, 1, 2]


def test_an_impossible_combination_is_a_skip_with_its_reason(matrix):
    cells = matrix(
        "--set", "device=cpu", "--env", "MODE=safe", "--with", "widget", "--vary", "backend=gloo,NCCL", "--json"
    ).json["cells"]
    assert [cell["status"] for cell in cells] == ["passed", "skipped"] and "only on GPUs" in cells[1]["reason"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--vary", "world_sise=1,2"), "Did you mean world_size?"),
        (("--vary", "precision=fp32,bf17"), "Did you mean bf16?"),
        (("--vary", "widget=1.0,9"), "widget has no release 9"),
        (("--vary", "widget"), "has no values"),
        (("--vary", "widget=1.0", "--exclude", "precision=fp32"), "does not vary"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(matrix, flags, words):
    ran = matrix(*flags)
    assert ran.status == 2 and words in ran.err
