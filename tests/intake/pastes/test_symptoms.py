import pytest

from repro.intake.pastes.symptoms import Symptoms
from repro.verdict.failure import Failure
from repro.verdict.tracebacks import Frame

FAILURE = Failure("exception", "lib.errors.ShapeError", "value of shape (3,) cannot be spread over /tmp/x/table")


@pytest.mark.parametrize(
    "text",
    [
        "lib.errors.ShapeError: value of shape (7,) cannot be spread over /home/me/table",
        "I get `ShapeError: value of shape (3,) cannot be` and nothing else",
        "It raises a ShapeError.",
        "value of shape (3,) cannot be spread over /tmp/x/table",
    ],
)
def test_a_report_shows_a_failure_by_its_type_or_its_words(text):
    assert Symptoms([text]).shows(FAILURE)


@pytest.mark.parametrize("text", ["ShapeError: the index has duplicates", "KeyError: 'shape'", "It is slow."])
def test_another_error_is_not_the_reports(text):
    assert not Symptoms([text]).shows(FAILURE)


def test_output_is_found_however_it_is_spaced_but_not_inside_a_word():
    symptoms = Symptoms(["Out[4]: {'p': [0,1],", "  'q': 12.5}"])
    assert symptoms.holds("{'p': [0, 1], 'q': 12.5}")
    assert not symptoms.holds("12") and not symptoms.holds("")


@pytest.mark.parametrize(
    ("text", "is_asked"),
    [
        ("## Expected behavior\n>>> total()\n12\n## Actual behavior\n13", True),
        ("**Expected**\n13\n**Got**\n12", False),
        ("Expected:\n13\nand I get\n12", False),
        ("## Expected behavior\nAnything but 12", False),
    ],
)
def test_a_report_asks_for_an_output_that_stands_alone_under_its_heading(text, is_asked):
    assert Symptoms(text.splitlines()).asks_for("12", instead_of="13") == is_asked


@pytest.mark.parametrize(
    ("kind", "line", "file", "is_shown"),
    [
        ("KeyError", "table.draw()", "lib/tables.py", True),
        ("KeyError", "table.fill()", "lib/tables.py", False),
        ("KeyError", "table.draw()", "lib/colours.py", False),
        ("ImportError", "table.draw()", "lib/tables.py", False),
    ],
)
def test_a_traceback_that_is_cut_off_shows_the_failure_that_takes_its_path(kind, line, file, is_shown):
    cut = [
        '  File "job.py", line 9, in <module>',
        "    table.draw()",
        r'  File "C:\site-packages\lib\tables.py", line 5',
    ]
    own = Frame("report_script.py", 3, "<module>", line)
    failure = Failure(
        "exception", kind, "7", frames=(own, Frame(f"/env/site-packages/{file}", 8, "draw")), place=(own,)
    )
    assert Symptoms(cut).shows(failure) == is_shown
    assert not Symptoms([*cut, "TypeError: no width"]).shows(failure)
