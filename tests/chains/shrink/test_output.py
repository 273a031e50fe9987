from dataclasses import replace
from pathlib import Path

import pytest

from repro.chains.shrink.case import Start
from repro.reports.export.shrunk import Output
from repro.verdict.failure import Failure
from tests.chains.shrink.memory import SPOTS, case_of, program_of


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Writes a case of a project that has data.txt, and gives the files, the folder to start in and the command."""
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    (root := tmp_path / "project").mkdir()
    (root / "data.txt").write_text("mine")
    monkeypatch.chdir(root)

    def write(case, wanted=None):
        output = Output(Start("run", case, SPOTS, Failure("exception"), 1, root), wanted and Path(wanted))
        output.write(case, files := output.files(case), is_final=True)
        return list(map(str, files)), output.place_to_run(case, files), output.command(case, files)

    return write


def test_a_test_that_stays_a_test_is_written_where_its_command_finds_it(written):
    case = replace(case_of(program_of("def test(): 0"), command=["pytest", "main.py"]), data=frozenset(["data.txt"]))
    assert written(case) == (["main_shrunk/main.py"], "main_shrunk", ("pytest", "main.py"))
    assert Path("main_shrunk/data.txt").read_text() == "mine"


def test_a_script_that_asks_for_its_own_path_keeps_its_place(written):
    case = case_of(program_of("print(__file__)"))
    assert written(case) == (["main_shrunk.py"], None, ())
    assert written(case, "out/small.py") == (["out/small/main.py"], "out/small", ("python", "main.py"))


def test_a_script_that_reads_the_projects_files_says_where_to_start_it(written, monkeypatch):
    Path("out").mkdir()
    monkeypatch.chdir("out")
    case = replace(case_of(program_of("open('data.txt')")), data=frozenset(["data.txt"]))
    assert written(case) == (["main_shrunk.py"], "..", ("python", "out/main_shrunk.py"))


def test_an_empty_folder_that_a_test_needs_is_written_with_it(written):
    case = case_of(program_of("def test(): 0"), command=["pytest", "main.py"])
    written(replace(case, folders=frozenset(["out"])))
    assert Path("main_shrunk/out").is_dir()
