import shlex

import pytest

from repro.chains.bump.states.commands import own_environment_of, understood
from repro.chains.bump.states.testing import evident_command, tools_for
from repro.envs.lockfiles.selection import Selection
from repro.errors import BadInput


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("typed", "plain", "selection"),
    [
        ("pytest -k 'uv run'", "pytest -k 'uv run'", {}),
        ("uv run pytest -k 'a or b' --extra x", "pytest -k 'a or b' --extra x", {}),
        ("/opt/uv -q run --frozen --all-extras -m pytest", "python -m pytest", {"more_extras": ("*",)}),
        (
            "uv run --extra=a --group b --no-dev -- t.py",
            "python t.py",
            {"more_extras": ("a",), "more_groups": ("b",), "no_groups": ("dev",)},
        ),
        ("uv run --package api --only-group qa pytest", "pytest", {"members": ("api",), "groups": ("qa",)}),
        ("timeout 60 uv run --extra a pytest", "timeout 60 pytest", {"more_extras": ("a",)}),
        ("python -m poetry run coverage run -m pytest", "coverage run -m pytest", {}),
        (
            "sh -c 'poetry install --with qa -E \"a b\" && A=1 poetry run pytest | cat'",
            "sh -c 'true && A=1 pytest | cat'",
            {"more_groups": ("qa",), "more_extras": ("a", "b")},
        ),
        (
            "bash -ec 'pdm install -G:all; pdm run pytest'",
            "bash -ec 'true; pytest'",
            {"more_groups": ("*",), "more_extras": ("*",)},
        ),
    ],
)
def test_an_installer_leaves_the_command_and_its_choices_stay(typed, plain, selection, tmp_path):
    meant = understood(shlex.split(typed), tmp_path, Selection())
    assert (shlex.join(meant.command), meant.selection) == (plain, Selection(**selection))


def test_uv_run_gives_its_python_and_its_further_packages(tmp_path):
    meant = understood(shlex.split("uv run -p 3.12 --with 'a[x,y]>=1,<2,b' pytest"), tmp_path, Selection())
    assert (meant.python, meant.requirements) == ("3.12", ["a[x,y]>=1,<2", "b"])


def test_an_option_that_would_install_something_else_is_refused(tmp_path):
    with pytest.raises(BadInput, match="--resolution"):
        understood(shlex.split("uv run --resolution lowest pytest"), tmp_path, Selection())


def test_a_script_of_pdm_stands_for_its_commands(tmp_path):
    scripts = 'test = { cmd = "pytest {args:tests}", env = { A = "1" } }\nall = { composite = ["test -x", "mypy"] }'
    write(tmp_path, {"pyproject.toml": f"[tool.pdm.scripts]\n{scripts}"})
    one, both = (understood(["pdm", "run", name], tmp_path, Selection()) for name in ("test", "all"))
    assert (one.command, one.env) == (("pytest", "tests"), {"A": "1"})
    assert both.command == ("sh", "-c", "pytest tests -x && mypy")


@pytest.mark.parametrize(
    ("typed", "tool"),
    [
        ("tox -e py", "tox"),
        ("python -m nox", "nox"),
        ("hatch test", "hatch"),
        ("tox --current-env", None),
        ("pytest -k tox", None),
        ("pytest tests/tox", None),
    ],
)
def test_a_tool_with_environments_of_its_own_is_known(typed, tool):
    assert own_environment_of(typed.split()) == tool


UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": "def test_a(): pass"}, "python -m pytest"),
        ({"tests/test_a.py": UNITTEST, "requirements-dev.txt": "pytest"}, "python -m pytest"),
        ({"tests.py": UNITTEST}, "python -m unittest"),
        ({"tests/test_a.py": UNITTEST}, "python -m unittest discover -s tests"),
        ({"tests/deep/test_a.py": UNITTEST}, "python -m pytest"),
        ({"manage.py": "", "app/tests.py": UNITTEST}, "python manage.py test"),
    ],
)
def test_the_evident_command_is_one_that_finds_every_test(files, command, tmp_path):
    assert " ".join(evident_command(write(tmp_path, files))) == command


def test_the_tests_inside_a_virtual_environment_are_not_the_projects(tmp_path):
    with pytest.raises(BadInput, match="no test files"):
        evident_command(write(tmp_path, {"env/pyvenv.cfg": "", "env/lib/test_a.py": ""}))


def test_a_missing_runner_comes_with_what_tox_and_the_options_need(tmp_path):
    tox = "[testenv]\ndeps =\n  mock>=4\n  -r more.txt\n  old: six\n[pytest]\naddopts = --cov\n"
    assert tools_for(["pytest"], write(tmp_path, {"tox.ini": tox})) == ["mock>=4", "pytest", "pytest-cov"]
