"""The public functions, called as a program or a notebook would."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import repro as api
from tests.command_line import CHECKOUT
from tests.manual import examples, tokens

PASS, FAIL = "def check(): pass", "def check(): raise ValueError('no <b>frobnicator</b>')"


@pytest.fixture
def project(in_process, repro, monkeypatch):
    repro.write("check.py", "import widget\nwidget.check()\n")
    monkeypatch.chdir(repro.folder)
    return repro


@pytest.mark.index
def test_the_examples_of_the_manual_run(real_repro):
    page = CHECKOUT / "docs/api.md"
    files = {name: text for example in examples(page).values() for name, text in example.files.items()}
    blocks = [token.content for token in tokens(page) if token.info == "python" and not token.content.startswith("#")]
    for name, text in files.items():
        real_repro.write(name, text)
    assert {name for name in api.__all__ if name.islower() and f"repro.{name}(" not in "".join(blocks)} == set()
    command, variables = [sys.executable, "-c", "".join(blocks)], os.environ | real_repro.variables
    ran = subprocess.run(command, cwd=real_repro.folder, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0 and "packaging 22.0 is the first release that fails" in ran.stdout, ran.stderr


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import repro; print(*set(sys.modules) - before)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split() == ["repro"]


def test_a_call_gives_what_the_command_prints_and_leaves_the_process_alone(index, project, capfd):
    index.series("widget", [PASS, FAIL])
    before, lines = (dict(os.environ), Path.cwd(), signal.getsignal(signal.SIGINT)), []
    result = api.bisect(script="check.py", package="widget", good="1.0", on_progress=lines.append)
    assert (dict(os.environ), Path.cwd(), signal.getsignal(signal.SIGINT)) == before
    assert capfd.readouterr() == ("", "") and any(line.startswith("widget 1.1: bad") for line in lines)
    assert (result.status, result.culprit.point, result.exit_status) == ("found", "1.1", 0)
    assert str(result).endswith("repro bisect --package widget --good 1.0 --script check.py --commits")
    assert "&lt;b&gt;frobnicator" in result._repr_html_() and "<b>" not in result._repr_html_()
    printed = project.json("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0")
    assert printed.keys() == result.to_json().keys() and printed["stages"] == result.to_json()["stages"]


def test_calls_in_two_threads_each_get_their_own_progress(index, project):
    index.series("widget", [PASS, FAIL])
    project.write("s.yaml", "script: check.py\nbisect: {package: widget}")

    def call(point):
        lines = []
        status = api.run(api.Scenario.load("s.yaml"), at=point, on_progress=lines.append).status
        return status, [line.partition(":")[0] for line in lines if line.startswith("widget 1.")]

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(call, ["1.0", "1.1"])) == [("passed", ["widget 1.0"]), ("failed", ["widget 1.1"])]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"script": "gone.py"}, "no script gone.py"),
        ({"script": "check.py", "python": 3.10}, "as a string"),
        ({"script": "check.py", "package": "widget", "good": 4.30}, "as a string"),
        ({"script": "check.py", "jobs": 0}, "--jobs cannot be 0"),
        ({"script": "check.py", "runner": "dokcer"}, "Did you mean docker?"),
        ({"script": "check.py", "set": {"world-size": 2}}, "Did you mean world_size?"),
    ],
)
def test_bad_input_is_an_exception_with_the_next_step(project, options, words):
    with pytest.raises(api.BadInput) as raised:
        api.bisect(**options)
    assert words in str(raised.value)


def test_a_version_that_is_a_number_is_refused_in_a_matrix_too(project):
    with pytest.raises(api.BadInput, match="as a string"):
        api.matrix(script="check.py", vary={"widget": [1.9, 1.10]})


def test_a_mistyped_keyword_names_the_nearest(project):
    with pytest.raises(TypeError, match=r"Did you mean timeout\?"):
        api.run(script="check.py", time_out=3)


def test_an_index_that_is_down_is_trouble_with_the_machine(index, project):
    index.stop()
    with pytest.raises(api.MachineTrouble):
        api.run(script="check.py", package="widget", at="1.0")


def test_a_plain_search_does_not_import_numpy():
    code = "import repro, sys; repro.bisect; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
