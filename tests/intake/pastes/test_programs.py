"""What triage would run of a report. No index is asked, and nothing is run."""

import subprocess
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.chains.triage.drafts import first_drafts
from repro.chains.triage.repairs import with_plain_imports
from repro.intake.pastes.code import tree_of
from repro.intake.pastes.paste import read_paste
from repro.intake.pastes.program import SCRIPT
from tests.command_line import CHECKOUT

REPORTS = [path.read_text() for path in sorted((CHECKOUT / "tests/pastes").glob("*/report.md"))]
TOOL = "import click\n\n@click.command()\ndef tool(): pass\n\nif __name__ == '__main__':\n    tool()"


def fence(text, language=""):
    return f"```{language}\n{textwrap.dedent(text).strip(chr(10))}\n```"


def drafts(*parts):
    paste = read_paste("\n\n".join(["A title", *parts]), lambda _: ())
    return [with_plain_imports(draft, paste) for draft in first_drafts(paste)]


def lines_of(*parts):
    return [line for line in drafts(*parts)[0].program.files[SCRIPT].splitlines() if line]


def test_blocks_that_belong_together_are_joined_and_output_is_left_out():
    parts = fence("import numpy\nones = numpy.ones(2)"), fence("  ones.sum()"), fence("array([1., 1.])")
    assert lines_of(*parts) == ["import numpy", "ones = numpy.ones(2)", "ones.sum()"]


def test_a_session_that_is_pasted_for_each_version_runs_once():
    session = ">>> import sympy\n>>> sympy.S.One == 1.0\n"
    assert lines_of(fence(session + "True"), fence(session + "False")) == ["import sympy", "sympy.S.One == 1.0"]


def test_the_example_runs_before_the_lines_above_it_that_use_it():
    assert lines_of(fence("table.sum()"), fence("import pandas\ntable = pandas.Series([1])"))[-1] == "table.sum()"


def test_each_block_is_also_tried_with_only_what_it_needs():
    found = drafts(fence("import numpy\na = 1"), fence("b = 2\nprint(b)"), fence("print(a)"))
    assert "import numpy\na = 1\n\nprint(a)\n" in [draft.program.files[SCRIPT] for draft in found[1:]]


def test_an_excerpt_of_the_library_is_not_run():
    assert lines_of(fence("import numpy\nnumpy.ones(1)"), fence("if self.x:\n    return None"))[-1] == "numpy.ones(1)"


@pytest.mark.parametrize(
    "text",
    [
        "import numpy\nprint(numpy.ones(1))\n\nand then it prints the wrong thing",
        "Like so:\n\n    import numpy\n    print(numpy.ones(1))\n\nIs that right?",
        fence("import numpy\n%matplotlib inline\nprint(numpy.ones(1))\n\n[1.] <- wrong!", "python"),
        "> " + fence("import numpy\nprint(numpy.ones(1))").replace("\n", "\n> "),
        ">>> import numpy\n>>> print(numpy.ones(1))\n[1.]\n\nIs that right?",
        fence("!pip install numpy\nimport numpy\nprint(numpy.ones(1))"),
        fence("pip install numpy\n\nimport numpy\nprint(numpy.ones(1))"),
        fence("import numpy\nprint(numpy.ones(1))\nOut: array([1.])"),
        fence("In [1]: import numpy\n\nIn [2]: print(numpy.ones(1))\n[1.]"),
        fence("$ python - <<EOF\nimport numpy\nprint(numpy.ones(1))\nEOF\n[1.]"),
    ],
)
def test_code_is_found_however_it_was_pasted(text):
    assert [line for line in lines_of(text) if not line.startswith(("#", "pass"))] == [
        "import numpy",
        "print(numpy.ones(1))",
    ]


def test_conventional_aliases_get_their_imports_and_their_packages():
    draft = drafts(fence("table = pd.DataFrame(np.ones(2), index=[datetime.now(), os.sep])"))[0]
    assert {repair.what for repair in draft.repairs} == {
        "import pandas as pd", "import numpy as np", "from datetime import datetime", "import os",
    }  # fmt: skip
    assert set(draft.packages) == {"pandas", "numpy"}


def test_a_test_that_nothing_calls_is_called_and_one_with_fixtures_goes_to_pytest():
    assert lines_of(fence("import numpy\ndef test_it():\n    assert numpy.pi"))[-1] == "test_it()"
    draft = drafts(fence("import numpy\ndef test_it(tmp_path):\n    assert numpy.pi"))[0]
    assert draft.program.command == ("python", "-m", "pytest", "-q", SCRIPT) and "pytest" in draft.packages


@pytest.mark.parametrize(
    ("typed", "script"),
    [
        ("$ python3.11 cli.py --wide", "cli.py"),
        ("(env) me@box:~/work$ ./cli.py --wide", "cli.py"),
        ("C:\\work> python -m pkg.cli --wide", "cli.py"),
        ("\u276f uv run --with click==8.2.0 cli.py \\\n  --wide", "cli.py"),
        ("$ tool --wide", SCRIPT),
    ],
)
def test_a_command_gives_the_code_its_name_and_its_arguments(typed, script):
    program = drafts(fence(TOOL), fence(f"{typed}\nsome output"))[0].program
    assert (program.script, program.args, program.files[script].strip()) == (script, ("--wide",), TOOL)


def test_a_pipeline_runs_in_a_shell_after_the_commands_that_prepare_it():
    program = drafts(fence(TOOL), fence("$ echo 1 > in.txt\n$ pip install click\n$ echo '>2' | python3 cli.py"))[
        0
    ].program
    assert program.command == ("sh", "-c", "echo 1 > in.txt\necho '>2' | python cli.py")


def test_a_named_block_is_saved_if_the_code_reads_it():
    parts = "With `data/stock.csv`:", fence("a,b\n1,2"), fence("import pandas\npandas.read_csv('data/stock.csv')")
    assert drafts(*parts)[0].program.files["data/stock.csv"] == "a,b\n1,2\n"


@pytest.mark.parametrize("name", ["../up.csv", "/etc/up.csv", "a/../../up.csv", ".git/up.csv", "C:\\up.csv"])
def test_no_file_is_saved_outside_the_folder_or_hidden(name):
    found = drafts(f"With `{name}`:", fence("a,b"), fence(f"import pandas\npandas.read_csv({name!r})"))
    assert [list(draft.program.files) for draft in found] == [[SCRIPT]]


def test_only_well_known_and_listed_packages_are_installed():
    code = fence("import sklearn, my_own_module, listed_for_tests, from_elsewhere")
    installs = "pip install listed-for-tests git+https://git.example/from_elsewhere -i https://index.example/x"
    assert list(drafts(code, installs)[0].packages) == ["scikit-learn", "listed-for-tests"]


def test_a_scripts_header_only_lists_packages():
    header = '# /// script\n# dependencies = ["listed-for-tests", "far @ https://files.example/far.zip"]\n# ///\n'
    draft = drafts(fence(header + "import listed_for_tests, far"))[0]
    assert list(draft.packages) == ["listed-for-tests"]
    assert "# /// script" not in draft.program.files[SCRIPT]


def test_a_token_in_the_code_is_not_saved():
    token = "hf_" + "a1B2" * 9
    assert token not in drafts(fence(f"import numpy\nlogin('{token}')"))[0].program.files[SCRIPT]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([line for report in REPORTS for line in report.splitlines()]), max_size=40))
def test_any_mixture_of_reports_gives_programs_that_parse(lines):
    for draft in drafts("\n".join(lines)):
        assert all(tree_of(text) for text in draft.program.sources.values())


@pytest.mark.parametrize(
    "text",
    [
        "import numpy\nones = numpy.ones(1)\nprint(ones)\n>>> [1.]\nprint(ones.sum())\n>>> array(1.0)",
        "import numpy\nones = numpy.ones(1)\nprint(ones)  <-- wrong\nprint(ones.sum()) => 1.0",
        "import numpy\nones = numpy.ones(1)\n>>> print(ones)\n[1.]\n>>> print(ones.sum())\n1.0",
    ],
)
def test_output_that_is_marked_beside_the_code_is_told_from_a_prompt(text):
    found = [line.partition("  #")[0] for line in lines_of(fence(text))]
    assert found == ["import numpy", "ones = numpy.ones(1)", "print(ones)", "print(ones.sum())"]


def test_a_listing_of_variables_is_not_code_unless_the_code_reads_it():
    assert lines_of(fence('ID=debian\nNAME="Debian"'), fence("import numpy\nnumpy.ones(1)"))[0] == "import numpy"
    assert lines_of(fence("size = 2"), fence("import numpy\nnumpy.ones(size)"))[0] == "size = 2"


def test_an_import_in_a_sentence_serves_the_call_in_another():
    found = lines_of("After `from dateutil.parser import parse`, the call `parse('1: x')` fails.")
    assert found == ["from dateutil.parser import parse", "parse('1: x')"]


@pytest.mark.parametrize(
    "code",
    [
        "import asyncio\nword = await asyncio.sleep(0, 'ran')\nasync with asyncio.Lock():\n    print(word)",
        "    def test_it(self):\n        self.assertEqual(1, 1)\n        print('ran')",
    ],
)
def test_code_from_a_notebook_or_from_inside_a_class_runs_as_a_script(code):
    script = drafts(fence(code))[0].program.files[SCRIPT]
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "ran\n"


@pytest.mark.parametrize(
    ("rest", "command"),
    [
        (
            "main.py:1: error: Bad\n\n- Mypy version used: 1.7.0\n- Mypy flags: --strict",
            ("mypy", "--strict", "main.py"),
        ),
        (fence("$ fmt-for-tests --check a.py") + "\n\nfmt-for-tests, 2.1.0", ("fmt-for-tests", "--check", "a.py")),
    ],
)
def test_the_code_in_a_report_on_a_tool_is_that_tools_input(rest, command):
    draft = drafts(fence("size: int = 'a'"), rest)[0]
    assert (draft.program.command, list(draft.packages)) == (command, [command[0]])
    assert draft.program.files == {command[-1]: "size: int = 'a'\n"}


def test_a_package_is_installed_with_the_extras_that_the_report_gives_it():
    draft = drafts("pip install 'dask[dataframe]==2024.3.0'", fence("import dask.dataframe"))[0]
    assert draft.packages == {"dask": "dask[dataframe]"}


def test_a_package_that_is_run_as_a_module_is_not_taken_for_the_reporters_file():
    draft = drafts(fence("def test_it(): pass"), fence("$ python3 -m pytest -x test_it.py"))[0]
    assert draft.program.command == ("python", "-m", "pytest", "-x", "test_it.py") and "pytest" in draft.packages


def test_a_block_that_holds_several_files_is_split_into_them():
    program = drafts(fence("# file: sizes.py\nimport numpy\n\n# file: main.py\nimport sizes\nprint(sizes)"))[0].program
    assert program.files["sizes.py"].endswith("import numpy\n") and program.files[SCRIPT].endswith("print(sizes)\n")


def test_tests_that_come_with_other_files_run_among_them():
    program = drafts(fence("# conftest.py\nimport numpy"), fence("# tests/test_it.py\ndef test_it(): pass"))[0].program
    assert (program.command[2], set(program.files)) == ("pytest", {"conftest.py", "tests/test_it.py"})
