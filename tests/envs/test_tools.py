"""A test tool that a date resolved into the time before this Python."""

from datetime import UTC, datetime

import pytest

from repro.envs import interpreters, scope
from repro.envs.resolver import Resolution
from repro.envs.tools import resolve_with_working_tools, widely_supported
from tests.command_line import OWN_PYTHON

TOOL = "Classifier: Topic :: Software Development :: Testing\n"
YEAR = widely_supported(OWN_PYTHON).year


@pytest.fixture
def resolved(in_process, index):
    for name, metadata in (("checker", TOOL), ("library", ""), ("hooks", "")):
        for major, year in enumerate((2019, YEAR - 1, YEAR + 1), 1):
            needs = [f"hooks>={major}"] if name == "checker" else []
            index.add(name, f"{major}.0", date=f"{year}-06-01", metadata=metadata, requires=needs)

    def at_the_end_of_2019(*requirements, subject=None):
        asked = Resolution(interpreters.find(OWN_PYTHON).target, requirements, datetime(2020, 1, 1, tzinfo=UTC))
        return {pin.name: pin.version for pin in resolve_with_working_tools(asked, subject).pins}

    return at_the_end_of_2019


def test_it_moves_to_this_pythons_time_with_what_it_needs_and_nothing_else_moves(resolved):
    with scope.one_run():
        assert resolved("checker", "library") == {"checker": "2.0", "hooks": "2.0", "library": "1.0"}
        assert scope.fallbacks() == (scope.Fallback("tool moved", "checker", "2.0"),)


@pytest.mark.parametrize(
    ("requirements", "subject"), [(["checker<2"], None), (["checker"], "checker"), (["checker", "hooks<2"], None)]
)
def test_it_stays_where_it_is_held_or_is_the_subject(resolved, requirements, subject):
    assert resolved(*requirements, subject=subject)["checker"] == "1.0"


def test_one_that_claims_this_python_stays(resolved, index):
    for version, year in (("1.0", 2019), ("2.0", YEAR - 1)):
        claim = f"Classifier: Programming Language :: Python :: {OWN_PYTHON}\n"
        index.add("ready", version, date=f"{year}-06-01", metadata=TOOL + claim)
    assert resolved("ready") == {"ready": "1.0"}


@pytest.mark.index
@pytest.mark.slow
def test_the_pytest_of_early_2021_does_not_fail_a_run_on_python_3_10(real_repro):
    real_repro.write("test_import.py", "import packaging\n\n\ndef test_import():\n    assert packaging\n")
    flags = ("--python", "3.10", "--package", "packaging", "--at", "20.9", "--with", "pytest")
    assert (ran := real_repro("run", *flags, "--", "pytest", "-q")).status == 0, ran
