"""`repro bisect --setting`, on real environments and ranks."""

import socket

import pytest

from repro.envs import interpreters
from tests.command_line import OWN_PYTHON


def flip(result):
    assert result["status"] == "found", result
    stage = result["stages"][0]
    return stage["axis"], stage["before"], stage["after"], stage["find"]


def scenario(repro, code, keys=""):
    repro.write("check.py", f"import os, sys, time\n{code}\n")
    return repro.write("scenario.yaml", f"script: check.py\npython: '{OWN_PYTHON}'\n{keys}")


def test_it_walks_down_from_the_scenarios_own_world_size(repro):
    path = scenario(repro, "assert int(os.environ.get('WORLD_SIZE', 1)) < 3, 'too many'", "world_size: 6")
    result = repro.json("bisect", path, "--setting", "world_size")
    assert flip(result) == ("setting", "2", "3", "regression")
    assert result["culprit"] == {"subject": "world_size", "point": "3"}


def test_a_variable_is_compared_with_its_absence(repro):
    path = scenario(repro, "assert 'FAST' not in os.environ", "env: {FAST: yes}")
    ran = repro("bisect", path, "--setting", "env.FAST")
    assert ran.out.startswith("env.FAST yes is the first value that fails (unset passes)"), ran


def test_listed_values_are_searched_in_their_order(repro):
    keys = "bisect: {setting: env.LEVEL, values: [low, mid, high, top], good: low}"
    path = scenario(repro, "assert os.environ['LEVEL'] in ('low', 'mid')", keys)
    assert flip(repro.json("bisect", path)) == ("setting", "mid", "high", "regression")


def test_an_allowance_is_raised_until_it_is_enough(repro):
    keys = "env: {ROOM: 1}\nbisect: {setting: env.ROOM, values: [1, 2, 4, 8, 16]}"
    path = scenario(repro, "assert int(os.environ['ROOM']) > 5, 'no room'", keys)
    assert flip(repro.json("bisect", path)) == ("setting", "4", "8", "fix")


def test_a_setting_that_never_helps_is_not_blamed(repro):
    result = repro.json("bisect", scenario(repro, "1 / 0", "timeout: 60"), "--setting", "timeout")
    assert (result["status"], result["culprit"]) == ("no_good_end", None)


def test_a_scenario_that_passes_has_nothing_to_hunt(repro):
    assert (
        repro.json("bisect", scenario(repro, "", "timeout: 60"), "--setting", "timeout")["status"] == "not_reproduced"
    )


def test_a_mistyped_setting_names_the_nearest(repro):
    ran = repro("bisect", scenario(repro, ""), "--setting", "shm-size")
    assert ran.status == 2 and "shm_size" in ran.err, ran


@pytest.fixture
def pythons():
    installed = [minor for minor in ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13") if interpreters.installed(minor)]
    if len(installed) < 2:
        pytest.skip("it needs two Pythons")
    return installed[-2:]


def test_python_is_the_culprit_when_the_packages_stand_still(repro, index, pythons):
    old, new = pythons
    index.series("lib", ["", ""])
    path = scenario(repro, f"assert sys.version_info[1] < {new[2:]}", "packages: [lib]")
    assert flip(repro.json("bisect", path, "--setting", "python", "--good", old, "--bad", new))[1:3] == (old, new)


def test_a_package_that_comes_with_the_newer_python_takes_the_blame(repro, index, pythons):
    old, new = pythons
    index.add("lib", "1.0", "WORKS = True")
    index.add("lib", "2.0", "WORKS = False", python=f">={new}")
    path = scenario(repro, "import lib\nassert lib.WORKS", "packages: [lib]")
    result = repro.json("bisect", path, "--setting", "python", "--good", old, "--bad", new)
    assert result["culprit"] == {"subject": "lib", "point": "2.0"}, result


def test_a_port_in_use_is_blamed_on_the_environment(repro):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        ran = repro("run", scenario(repro, f"import socket\nsocket.create_server(('127.0.0.1', {port}))"))
    assert f"port {port} is in use. This is the environment, not the library" in ran.out, ran
