"""`repro bounds` on toy packages: a floor is false only if a release that it allows was seen to fail."""

import sys

import pytest

from tests.command_line import OWN_PYTHON

PROJECT = """\
[project]
name = "shop"
version = "1"
requires-python = ">={python}"
dependencies = [
    # Ours:
{}]
"""
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/shop-1-py3-none-any.whl", "w") as wheel:
        needs = "Requires-Dist: " + open("requirements.txt").read()
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n" + needs)
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""
slow = pytest.mark.slow


def project(*requirements, python=OWN_PYTHON):
    return PROJECT.format("".join(f'    "{each}",  # why\n' for each in requirements), python=python)


def bounds(repro, script, *options):
    ran = repro("bounds", "--json", "--confirm", 2, "--script", repro.write("check.py", script), *options)
    return ran.json | {"exit": ran.status}


def floors(answer):
    return [(each["package"], each["declared"], each["lowest_passing"], each["verdict"]) for each in answer["bounds"]]


def test_a_false_floor_and_a_missing_one_are_corrected_in_place(repro, index):
    index.series("lib", ["", "", "A = 1", "A = 1"])
    index.series("idle", ["", ""])
    file = repro.write("pyproject.toml", project("lib >= 1.0, <2", "idle"))
    answer = bounds(repro, "import lib, idle\nlib.A", "--write")
    assert floors(answer) == [("idle", None, "1.0", "missing"), ("lib", "1.0", "1.2", "false")]
    assert (answer["status"], answer["exit"], answer["written"]) == ("found", 1, ["pyproject.toml"])
    assert answer["together"] == [{"python": OWN_PYTHON, "pins": ["idle==1.0", "lib==1.2"], "failure": ""}]
    assert file.read_text() == project("lib >= 1.2, <2", "idle>=1.0")


@slow
def test_a_true_floor_is_tested_beside_the_packages_of_its_time(repro, index):
    index.add("core", "1.0", "A = 1", date="2020-01-01")
    index.add("core", "2.0", date="2023-01-01")
    index.add("lib", "1.0", "from core import A", requires=["core"], date="2020-06-01")
    index.add("lib", "2.0", requires=["core"], date="2023-06-01")
    repro.write("pyproject.toml", project("lib>=1"))
    answer = bounds(repro, "import lib")
    assert (floors(answer), answer["exit"], len(answer["trials"])) == ([("lib", "1", "1.0", "true")], 0, 2)


@slow
def test_one_false_floor_is_not_held_against_another(repro, index):
    index.series("one", ["", "", ""])
    index.series("two", ["", "", "", "", "", "A = 1"])
    repro.write("pyproject.toml", project("one>=1.0", "two>=1.0"))
    assert floors(bounds(repro, "import one, two\ntwo.A")) == [
        ("one", "1.0", "1.0", "true"),
        ("two", "1.0", "1.5", "false"),
    ]


@slow
@pytest.mark.parametrize("obstacle", [{"tag": "cp27-cp27m-manylinux1_x86_64"}, {"requires": ["nowhere"]}])
@pytest.mark.parametrize(("above", "status", "verdict"), [("A = 1", "passed", "untested"), ("", "found", "false")])
def test_a_release_that_cannot_be_installed_is_untested(obstacle, above, status, verdict, repro, index):
    index.add("lib", "1.0", **obstacle)
    index.add("lib", "1.1", above)
    index.add("lib", "1.2", "A = 1")
    repro.write("pyproject.toml", project("lib>=1.0"))
    answer = bounds(repro, "import lib\nlib.A", "--write")
    assert (answer["status"], floors(answer)) == (status, [("lib", "1.0", None if above else "1.2", verdict)])
    assert "1.0" in answer["bounds"][0]["note"] and bool(answer["written"]) != bool(above)


@slow
def test_floors_that_pass_alone_and_fail_together_are_raised(repro, index):
    index.add("one", "1.0", date="2020-01-01")
    index.add("one", "1.1", date="2020-02-01")
    index.add("two", "1.0", date="2021-01-01")
    index.add("two", "1.1", date="2021-02-01")
    repro.write("pyproject.toml", project("one>=1.0", "two>=1.0"))
    answer = bounds(repro, "import one, two\nassert '1.1' in (one.VERSION, two.VERSION)")
    assert (answer["status"], sorted(each[2] for each in floors(answer))) == ("found", ["1.0", "1.1"])
    assert not answer["together"][0]["failure"]


@slow
def test_a_test_that_skips_on_an_old_release_does_not_fail_it(repro, index):
    index.series("lib", ["A = 0", "A = 1"])
    repro.write("pyproject.toml", project("lib>=1.0"))
    tests = "def test_a(self): lib.A or self.skipTest('old')\n def test_b(self): pass"
    repro.write("test_a.py", f"import lib, unittest\nclass T(unittest.TestCase):\n {tests}")
    answer = repro.json("bounds")
    assert answer["status"] == "passed" and "1 test of today did not run on 1.0" in answer["bounds"][0]["note"]


@slow
def test_only_named_packages_and_extras_are_checked(repro, index):
    for name in ("lib", "fast", "tool"):
        index.series(name, ["", ""])
    extras = '[project.optional-dependencies]\nspeed = ["fast>=1.0"]\ntest = ["tool>=1.0"]\n'
    repro.write("pyproject.toml", project("lib>=1.0") + extras)
    assert [each[0] for each in floors(bounds(repro, "import tool"))] == ["lib"]
    assert [each[0] for each in floors(bounds(repro, "", "--extra", "speed"))] == ["fast", "lib"]
    assert [each[0] for each in floors(bounds(repro, "", "tool"))] == ["tool"]
    assert "Did you mean lib?" in bounds(repro, "", "lub")["next_step"]


@slow
def test_each_floor_runs_on_the_oldest_python_that_has_its_wheel(repro, index):
    from repro.envs import interpreters

    older = f"3.{sys.version_info.minor - 1}"
    if not interpreters.installed(older):
        pytest.skip(f"needs Python {older}")
    index.add("pure", "1.0")
    index.add("built", "1.0", tag=f"cp{OWN_PYTHON.replace('.', '')}-none-any")
    marked = f"built>=1.0; python_version >= '{OWN_PYTHON}'"
    repro.write("pyproject.toml", project("pure>=1.0", marked, python=older))
    answer = bounds(repro, "import pure")
    assert {each["package"]: each["python"] for each in answer["bounds"]} == {"pure": older, "built": OWN_PYTHON}
    assert (answer["status"], [len(each["pins"]) for each in answer["together"]]) == ("passed", [1, 2])


@slow
def test_a_package_that_has_only_pre_releases_has_a_floor_too(repro, index):
    for number, code in enumerate(["", "A = 1", "A = 1"]):
        index.add("lib", f"0.{number}b0", code)
    repro.write("pyproject.toml", project("lib>=0.0b0"))
    assert floors(bounds(repro, "import lib\nlib.A")) == [("lib", "0.0b0", "0.1b0", "false")]


@slow
def test_the_floor_of_poetrys_alternatives_is_the_lowest_of_them(repro, index):
    index.series("lib", ["", "A = 1"])
    index.add("lib", "2.0", "A = 1")
    table = f'python = "^{OWN_PYTHON}"\nlib = "^1.0 || ^2.0"\n'
    repro.write("pyproject.toml", f'[tool.poetry]\nname = "shop"\n[tool.poetry.dependencies]\n{table}')
    assert floors(bounds(repro, "import lib\nlib.A")) == [("lib", "1.0", "1.1", "false")]


@slow
def test_only_the_requirement_that_makes_the_floor_is_written(repro, index):
    index.series("lib", ["", "A = 1"])
    text = project("lib@", "lib; os_name == 'nt'") + '[project.optional-dependencies]\nlib = ["glib", "lib"]\n'
    file = repro.write("pyproject.toml", text.replace("@", ""))
    assert bounds(repro, "import lib\nlib.A", "--write")["written"] == ["pyproject.toml"]
    assert file.read_text() == text.replace("@", ">=1.1")


@slow
def test_a_floor_in_a_list_that_the_build_reads_is_written_there(repro, index):
    index.series("lib", ["", "A = 1"])
    listed = repro.write("requirements.txt", "lib>=1.0\n")
    repro.write("backend.py", BACKEND)
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    dynamic = project().partition("dependencies")[0] + 'dynamic = ["dependencies"]\n'
    repro.write("pyproject.toml", f'{system}{dynamic}[tool.backend]\nfile = "requirements.txt"\n')
    answer = bounds(repro, "import lib\nlib.A", "--write")
    assert listed.read_text() == "lib>=1.1\n", answer["reason"]


@slow
def test_a_floor_is_not_raised_for_a_package_that_a_younger_floor_brings(repro, index):
    index.add("core", "1.0", "A = 1", date="2020-01-01")
    index.add("core", "2.0", date="2021-01-01")
    index.add("old", "1.0", "from core import A", requires=["core"], date="2020-06-01")
    index.add("old", "1.1", requires=["core"], date="2021-02-01")
    index.add("young", "1.0", date="2022-01-01")
    repro.write("pyproject.toml", project("old>=1.0", "young>=1.0"))
    answer = bounds(repro, "import old, young", "--write")
    assert floors(answer) == [("old", "1.0", "1.0", "true"), ("young", "1.0", "1.0", "true")]
    assert (answer["status"], answer["written"]) == ("passed", [])


@slow
def test_a_floor_is_true_if_it_passes_beside_the_packages_of_a_later_release(repro, index):
    index.add("core", "1.0", date="2020-01-01")
    index.add("core", "1.1", "A = 1", date="2020-07-01")
    index.add("core", "2.0", date="2022-01-01")
    for version, date in [("1.0", "2020-02-01"), ("1.1", "2020-03-01"), ("1.2", "2020-08-01")]:
        index.add("lib", version, "from core import A", requires=["core"], date=date)
    index.add("lib", "2.0", requires=["core"], date="2022-02-01")
    repro.write("pyproject.toml", project("lib>=1.0"))
    answer = bounds(repro, "import lib")
    assert (floors(answer), answer["status"]) == ([("lib", "1.0", "1.0", "true")], "passed")


@slow
def test_a_floor_that_takes_setuptools_for_granted_is_true(repro, index):
    index.add("setuptools", "40.0", date="2019-01-01", files={"pkg_resources.py": ""})
    index.add("setuptools", "90.0", date="2023-01-01")
    index.add("lib", "1.0", "import pkg_resources", date="2020-01-01")
    index.add("lib", "1.1", date="2021-01-01")
    index.add("idle", "1.0", date="2020-06-01")
    repro.write("pyproject.toml", project("idle>=1.0", "lib>=1.0"))
    answer = bounds(repro, "import idle, lib")
    assert ([each[3] for each in floors(answer)], answer["status"]) == (["true", "true"], "passed")
