import pytest

from repro.envs import index as package_index
from repro.envs import interpreters
from repro.envs.anchor import Anchor, Candidate
from repro.envs.gpus import CPU
from tests.command_line import OWN_PYTHON


@pytest.fixture
def locks(in_process):
    def at(bad, *requirements):
        def candidate(version):
            return Candidate.of(package_index.find_release("widget", version))

        anchor = Anchor.dated(interpreters.find(OWN_PYTHON).target, requirements, "widget", candidate(bad), CPU)
        return lambda version, attempt="kept": {
            pin.name: pin.version for pin in anchor.lock(candidate(version), attempt).pins
        }

    return at


def test_other_points_keep_the_bad_ends_versions_and_move_only_what_they_must(index, locks):
    for name in ("kept", "forced", "dropped"):
        for year in (2020, 2021, 2030):
            index.add(name, str(year), date=f"{year - 1}-06-01")
    index.add("widget", "1.0", requires=["kept", "forced<2021"], date="2020-01-01")
    index.add("widget", "1.1", requires=["kept"], date="2020-02-01")
    index.add("widget", "2.0", requires=["kept", "forced", "dropped"], date="2022-01-01")
    lock = locks("2.0")
    assert lock("2.0") == {"widget": "2.0", "kept": "2021", "forced": "2021", "dropped": "2021"}
    assert lock("1.0") == {"widget": "1.0", "kept": "2021", "forced": "2020"}
    assert lock("1.1") == {"widget": "1.1", "kept": "2021"}
    assert lock("1.1", "own date") == {"widget": "1.1", "kept": "2020"}


def test_a_pin_and_what_it_forces_pass_the_cutoff_but_no_further(index, locks):
    index.add("widget", "1.0", requires=["old"], date="2020-01-01")
    index.add("pinned", "5", requires=["forced"], date="2023-01-01")
    for name, years in (("old", (2019, 2022)), ("forced", (2022, 2025))):
        for year in years:
            index.add(name, str(year), date=f"{year}-06-01")
    assert locks("1.0", "pinned==5")("1.0", "own date") == {
        "widget": "1.0",
        "pinned": "5",
        "forced": "2022",
        "old": "2019",
    }


def test_the_axis_overrides_a_pin_of_its_subject_but_keeps_its_extras(index, locks):
    index.add("helper", "1.0", date="2020-01-01")
    index.series("widget", ["", ""], requires=["helper; extra == 'more'"], metadata="Provides-Extra: more\n")
    assert locks("1.1", "widget[more]==1.1")("1.0") == {"widget": "1.0", "helper": "1.0"}


def test_a_dependency_with_only_an_sdist_is_built(index, locks):
    index.add("helper", "1.0", sdist=True, date="2020-01-01")
    index.add("widget", "1.0", requires=["helper"])
    assert locks("1.0")("1.0") == {"widget": "1.0", "helper": "1.0"}


def test_an_old_torch_gets_the_numpy_that_it_can_use(index, locks):
    index.add("torch", "2.1.2")
    index.add("numpy", "1.26")
    index.add("numpy", "2.0")
    index.add("widget", "1.0", requires=["numpy"], date="2025-01-01")
    assert locks("1.0", "torch==2.1.2")("1.0")["numpy"] == "1.26"
    assert locks("1.0", "torch==2.1.2", "numpy>=2")("1.0")["numpy"] == "2.0"
