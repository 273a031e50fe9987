"""Which packages a report may be about, and which of their versions it mentions."""

import pytest
from packaging.version import Version

from repro.envs.releases import Release
from repro.intake.pastes.paste import read_paste
from repro.intake.repository import package_of

KNOWN = {
    "pandas": "1.4.4 1.5.0 1.5.3 2.0.0rc1 2.0.0 2.0.3 2.1.0",
    "numpy": "1.23.5 1.24.0 2.0.0",
    "xarray": "2022.3.0 2022.6.0",
    "unlisted-for-tests": "0.3.1 0.4.0",
}


class Listed(Release):
    yanked = False


def packages(text, repository=None):
    return read_paste(
        text, lambda name: [Listed(Version(v), ()) for v in KNOWN.get(name, "").split()], repository
    ).packages


def mentioned(text, used=("pandas",), repository=None):
    found = packages(text, repository).suspects(used)
    return [(each.name, [str(release.version) for release in each.mentioned]) for each in found]


@pytest.mark.parametrize(
    "text",
    [
        "Broken\n\nIt works in 1.4.4 and fails in 1.5.3.",
        "Broken\n\nIt fails in 1.5.3, though I doubt that 1.4.4 did.",
        "Kaputt\n\nMit v1.4.4 geht es, mit pandas==1.5.3 nicht.",
        "Broken\n\n```python\n# 1.4.4\nprint(1.5)  # 1.5.3\nx = 2.0\n```",
    ],
)
def test_every_version_is_collected_whatever_the_words_around_it(text):
    assert mentioned(text) == [("pandas", ["1.4.4", "1.5.3"])]


def test_the_numbers_of_other_things_are_not_the_subjects():
    text = "Broken in 1.5.3\n\nOn Python 2.0, CUDA 2.1 and numpy 2.0.0.\n\n```\n0    1.5\n1    2.1\n```"
    assert mentioned(text) == [("pandas", ["1.5.3"]), ("numpy", ["2.0.0"])]


def test_a_series_stands_for_its_first_release_and_its_last():
    (suspect,) = packages("Broken since 2.0").suspects(["pandas"])
    assert [str(each.version) for each in (*suspect.mentioned, suspect.implied)] == ["2.0.0", "2.0.3"]


def test_a_development_build_has_the_next_release_as_its_stand_in():
    (suspect,) = packages("Broken\n\npandas : 2.1.0.dev0+12.gabc").suspects(["pandas"])
    assert (str(suspect.own.version), suspect.stand_ins) == ("2.1.0", (("2.1.0.dev0+12.gabc", "2.1.0"),))


@pytest.mark.parametrize(
    ("text", "repository"),
    [
        ("xarray is broken", None),
        ('Broken\n\n  File "/env/site-packages/xarray/core.py", line 1, in f', None),
        ("Broken", "xarray"),
    ],
)
def test_the_subject_comes_from_the_title_the_traceback_or_the_repository(text, repository):
    assert mentioned(text, ["numpy", "pandas", "xarray"], repository)[0][0] == "xarray"


def test_a_repository_that_the_report_does_not_use_is_no_suspect():
    assert mentioned("Broken in 1.5.3", repository="xarray") == [("pandas", ["1.5.3"])]


def test_an_unknown_import_is_a_package_only_with_a_version_that_the_index_has():
    assert packages("Broken since 0.3.1").by_its_versions(["unlisted_for_tests"]) == "unlisted-for-tests"
    assert packages("Broken since 0.3.2").by_its_versions(["unlisted_for_tests"]) is None


def test_the_repository_is_the_issues_or_else_this_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "pallets/jinja")
    assert package_of("report.md", tmp_path) == "jinja2"
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "My_Library"\n')
    assert package_of("report.md", tmp_path) == "my-library"
    assert package_of("https://github.com/astanin/python-tabulate/issues/4", tmp_path) == "tabulate"


def test_an_issue_forms_heading_names_the_package_of_the_number_below_it():
    text = "Broken\n\n### pandas Version\n\n1.5.3\n\n### NumPy version\n\n2.0.0\n\n### Python version\n\n3.10.2"
    assert mentioned(text, ("pandas", "numpy")) == [("pandas", ["1.5.3"]), ("numpy", ["2.0.0"])]
    assert read_paste(text, lambda _: ()).python == "3.10"


def test_a_bare_number_belongs_to_the_package_that_its_line_names():
    found = mentioned("pandas is broken\n\nIt works with numpy 1.24.0, and not with 2.0.0.", ("pandas", "numpy"))
    assert dict(found) == {"numpy": ["1.24.0", "2.0.0"], "pandas": []}


@pytest.mark.parametrize(
    ("said", "taken"), [("It broke between 0.3 and 0.4.", True), ("It returns 0.4.", False), ("numpy 0.4.0", False)]
)
def test_an_unlisted_import_is_a_package_only_if_the_numbers_leave_no_doubt(monkeypatch, said, taken):
    monkeypatch.setitem(KNOWN, "unlisted-for-tests", "0.3.0 0.4.0")
    assert bool(packages(f"Broken\n\n{said}").by_its_versions(["unlisted_for_tests"])) == taken
