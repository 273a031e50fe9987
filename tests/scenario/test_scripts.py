"""Notebooks, transcripts and headers become plain Python and requirements."""

import json

import pytest

from repro.errors import BadInput
from repro.scenario.reader import validate
from repro.scenario.scripts.forms import as_code
from repro.scenario.scripts.imports import distribution_of
from repro.scenario.scripts.reading import stand_in_for, with_its_requirements

HEADER = '# /// script\n# requires-python = ">=3.9"\n# dependencies = [\n#   "six<2",\n#   "idna",\n# ]\n# ///\n'


def notebook(*sources, **metadata):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "x = 0"}, *cells], "metadata": metadata})


def x_after(text):
    names = {}
    exec(as_code(text).text, names)
    return names["x"]


@pytest.mark.parametrize(
    "text",
    [
        ">>> x = 3\n>>> x\n3",
        "Python 3.10.4 (main) on linux\n>>> x = 0\n>>> for n in (1, 2):\n...     x += n\n...\n>>> exit()\n$ ls",
        "    >>> x = [1,\n    ...      2]\n    >>> x = sum(x)",
        ">>> x = sum([1,\n         2])\n>>> print(x)\n3",
        ">>> def f():\n>>>     return 3\n>>> x = f()",
        ">>> def f():\n    return 3\n>>> x = f()",
        ">>> x = 3\n>>> if x:\n...     print('  ', 4)\n   4",
        "import math\n>>> x = math.floor(3.5)",
        ">>> x = y\nTraceback (most recent call last):\nNameError: name 'y' is not defined\n>>> x = 3",
        '>>> x = = 3\n  File "<stdin>", line 1\nSyntaxError: invalid syntax\n>>> x = 3',
        "In [1]: def f():\n   ...:     return 3\n   ...: \n\nIn [2]: %time x = f()\nCPU times: 2 µs",
        "In [1]: 1 + 1\nOut[1]: 2\n\nIn [2]: x = Out[1] + 1\n\nIn [3]: x?\nType: int",
        "\x1b[32mIn [\x1b[1m1\x1b[0m]: if 1:\n\x1b[32m   ...: \x1b[0m    x = 3",
        "In [1]:\nx = 3\nIn [2]: x\nOut[2]: \n3",
        "%matplotlib inline\nx = (7\n     % 4)",
        "get_ipython().run_line_magic('matplotlib', 'inline')\nget_ipython().run_cell_magic('time', '', 'x = 3')",
        notebook("%%timeit -n 1 -r 1 y = 1\nx = y + 2"),
        notebook("y = 3", "out = !echo {y} $y\nx = int(out[0].split()[1])"),
        notebook("x = 3\nif x:\n    !pip install six\n    display(x)", "%%html\n<b>x</b>"),
        notebook("y = '''\n!not a command\n'''", "from __future__ import annotations\nx: later = len(y.split())"),
        notebook("get_ipython().run_line_magic('time', 'x = 3')"),
        json.dumps({"worksheets": [{"cells": [{"cell_type": "code", "input": ["x = 3"]}]}]}),
    ],
)
def test_every_form_runs_as_it_did_for_its_author(text):
    assert x_after(text) == 3


def test_a_transcript_keeps_its_line_numbers_and_what_it_shows():
    code = as_code("In [1]: x = 1\n\nIn [2]: x\nOut[2]: 1\n")
    assert (code.text, code.shown) == ("x = 1\n\nx\n\n", ((3, "x", "1"),))


def test_only_the_last_real_error_of_a_session_is_raised():
    raised = "Traceback (most recent call last):\n"
    with pytest.raises(KeyError):
        x_after(f">>> 1 / 0\n{raised}ZeroDivisionError\n>>> {{}}[1]\n{raised}KeyError: 1\n>>> x = 3")


def test_a_notebook_goes_on_where_its_author_did():
    def cell(source, error="", **metadata):
        outputs = [{"output_type": "error", "ename": error, "evalue": "why"}] * bool(error)
        return {"cell_type": "code", "source": source, "outputs": outputs, "metadata": metadata}

    cells = [cell("x = 1\n1 / 0", tags=["raises-exception"]), cell("Now we add.", "SyntaxError")]
    cells += [cell("x += 2\ny", "NameError"), cell("x = 0", tags=["skip-execution"])]
    assert x_after(json.dumps({"cells": [*cells, cell("x")]})) == 3
    with pytest.raises(KeyError):
        x_after(json.dumps({"cells": [*cells, cell("1 / 0", "ZeroDivisionError"), cell("{}[x]", "KeyError")]}))


def test_a_cell_that_is_no_python_raises_only_when_its_turn_comes():
    with pytest.raises(KeyError):
        x_after(notebook("{}[1]", 'folder "."'))
    with pytest.raises(SyntaxError, match="cell 3"):
        x_after(notebook("x = 3", 'folder "."'))


def test_a_name_that_the_header_takes_from_another_source_is_not_looked_up_on_the_index():
    code = as_code(HEADER.replace("# ]", '# "torch"]\n# [tool.uv.sources]\n# IDNA = {path = ".."}\n# torch = {}'))
    assert (code.requirements, code.left_out) == (("six<2", "torch"), ("install idna from [tool.uv.sources]",))


@pytest.mark.parametrize("text", ['"""\n>>> 1\n1\n"""\nx = 1\n', 'def f(:\n    """\n    >>> 1\n    """\n'])
def test_a_script_is_left_as_it_is(text):
    assert (as_code(text).text, as_code(text).form) == (text, "script")


def test_magics_write_files_and_change_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = "%%bash\nmkdir a\napt-get install b\ncat > b <<E\n\nE", "%cd a", "%%writefile m.py\nx = 3", "%run m.py"
    assert x_after(notebook(*cells)) == 3 and (tmp_path / "a/m.py").is_file()
    assert (tmp_path / "b").read_text() == "\n"


@pytest.mark.parametrize(
    "line, named, is_left_out",
    [
        ('!pip install -qU "a>=1" b[c]==2 # why', ("a>=1", "b[c]==2"), False),
        ("%pip -q install a \\\n  b > /dev/null 2>&1", ("a", "b"), False),
        ("!{sys.executable} -m pip uninstall -y a && pip3 install b", ("b",), False),
        ("!uv pip install --index-url https://download.pytorch.org/whl/cpu torch", ("torch",), False),
        ("!pip install -r requirements.txt git+https://example.org/a b", ("b",), True),
        ("!pip install -i https://example.org/simple private", (), True),
        ("!pip install sklearn", ("scikit-learn",), False),
        ("!sudo apt-get install -y a", (), True),
    ],
)
def test_installers_name_packages_and_never_run(line, named, is_left_out):
    code = as_code(notebook(line))
    assert (code.requirements, bool(code.left_out)) == (named, is_left_out) and "subprocess" not in code.text


def test_the_scenarios_packages_outrank_the_header(tmp_path):
    (tmp_path / "a.py").write_text(HEADER + "import six\n")
    scenario = validate({"script": "a.py", "folder": tmp_path, "packages": "six==1.0"}, str)
    assert with_its_requirements(scenario).packages == ("six==1.0", "idna")
    assert as_code(HEADER).python == ">=3.9" and stand_in_for(scenario) is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", [">>> x = 'é'\n", "x = 'é'\n", notebook("x = 'é'")], ids=["session", "script", "cells"]
)
def test_a_file_runs_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "saved").write_text(text, encoding, newline="\r\n")
    names = {}
    exec(stand_in_for(validate({"script": "saved", "folder": tmp_path}, str)) or path.read_bytes(), names)
    assert names["x"] == "é"


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"cells": [', "cannot be read as a notebook: line 1"),
        ('{"cells": [3]}', "cells are damaged"),
        (notebook(), "no code cell"),
        (notebook("1", kernelspec={"language": "R"}), "notebook in R"),
        (HEADER.replace("idna", "a b"), "header cannot be read"),
        (HEADER.replace(">=3.9", "new"), "header cannot be read"),
        (f"{HEADER}\n{HEADER}", "second"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        as_code(text, "a")


def test_only_well_known_imports_have_a_distribution():
    known = {"sklearn.cluster": "scikit-learn", "PIL": "pillow", "google.protobuf": "protobuf", "numpy": "numpy"}
    assert {name: distribution_of(name) for name in known} == known
    assert not any(map(distribution_of, ("utils", "model", "google", "pytorch", "Numpy", "transformer")))
