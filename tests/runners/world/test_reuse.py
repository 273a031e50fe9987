"""A verdict is reused while all that its trial read is the same, and only then."""

import json
import textwrap

import pytest

from repro.engine.trials import Options, Spot, Trials
from repro.envs import interpreters
from repro.envs.lock import Lock
from repro.journal.result import Result
from repro.journal.writing import Journal
from repro.runners.inputs import inputs_of
from repro.runners.job import Job
from repro.runners.local import LocalPlace
from repro.runners.pool import AgentRunner
from repro.scenario.model import Scenario
from tests.command_line import OWN_PYTHON
from tests.conftest import REAL_CACHE
from tests.runners.world.test_harm import git
from tests.runners.world.ways import rows


@pytest.fixture
def project(in_process, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_SHARE", "")
    (folder := tmp_path / "project").mkdir()
    git(folder, "init")
    (folder / ".gitignore").write_text("ignored\n")
    for place in (folder / "ignored", tmp_path / "outside"):
        place.mkdir()
        (place / "data").write_text("old")
    return folder


def run(project, code, finish=True, python=OWN_PYTHON):
    """One run of one trial."""
    (project / "check.py").write_text(textwrap.dedent(code))
    scenario = Scenario.model_validate({"script": "check.py", "folder": project})
    trials = Trials(AgentRunner(LocalPlace()), Journal("run", ["run"], [scenario], "local", False), Options())
    try:
        job = Job(scenario, Lock.of(interpreters.find(python).target, ()), inputs_of(scenario))
        trial = trials.run(job, Spot("release", "", ""))
        if finish:
            trials.journal.add_result(Result("run", "passed", ""))
    finally:
        trials.close()
    assert trial.outcome.passed, trial.outcome
    return trial


def rewrite(folder):
    (folder / "data").write_text("newer")


def add(folder):
    (folder / "extra").touch()


READS = {
    "open": ("open(F + '/data').read()", rewrite),
    "size": ("import pathlib; pathlib.Path(F, 'data').stat()", rewrite),
    "missing": ("import os; os.path.exists(F + '/extra')", add),
    "listing": ("import glob; glob.glob(F + '/*')", add),
    "import": ("import sys, importlib.util; sys.path.append(F); importlib.util.find_spec('extra')", add),
    "child": ("import subprocess, sys; subprocess.run([sys.executable, '-c', 'open(%r)' % (F + '/data')])", rewrite),
    "compiled": ("import ctypes; ctypes.CDLL(None).open((F + '/data').encode(), 0)", rewrite),
}


@pytest.mark.parametrize("where", ["project/ignored", "outside"])
@pytest.mark.parametrize("how", READS)
def test_a_verdict_is_reused_until_what_it_read_changes(project, how, where):
    folder, (code, change) = project.parent / where, READS[how]
    code = f"F = {str(folder)!r}\n{code}"
    assert [run(project, code).cached for _ in range(2)] == [False, True]
    change(folder)
    assert not run(project, code).cached


@pytest.mark.index
def test_a_python_without_audit_hooks_is_watched_too(project, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", REAL_CACHE)
    (project / "beside.py").write_text("")
    code = "import beside, os, pathlib, subprocess\npathlib.Path('../outside/data').read_text()\n"
    seen = run(project, code + "os.rename('ignored', 'moved')\nsubprocess.run(['true'])", python="3.6").outcome.seen
    assert {"beside.py", "check.py"} <= set(seen.project_files) and seen.programs == ("true",)
    assert seen.world == "copy" or str(project.parent / "outside/data") in seen.outside_files


def test_what_a_trial_never_read_may_change_and_a_new_checkout_is_the_same(project):
    code = "open('made', 'w').close(); open('made'); open('ignored/data')"
    assert run(project, code).outcome.seen.project_files == ("check.py", "ignored/data")
    add(project / "ignored")
    (project / "ignored/data").write_text("old")
    rewrite(project.parent / "outside")
    assert run(project, code).cached


@pytest.mark.parametrize("start", ["os.system('true')", "subprocess.run([sys.executable, '-I', '-c', ''])"])
def test_a_trial_that_started_an_unwatched_program_is_reused_only_to_resume(project, start):
    code = f"import os, subprocess, sys\n{start}"
    finishing = (False, True, True)
    assert [run(project, code, finish).cached for finish in finishing] == [False, True, False]


def test_a_file_that_an_unwatched_program_is_given_counts_even_on_resuming(project):
    code = f"import subprocess; subprocess.run(['cat', '{project.parent}' + '/outside/data'])"
    run(project, code, finish=False)
    rewrite(project.parent / "outside")
    assert not run(project, code).cached


@pytest.mark.parametrize(
    ("code", "name", "finish", "is_reused"),
    [
        ("pass", "GITHUB_RUN_ID", True, True),
        ("os.getenv('GITHUB_RUN_ID')", "GITHUB_RUN_ID", False, False),
        ("dict(os.environ)", "TERM_SESSION_ID", False, True),
        ("dict(os.environ)", "TERM_SESSION_ID", True, False),
        ("pass", "SLURM_NTASKS", False, False),
        ("pass", "OMP_NUM_THREADS", False, False),
    ],
)
def test_a_variable_counts_unless_it_only_names_the_job_and_was_not_read(
    project, monkeypatch, code, name, finish, is_reused
):
    monkeypatch.setenv(name, "a-first-value")
    assert "a-first-value" not in json.dumps(run(project, f"import os\n{code}", finish).outcome.seen.variables)
    monkeypatch.setenv(name, "another")
    assert run(project, f"import os\n{code}").cached == is_reused


def test_the_answer_says_when_it_rests_on_reused_trials(copied):
    answers = [rows(copied.run("pass").json) for _ in range(2)]
    assert "reused" not in answers[0] and "came from an earlier run" in answers[1]["reused"]


def test_the_watch_calls_none_of_a_tests_mocks_and_is_not_misled_by_them(project):
    code = """
        import contextlib, io, os, pickle
        from unittest import mock
        names = "getcwd lstat readlink open write path.abspath path.realpath path.exists path.lexists".split()
        with contextlib.ExitStack() as stack:
            mocks = [stack.enter_context(mock.patch("os." + name)) for name in names]
            open("ignored/data").close()
            open("new", "w").close()
            os.remove("new")
        assert not any(each.called for each in mocks)
        assert pickle.loads(pickle.dumps(os.stat)) is os.stat and os.stat in os.supports_dir_fd
    """
    assert "ignored/data" in run(project, code).outcome.seen.project_files
