import signal
from unittest import mock

import pytest

from repro import shrink
from repro.chains.shrink.scripts import Editor
from repro.engine.trials import OutOfTime
from tests.chains.shrink.toy import SCRIPT
from tests.command_line import OWN_PYTHON


def test_a_script_shrinks_to_a_new_file_that_the_reports_show_and_export_takes(repro, bisected):
    bisected()
    refused = repro("shrink", "-o", "job.py")
    assert refused.status == 2 and "job.py exists" in refused.err
    mine = repro.write("job_shrunk.py", "mine")
    answer = repro.json("shrink")
    small = 'import shrinkee\n\nshrinkee.parse("b-c")\n'
    assert (answer["status"], answer["lines"]) == ("shrunk", {"before": 8, "after": 3})
    assert answer["needed"] == ["shrinkee==2.0 (good: 1.0)"]
    assert (repro.folder / "job_shrunk_2.py").read_text() == small and mine.read_text() == "mine"
    assert (repro.folder / "job.py").read_text() == SCRIPT.lstrip()
    assert f"```python\n{small}```" in repro("report").out
    assert "shrinkee.parse(&#34;b-c&#34;)" in repro("report", "--html").out
    exported = repro("export")
    assert exported.status == 0 and "Reproduced" in exported.out, exported
    assert (repro.folder / "reproducer/project/job.py").read_text() == small
    assert "extra" not in (repro.folder / "reproducer/bad.txt").read_text()


@pytest.mark.slow
def test_export_shrinks_first_and_writes_nothing_else(repro, bisected):
    bisected()
    exported = repro("export", "--shrink")
    assert exported.status == 0 and exported.out.startswith("Shrank 8 lines to 3\n"), exported
    assert sorted(path.name for path in repro.folder.iterdir()) == ["job.py", "names.py", "reproducer"]
    assert [path.name for path in (repro.folder / "reproducer/project").iterdir()] == ["job.py"]


@pytest.mark.slow
def test_a_project_that_no_longer_fails_is_inconclusive(repro, bisected):
    bisected()
    repro.write("names.py", "def names():\n    return []\n")
    ran = repro("shrink", "-o", "small.py")
    assert ran.status == 1 and "shrinkee 2.0 passes now" in ran.out and not (repro.folder / "small.py").exists()


@pytest.mark.slow
def test_a_run_without_a_good_side_is_refused(repro):
    repro.write("job.py", "raise SystemExit(1)")
    repro("run", "--script", "job.py", "--python", OWN_PYTHON)
    ran = repro("shrink")
    assert ran.status == 2 and "no trial that passed" in ran.err


@pytest.mark.slow
def test_an_interrupt_keeps_the_best_so_far_and_the_same_command_finishes_it(repro, bisected):
    bisected()
    with repro.start("shrink", "-o", "small.py") as process:
        next(line for line in process.stderr if "lifting" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and "The smallest so far is in small.py" in process.stderr.read()
    assert "from names" not in (repro.folder / "small.py").read_text()
    answer = repro.json("shrink", "-o", "small.py")
    assert answer["lines"]["after"] == 3 and any(trial["cached"] for trial in answer["trials"])


@pytest.mark.slow
def test_the_time_limit_ends_the_search(repro, bisected):
    bisected()
    answer = repro.json("shrink", "--max-time", "0.01")
    assert (answer["status"], answer["written"]) == ("inconclusive", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("job.py", "import shrinkee\nprint('a')\ndef show(n):\n    print('total', shrinkee.total(n))\nshow([1, 2])\n"),
        (
            "paste.txt",
            ">>> import shrinkee\n>>> numbers = [1, 2]\n>>> len(numbers)\n2\n>>> shrinkee.total(numbers)\n3\n",
        ),
        (
            "job.ipynb",
            '{"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "source": "import shrinkee\\nx = 1"},'
            '{"cell_type": "code", "source": "shrinkee.total([x, 2])"}]}',
        ),
    ],
)
def test_a_change_in_output_is_followed_through_the_edits(repro, bisected, name, script):
    bisected("--compare", "--script", name, script=script, name=name)
    answer = repro.json("shrink")
    assert answer["lines"]["after"] == 3 and "shrinkee.total([1, 2])" in answer["source"], answer
    assert answer["failure"]["kind"] == "output" and answer["failure"]["actual"].endswith("4")
    assert "Reproduced" in repro("export").out


@pytest.mark.slow
def test_a_unittest_case_becomes_a_script(repro, bisected):
    test = """
        import unittest, shrinkee
        class Parsing(unittest.TestCase):
            def setUp(self):
                self.name = "b-c"
            def test_other(self):
                pass
            def test_name(self):
                self.assertEqual(shrinkee.parse(self.name), self.name)
    """
    bisected("--", "python", "-m", "unittest", script=test, name="test_names.py")
    assert repro.json("shrink")["source"] == 'import shrinkee\n\nshrinkee.parse("b-c")\n'


@pytest.mark.slow
@pytest.mark.index
def test_a_pytest_test_with_fixtures_and_parameters_becomes_a_script(real_repro):
    real_repro.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['src']\n")
    real_repro.write("src/app/__init__.py", "from .versions import read\n")
    real_repro.write(
        "src/app/versions.py",
        "from packaging import version\ndef read(path):\n    return version.parse(path.read_text())\n",
    )
    conftest = """
        import pytest
        @pytest.fixture(params=[str.strip])
        def pinned(request, tmp_path, text):
            path = tmp_path / "pin"
            path.write_text(request.param(text))
            yield path
            path.unlink()
    """
    real_repro.write("tests/conftest.py", conftest)
    test = """
        import pytest, app
        class TestReading:
            @pytest.mark.parametrize("text", ["1.0", pytest.param("1.0-x-y", id="odd")])
            def test_read(self, pinned, capsys):
                assert app.read(pinned)
                assert not capsys.readouterr().out
    """
    real_repro.write("tests/test_app.py", test)
    ends = "--package", "packaging", "--good", "21.3", "--bad", "22.0", "--with", "pytest==7.2.0", "--python", "3.10"
    assert real_repro.json("bisect", *ends, "--", "pytest")["status"] == "found"
    answer = real_repro.json("shrink", "--fresh")
    assert answer["source"] == 'from packaging import version\n\nversion.parse("1.0-x-y")\n'
    assert answer["needed"] == ["packaging==22.0 (good: 21.3)"]


@pytest.mark.slow
def test_a_script_that_finds_its_data_by_its_own_path_runs_where_it_is_written(repro, bisected):
    repro.write("pyproject.toml", "")
    repro.write("jobs/pin.txt", "a-b")
    script = "import os, shrinkee\nshrinkee.load(os.path.join(os.path.dirname(os.path.abspath(__file__)), 'pin.txt'))\n"
    bisected(script=script, name="jobs/job.py")
    answer = repro.json("shrink", "--python", OWN_PYTHON, "--with", "shrinkee-extra", "--timeout", "99", "--jobs", "1")
    assert answer["source"] == 'import shrinkee\n\nshrinkee.load("jobs/pin.txt")\n'
    assert answer["written"] == ["job_shrunk.py"]
    refused = repro("shrink", "--with", "shrinkee-extra>1")
    assert refused.status == 2 and "do not meet --with shrinkee-extra>1" in refused.err


@pytest.mark.slow
@pytest.mark.parametrize("makes_it", [True, False])
def test_the_result_makes_the_folder_that_it_writes_into(repro, bisected, makes_it):
    (repro.folder / "out").mkdir()
    making = "os.makedirs('out', exist_ok=True)\n" * makes_it
    bisected(script=f"import os, shrinkee\n{making}print(1)\nshrinkee.keep('a-b', 'out/kept')\n")
    answer = repro.json("shrink")
    assert 'os.makedirs("out", exist_ok=True)' in answer["source"], answer
    assert "Reproduced" in repro("export").out
    assert [path.name for path in (repro.folder / "reproducer/project").iterdir()] == ["job.py"]
    assert "ranks" not in (repro.folder / "reproducer/README.md").read_text()


@pytest.mark.slow
def test_export_takes_a_file_that_the_result_is_not_seen_to_read(repro, bisected):
    repro.write("stamp.bin", "")
    bisected(script="import shrinkee\nshrinkee.stamped()\n")
    assert "stamp.bin" in repro("shrink").out
    assert "Reproduced" in repro("export").out


@pytest.mark.slow
def test_the_first_size_leaves_out_files_that_the_test_never_runs(repro, bisected):
    repro.write("unrelated.py", "print(1)\n" * 20)
    test = """
        import ctypes, unittest, shrinkee
        class Parsing(unittest.TestCase):
            def test_name(self):
                ctypes.CDLL(None)
                shrinkee.parse("b-c")
    """
    bisected("--", "python", "-m", "unittest", script=test, name="test_names.py")
    assert repro.json("shrink")["lines"] == {"before": 5, "after": 3}


@pytest.mark.slow
def test_a_result_that_ran_out_of_time_lists_no_file_that_it_stopped_reading(repro, bisected, monkeypatch):
    repro.write("pin.txt", "a-b")
    bisected(script="import shrinkee\ntext = open('pin.txt').read()\nshrinkee.parse(text)\n")
    monkeypatch.setattr(Editor, "finely", mock.Mock(side_effect=OutOfTime))
    monkeypatch.chdir(repro.folder)
    for name, value in repro.variables.items():
        monkeypatch.setenv(name, value)
    told = str(shrink())
    assert "time ran out" in told and "pin.txt" not in told, told
