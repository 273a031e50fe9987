"""--compare, and scripts as people have them, from the command line on a loopback index."""

import json
import os
import subprocess
import sys

import pytest

from tests.command_line import CHECKOUT, OWN_PYTHON
from tests.manual import examples, shows
from tests.repositories import Repository, project

slow = pytest.mark.slow
NOISE = """
import datetime, os, random, sys, time, widget
print(time.time(), datetime.datetime.now(), random.random(), object(), id(widget), os.getpid())
print(widget.VERSION, widget.__file__, sys.prefix, list({"a", "b"}), os.urandom(1)[0] % 2)
print("10%\\r50%\\r100%")
"""


def answers(*values):
    return [f"def answer(): return {value}" for value in values]


def notebook(*sources):
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})


def rows(result):
    return {row["label"]: row["text"] for row in result["evidence"]}


def point(result):
    assert result["status"] == "found", result["headline"]
    return result["culprit"]["point"]


def exported_statuses(folder, tmp_path, codes):
    """What run.py says of each side, with that side's widget on the path."""
    statuses = []
    for side, code in zip(("good", "bad"), codes, strict=True):
        (folder / "project/widget.py").write_text(f"VERSION = '1'\n{code}\n")
        variables = os.environ | {"TMPDIR": str(tmp_path)}
        ran = subprocess.run([sys.executable, "run.py", side], cwd=folder, env=variables, capture_output=True)
        assert b"builtin" not in ran.stderr, ran.stderr
        statuses.append(ran.returncode)
    return statuses


@pytest.fixture
def bisect(repro):
    def run(script, *flags, name="check.py", good="1.0"):
        repro.write(name, script)
        ends = ["--good", good] if good else []
        return repro.json("bisect", "--script", name, "--package", "widget", "--confirm", "2", *ends, *flags)

    return run


def test_a_changed_value_is_found_among_noise_and_exported(index, repro, bisect, tmp_path):
    index.series("widget", answers(1.0, 1.0, 0.5, 0.5))
    result = bisect(NOISE + "widget.answer()\n", "--compare")
    assert point(result) == "1.2"
    assert result["failure"].items() >= {"kind": "output", "expected": "1.0", "actual": "0.5"}.items()
    assert rows(result)["output"] == "widget 1.1 | widget 1.2\n1.0        | 0.5"
    assert repro("export", "-o", "out").status == 0
    assert "was replayed" in (repro.folder / "out/README.md").read_text()
    assert exported_statuses(repro.folder / "out", tmp_path, answers(1.0, 0.5)) == [0, 1]


def test_time_chance_and_addresses_are_not_reproduced(index, bisect):
    index.series("widget", ["", "import random; random.random()"])
    assert bisect(NOISE, "--compare")["status"] == "not_reproduced"


def test_a_notebook_gets_its_pip_lines_and_its_well_known_imports(index, bisect):
    index.series("widget", answers(1, "1 / 0"))
    index.add("repro-toy-gadget", "1.0")
    index.add("PyYAML", "6.0", files={"yaml.py": ""})
    cells = "!pip install -q repro-toy-gadget\n%matplotlib inline", "%%time\nimport repro_toy_gadget, widget, yaml"
    result = bisect(notebook(*cells, "display(widget.answer())"), name="check.ipynb")
    assert (point(result), result["failure"]["type"]) == ("1.1", "ZeroDivisionError")
    assert rows(result)["installed"].startswith("pyyaml, which the script ")


@slow
def test_an_unknown_import_and_a_librarys_own_are_never_installed(index, bisect):
    index.series("widget", ["", "import yaml"])
    index.add("PyYAML", "6.0", files={"yaml.py": ""})
    index.add("repro-toy-stranger", "1.0")
    assert bisect("import repro_toy_stranger")["status"] == "no_good_end"
    assert point(bisect("import widget")) == "1.1"
    assert not [path for path in index.requests if "stranger" in path or "yaml" in path.lower()]


@slow
def test_a_missing_import_is_installed_before_a_walk_and_for_one_run(index, repro, bisect):
    index.series("widget", answers(1, 1, "1 / 0"))
    index.add("PyYAML", "6.0", files={"yaml.py": ""})
    assert point(bisect("import yaml, widget\nwidget.answer()", good=None)) == "1.2"
    assert repro.json("run", "--script", "check.py", "--package", "widget", "--at", "1.0")["status"] == "passed"


@slow
def test_a_header_supplies_the_python_and_the_packages(index, repro, bisect):
    index.series("widget", answers(1, "1 / 0"))
    index.series("repro-toy-gadget", ["", "", "raise SystemExit(125)"])
    needs = '# dependencies = ["widget==1.1", "repro-toy-gadget<1.2"]\n'
    script = f'# /// script\n# requires-python = "=={OWN_PYTHON}.*"\n{needs}# ///\n'
    assert point(bisect(script + "import widget, repro_toy_gadget\nwidget.answer()")) == "1.1"
    assert repro.json("run", "--script", "check.py", "--with", "repro-toy-gadget==1.2")["status"] == "skipped"
    repro.write("check.py", script.replace(f"=={OWN_PYTHON}.*", ">=4"))
    assert "requires Python >=4" in repro("run", "--script", "check.py").err


@slow
def test_without_the_flag_the_answer_says_that_the_output_differs(index, bisect):
    index.series("widget", answers(1, 2))
    result = bisect(NOISE + "print('answer', widget.answer())")
    assert result["status"] == "not_reproduced" and result["next_steps"][0]["command"].endswith("--compare")
    assert "differs" not in rows(bisect("import time, widget\nprint(time.time(), widget.VERSION)"))


@slow
@pytest.mark.parametrize(
    "script, codes",
    [
        ("t = time.time(); widget.answer(); print(f'{time.time() - t:.0f} s')", answers("None", "time.sleep(0.6)")),
        ("widget.answer(); print(random.random())", answers("None", "random.random() and None")),
        ("widget.answer(); print(random.randint(0, 9))", answers("None", "random.getrandbits(99) and None")),
        ("print(*widget.answer())", answers("{'a', 'b'}", "{'b', 'a'}")),
        ("print(tuple(map(int, widget.VERSION.split('.'))), 'v' + widget.VERSION)", ["", ""]),
    ],
)
def test_what_only_looks_steady_names_nobody(index, bisect, script, codes):
    index.series("widget", [f"import random, time\n{code}" for code in codes])
    assert bisect(f"import random, time, widget\n{script}", "--compare")["status"] == "not_reproduced"


@slow
def test_seeded_data_lets_a_change_show(index, bisect):
    index.series("widget", ["f = sum", "import random; random.random(); f = sum", "f = max"])
    assert point(bisect("import random, widget\nwidget.f(random.random() for _ in range(9))", "--compare")) == "1.2"


@slow
def test_a_new_repr_counts_only_where_nothing_else_differs(index, bisect):
    code = "class Box:\n    def __init__(self): self.size = 3\n    def __repr__(self): return {!r}\nANSWER = {}"
    index.series("widget", [code.format(*each) for each in (("Box", 1), ("Box(3)", 1), ("Box(3)", 2))])
    script = "import widget\nprint(widget.Box())\nprint(widget.ANSWER)"
    result = bisect(script, "--compare")
    assert point(result) == "1.2" and "--set compare.line=2" in rows(result)["others"]
    assert (
        point(bisect(script, "--set", "compare.line=2")) == point(bisect(script, "--compare", "--bad", "1.1")) == "1.1"
    )


@slow
def test_warnings_and_files_count_when_they_are_asked_for(index, bisect):
    code = "import warnings\ndef answer():\n    {}\n    open('out.txt', 'w').write({!r})"
    warning = "warnings.warn('use another', DeprecationWarning)"
    index.series("widget", [code.format("pass", "a"), code.format(warning, "a"), code.format(warning, "b")])
    script = "import widget\nwidget.answer()"
    assert bisect(script, "--compare")["status"] == "not_reproduced"
    assert bisect(script, "--set", "compare.warnings=true")["failure"]["actual"] == "DeprecationWarning: use another"
    assert point(bisect(script, "--set", "compare.files=*.txt")) == "1.2"


@slow
def test_a_command_is_compared_by_what_it_prints(index, repro, tmp_path):
    index.series("widget", answers(1, 1, 2))
    command = "--", "python", "-c", "import random, time, widget; print(time.time(), random.random() + widget.answer())"
    assert point(repro.json("bisect", "--package", "widget", "--good", "1.0", "--compare", *command)) == "1.2"
    assert repro("export", "-o", "out").status == 0
    assert exported_statuses(repro.folder / "out", tmp_path, answers(1, 2)) == [0, 1]


@slow
def test_a_transcript_is_walked_back_and_exported(index, repro, bisect, tmp_path):
    index.series("widget", answers(True, True, True, False, False))
    session = ">>> import widget\n>>> widget.answer()\nFalse\n"
    assert point(bisect(session, "--set", "compare.actual=False", name="session.txt", good=None)) == "1.3"
    assert repro("export", "-o", "out").status == repro("replay", "out").status == 0
    assert exported_statuses(repro.folder / "out", tmp_path, answers(True, False)) == [0, 1]


@slow
def test_the_search_goes_on_to_the_commit(index, repro, bisect, tmp_path):
    repository, (good, bad) = Repository(tmp_path / "widget"), answers(1, 2)
    files = project("widget", "1.0", good)
    files["pyproject.toml"] = files["pyproject.toml"].replace('"setuptools>=61"', "")
    repository.commit("Start", files, tag="v1.0")
    repository.commit("Work", {"src/widget/a.py": "\n"})
    broken = repository.commit("Break it", {"src/widget/__init__.py": bad})
    repository.commit("Release", {"pyproject.toml": files["pyproject.toml"].replace("1.0", "1.1")}, tag="v1.1")
    index.series("widget", [good, bad])
    result = bisect("import widget\nprint(widget.__file__, widget.answer())", "--compare", "--repo", repository.path)
    assert point(result) == broken and result["failure"]["actual"] == "<path> 2"


@slow
def test_a_bump_names_each_package_that_changes_the_output(index, repro):
    index.series("widget", answers(1, 1, 2))
    index.series("gadget", answers(1, 3, 3))
    index.series("gizmo", answers(1, 1, 1))
    for name, version in (("old.txt", "1.0"), ("new.txt", "1.2")):
        repro.write(name, "".join(f"{each}=={version}\n" for each in ("widget", "gadget", "gizmo")))
    repro.write("check.py", NOISE + "import gadget, gizmo\nwidget.answer()\ngadget.answer()\ngizmo.answer()")
    flags = "bump", "--script", "check.py", "--before", "old.txt", "--after", "new.txt"
    assert repro.json(*flags)["status"] == "passed"
    result = repro.json(*flags, "--compare")
    assert {each["package"]: each["first_bad"] for each in result["culprits"]} == {"widget": "1.2", "gadget": "1.1"}
    assert result["failure"]["kind"] == "output"
    repro.write("check.py", NOISE)
    assert repro.json(*flags, "--compare")["status"] == "passed"


@slow
def test_one_run_and_a_grid_compare_with_the_scenarios_good_end(index, repro):
    index.series("widget", answers(1, 1, 2))
    repro.write("check.py", NOISE + "widget.answer()")
    repro.write("s.yaml", "script: check.py\ncompare: true\nbisect: {package: widget, good: 1.0}\n")
    assert [repro.json("run", "s.yaml", "--at", at)["status"] for at in ("1.1", "1.2")] == ["passed", "failed"]
    cells = repro.json("matrix", "s.yaml", "--vary", "widget=1.1,1.2")["cells"]
    assert [cell["status"] for cell in cells] == ["passed", "failed"]
    assert "not compared" in rows(repro.json("run", "--script", "check.py", "--package", "widget", "--compare"))["note"]


@slow
@pytest.mark.index
@pytest.mark.parametrize("page", ["compare", "scripts"])
def test_the_manuals_example_runs_as_written(real_repro, page):
    example = next(iter(examples(CHECKOUT / f"docs/{page}.md").values()))
    for name, text in example.files.items():
        real_repro.write(name, text)
    ((arguments, printed),) = example.commands
    assert shows((ran := real_repro(*arguments)).out, printed), ran


@slow
@pytest.mark.index
@pytest.mark.parametrize(
    "case, printed",
    [
        ("sklearn_f1_perfect_when_all_wrong", "score"),
        ("llama_rope_autocast_precision", "gap"),
        ("state_dict_position_ids_dropped", "keys"),
    ],
)
def test_a_real_case_is_found_with_a_print_in_place_of_its_assertion(real_repro, case, printed):
    folder = CHECKOUT / "tests/cases" / case
    known = json.loads((folder / "case.json").read_text())
    real_repro.write("check.py", (folder / "check.py").read_text().partition("\nassert ")[0] + f"\nprint({printed})\n")
    flags = [f"--{key}={known[key]}" for key in ("package", "python", "good", "bad")]
    flags += [f"--with={each}" for each in known["with"]]
    assert point(real_repro.json("bisect", "--script", "check.py", "--compare", *flags)) == known["first_bad"]
