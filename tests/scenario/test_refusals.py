"""Notebooks, conflicting pins, pip's options and mistyped flags are refused, with advice that works."""

import json

import pytest

from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.overrides import with_requirements
from repro.scenario.reader import load_scenario, validate

CELLS = [{"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [], "source": ["1 / 0"]}]
ANY = Scenario(command=["true"])


def refusal(call, *arguments):
    with pytest.raises(BadInput) as refused:
        call(*arguments)
    return refused.value


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.ipynb", "saved.py", "download"):
        (tmp_path / name).write_text(json.dumps({"cells": CELLS, "metadata": {}, "nbformat": 4}, indent=1))
    (tmp_path / "colab.txt").write_text(json.dumps({"nbformat": 4, "cells": CELLS}), encoding="utf-8-sig")
    (tmp_path / "convert.py").write_text('print({"cells": []})')
    return tmp_path


@pytest.mark.parametrize(
    "program",
    [
        {"command": "python colab.txt"},
        {"command": "python a.ipynb"},
        {"command": "python3.11 -u -W error saved.py --epochs 1"},
        {"command": "uv run python download"},
        {"command": "cd . && A=1 /usr/bin/python3 a.ipynb; echo done"},
        {"command": "torchrun --nproc-per-node 2 a.ipynb"},
        {"command": "accelerate launch --config_file c.yaml a.ipynb"},
        {"command": "python -m coverage run a.ipynb"},
    ],
    ids=str,
)
def test_a_notebook_is_never_run_as_python(folder, program):
    assert "is a notebook" in refusal(validate, program | {"folder": folder}, str).cause


@pytest.mark.parametrize(
    "command",
    [
        "python convert.py a.ipynb",
        "python -u convert.py --input a.ipynb",
        "python -m pytest --nbval a.ipynb",
        "python -c 'print(1)' a.ipynb",
        "jupyter execute a.ipynb",
        "jupyter nbconvert --to python a.ipynb && python a.py",
        "papermill --kernel python3 a.ipynb out.ipynb",
        "papermill -k python3 a.ipynb out.ipynb",
        "ipython a.ipynb",
    ],
)
def test_a_command_that_reads_a_notebook_is_left_alone(folder, command):
    assert validate({"command": command, "folder": folder}, str).command


def test_a_notebook_in_a_scenarios_place_is_called_one(folder):
    assert "--script a.ipynb" in refusal(load_scenario, folder.joinpath("a.ipynb").relative_to(folder)).next_step


@pytest.mark.parametrize("pair", [("six==1.15", "Six==1.16"), ("a_b>=2", "A-B<2"), ("a==1.*", "a[x]~=2.1")])
def test_conflicting_pins_are_refused_with_both_lines(tmp_path, pair):
    (path := tmp_path / "s.yaml").write_text(f"command: 'true'\npackages:\n- {pair[0]}\n- other\n- {pair[1]}\n")
    assert refusal(load_scenario, path).cause == f"{pair[0]} ({path}:3) and {pair[1]} ({path}:5) cannot both hold."
    assert f"{pair[0]} (--with) and {pair[1]} (--with)" in refusal(with_requirements, ANY, pair).cause


@pytest.mark.parametrize(
    "pair",
    [
        ("a>=1", "a<2"),
        ("a==1.0", "a[x]==1.0.0"),
        ("torch==2.1.2", "torch==2.1.2+cpu"),
        ("a==1; python_version < '3.9'", "a==2; python_version >= '3.9'"),
    ],
)
def test_pins_that_can_both_hold_are_kept(pair):
    assert len(with_requirements(ANY, pair).packages) == 2


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (".", ["mine @ {here}"]),
        ("-e .", ["mine @ {here}"]),
        ("--editable=.[test]", ["mine[test] @ {here}"]),
        ("libs/old", ["old-one @ {here}/libs/old"]),
        ("a_b-1.0-py3-none-any.whl", ["a_b @ {here}/a_b-1.0-py3-none-any.whl"]),
        ("git+https://example.org/a/tool.git@main", ["tool @ git+https://example.org/a/tool.git@main"]),
        ("-r needs/dev.txt", ["six==1.16", "mine @ {here}", 'attrs<24; os_name == "posix"']),
        ("needs/base.txt", ["six==1.16"]),
    ],
)
def test_what_pip_takes_is_taken_by_the_flag_and_spelt_out_for_a_scenario(folder, typed, meant):
    for name, text in {
        "pyproject.toml": "[project]\nname = 'mine'",
        "libs/old/setup.py": "setup(name='old-one')",
        "a_b-1.0-py3-none-any.whl": "",
        "needs/base.txt": "six==1.16 \\\n  --hash=sha256:00  # why\n",
        "needs/dev.txt": "-r base.txt\n-e .\n--pre\n\nattrs<24; os_name == 'posix'\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    meant = tuple(text.format(here=folder.as_uri()) for text in meant)
    assert tuple(text.partition("#")[0] for text in with_requirements(ANY, [typed]).packages) == meant
    (path := folder / "s.yaml").write_text(f"command: 'true'\npackages: ['{typed}']")
    path.write_text(f"command: 'true'\npackages: [{refusal(load_scenario, path).next_step.partition(':  ')[2]}]")
    assert load_scenario(path).packages == meant


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("bisect --json --pakage a", "--package"),
        ("run --json --jobs many", "--jobs"),
        ("bump --json --base", "--base"),
        ("replay --json", "FOLDER"),
        ("cache shw --json", "shw"),
        ("--json bisect", "not a command"),
        ("run a.yaml --json API_KEY=hunter2", "API_KEY=***"),
    ],
)
def test_a_mistyped_command_line_still_prints_json(repro, line, words):
    ran = repro(*line.split())
    assert (ran.status, ran.json["status"]) == (2, "bad_input") and words in ran.json["error"], ran
