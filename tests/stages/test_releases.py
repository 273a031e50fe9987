"""The release search from the command line, on a loopback index."""

import pytest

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
