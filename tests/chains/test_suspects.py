"""A search with no package named."""

import pytest

from tests.command_line import OWN_PYTHON


def bisect(repro, script, *packages):
    flags = [word for package in packages for word in ("--with", package)]
    return repro.json("bisect", "--script", repro.write("check.py", script), "--python", OWN_PYTHON, *flags)


@pytest.mark.slow
def test_a_suspect_that_fails_at_every_release_is_cleared(repro, index):
    index.series("gadget", ["def use(value): return 1 / value"] * 3)
    index.series("widget", ["VALUE = 1", "VALUE = 0", "VALUE = 0"])
    answer = bisect(repro, "import gadget, widget\ngadget.use(widget.VALUE)", "gadget", "widget")
    assert answer["culprit"] == {"subject": "widget", "point": "1.1"}
    assert [(stage["subject"], stage["status"]) for stage in answer["stages"]] == [
        ("gadget", "no_good_end"),
        ("widget", "found"),
    ]


@pytest.mark.slow
def test_a_failure_that_came_after_the_pins_date_is_found(repro, index):
    index.add("gadget", "1.0", "def old(): pass", date="2021-01-01")
    index.add("widget", "1.0", "from gadget import old", requires=["gadget"], date="2021-06-01")
    index.add("gadget", "2.0", date="2022-01-01")
    assert bisect(repro, "import widget", "widget==1.0")["culprit"] == {"subject": "gadget", "point": "2.0"}


@pytest.mark.slow
def test_what_a_suspect_requires_is_a_suspect_too(repro, index):
    index.series("gadget", ["VALUE = 1", "VALUE = 0", "VALUE = 0"])
    index.series("widget", ["import gadget\ndef work(): 1 / gadget.VALUE"] * 2, requires=["gadget"])
    assert bisect(repro, "import widget\nwidget.work()", "widget")["culprit"] == {"subject": "gadget", "point": "1.1"}


def test_a_script_that_passes_has_no_suspect(repro, index):
    index.series("widget", ["", ""])
    assert bisect(repro, "import widget", "widget")["status"] == "not_reproduced"
