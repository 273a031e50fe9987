import subprocess
import sys

import pytest

from repro.cli.main import COMMANDS


def test_help_imports_no_library():
    code = "import sys; from repro.cli.main import run; run(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    assert not {"typer", "rich", "pydantic", "packaging"} & set(modules)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(repro, name):
    ran = repro(name, "--help")
    assert ran.status == 0 and ran.out.startswith(f"Usage: repro {name}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bisekt"], "Did you mean bisect?"),
        (["bisect"], "There is nothing to run"),
        (["bisect", "check.py"], "--script check.py"),
        (["bisect", "--script", "absent.py"], "There is no script absent.py"),
        (["bisect", "--script", "check.py"], "Name a --package"),
        (["bisect", "--script", "check.py", "--package", "a", "--setting", "b"], "Keep one of them"),
        (["bisect", "--script", "check.py", "--good", "01/02/2023"], "YYYY-MM-DD"),
        (["run", "--script", "check.py", "--runner", "dockr"], "Did you mean docker?"),
        (["run", "--script", "check.py", "--with", "a=1"], "a==1"),
        (["run", "--script", "check.py", "--timeout", "soon"], "not a length of time"),
        (["run", "--script", "check.py", "--jobs", "0"], "--jobs"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_to_do(repro, arguments, words):
    repro.write("check.py", "")
    ran = repro(*arguments)
    assert ran.status == 2 and words in ran.err
