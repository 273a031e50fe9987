"""Places through the whole command, where warm forks and new interpreters must agree."""

import pytest

from tests.chains.bump.project import publish_pytest
from tests.command_line import OWN_PYTHON

LIBRARY = """
import json, time
def first(): return N != 1
def second(): return N < 3
def parse(): json.loads("")
def wait(is_fine):
    while not is_fine: time.sleep(60)
"""
SCRIPTS = {
    "exit": "import lib\ndef main():\n    if not lib.first(): raise SystemExit(1)\n"
    "    if not lib.second(): raise SystemExit(1)\nmain()",
    "signal": "import lib, os\nif not lib.first(): os.abort()\n\nif not lib.second(): os.abort()",
    "hang": "import lib\nlib.wait(lib.first())\nwhile not lib.second():\n    a = sum(range(999))\n    b = str(a)",
}


@pytest.mark.parametrize("kind", ["exit", "signal", pytest.param("hang", marks=pytest.mark.slow)])
def test_a_release_that_fails_alike_on_another_line_is_not_blamed(repro, index, kind):
    index.series("lib", [f"N = {minor}{LIBRARY}" for minor in range(5)])
    repro.write("check.py", SCRIPTS[kind])
    flags = ["--package", "lib", "--good", "1.0", "--python", OWN_PYTHON, "--confirm", 2, "--all"]
    result = repro.json("bisect", "--script", "check.py", *flags, *["--timeout", 5] * (kind == "hang"))
    assert (result["culprit"]["point"], result["failure"]["kind"]) == ("1.3", kind)
    assert {trial["verdict"] for trial in result["trials"] if trial["point"] == "1.1"} == {"skip"}


def test_the_answer_shows_the_users_line_beside_the_librarys_and_not_pythons_own(repro, index):
    index.series("lib", [f"N = 0{LIBRARY}"])
    repro.write("check.py", "import lib\ndef main():\n    lib.parse()\nmain()")
    result = repro.json("run", "--script", "check.py", "--with", "lib", "--python", OWN_PYTHON)
    assert result["failure"]["where"] == "parse (lib/__init__.py:6), called from main (check.py:3)"


def test_a_command_that_sets_its_own_pythonpath_is_still_read_test_by_test(repro, index):
    publish_pytest(index)
    repro.write("src/mine.py", "def check(): raise SystemExit(1)")
    repro.write("test_mine.py", "import mine\ndef test(): mine.check()")
    result = repro.json("run", "--with", "pytest", "--python", OWN_PYTHON, "--", "sh", "-c", "PYTHONPATH=src pytest")
    assert (result["failure"]["test"], result["failure"]["where"]) == ("test_mine.py::test", "check (src/mine.py:1)")
