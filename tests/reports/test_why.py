from repro.journal.result import Evidence
from repro.reports.why import row_in_markdown


def test_a_quoted_warning_is_one_piece_of_code_in_markdown():
    row = Evidence("advice", 'At check.py:3, 21.3 warned: "DeprecationWarning: Creating a <Legacy> is @old"')
    assert row_in_markdown(row, str) == (
        "- **Advice:** At `check.py:3`, 21.3 warned: `DeprecationWarning: Creating a <Legacy> is @old`"
    )
