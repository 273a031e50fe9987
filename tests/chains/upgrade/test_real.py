"""`repro upgrade` and `repro bounds` on real releases of pandas and packaging."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.index]

SALES = """
import pandas as pd

def test_add_row():
    assert len(pd.DataFrame({"a": [1]}).append({"a": 2}, ignore_index=True)) == 2

def test_columns():
    assert [name for name, _ in pd.DataFrame({"a": [1]}).iteritems()] == ["a"]

def test_copy_warning():
    from pandas.core.common import SettingWithCopyWarning

def test_month_ends():
    assert pd.date_range("2020-01-01", periods=2, freq="M").freqstr == "M"
"""
REQUIREMENTS = "# Runtime\npandas=={}  # the core\nnumpy=={}\n\n# Tests\npytest==7.1.2\n"
LIBRARY = """\
[project]
name = "wheelname"
version = "1.0"
requires-python = ">=3.9"
dependencies = [
    "packaging>={}",  # for names
]
"""
# A search runs two ends, halves 26 releases in four trials at the least, and repeats its final pair.
THREE_SEARCHES = 3 * (2 + 4 + 2)


def test_three_breaks_of_pandas_come_from_one_run_and_the_tests_pass_after_writing(real_repro):
    listed = real_repro.write("requirements.txt", REQUIREMENTS.format("1.3.5", "1.21.6"))
    real_repro.write("test_sales.py", SALES)
    answer = real_repro.json("upgrade", "pandas", "numpy", "--write", "--python", "3.10")
    assert [(each["last_good"], each["first_bad"], len(each["tests"])) for each in answer["breaks"]] == [
        ("1.4.4", "1.5.0", 1),
        ("1.5.3", "2.0.0", 2),
        ("2.1.4", "2.2.0", 1),
    ]
    assert len(answer["trials"]) < THREE_SEARCHES
    assert "frame.append method is deprecated" in answer["deprecations"][0]["message"]
    assert listed.read_text() == REQUIREMENTS.format("1.4.4", "1.26.4")
    assert real_repro("run", "--project", "--python", "3.10", "--", "pytest").status == 0


def test_parse_wheel_filename_needs_packaging_20_9(real_repro):
    project = real_repro.write("pyproject.toml", LIBRARY.format("19"))
    real_repro.write("wheelname.py", "from packaging.utils import parse_wheel_filename")
    real_repro.write(
        "test_name.py", "import wheelname\ndef test_it(): wheelname.parse_wheel_filename('a-1-py3-none-any.whl')"
    )
    ran = real_repro("bounds", "--write", "--json")
    found = [(each["package"], each["declared"], each["lowest_passing"]) for each in ran.json["bounds"]]
    assert (ran.status, found) == (1, [("packaging", "19", "20.9")])
    assert project.read_text() == LIBRARY.format("20.9")
    assert real_repro("bounds").status == 0
