"""What a trial sees and leaves behind, with `repro run`."""

import json
import os
import sys

import pytest


def run(repro, code, *flags):
    repro.write("check.py", code)
    return repro.json("run", "--script", "check.py", *flags)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(("code", "status"), [("pass", 0), ("1 / 0", 1), ("raise SystemExit(125)", 125)])
def test_the_exit_status_suits_git_bisect_run(repro, code, status):
    repro.write("check.py", code)
    assert repro("run", "--script", "check.py").status == status


def test_every_rank_gets_torchruns_variables_and_a_port_that_is_free(repro, tmp_path):
    code = f"""
    import json, os, socket
    if os.environ["RANK"] == "0":
        socket.socket().bind((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
    json.dump(dict(os.environ), open({str(tmp_path)!r} + "/rank" + os.environ["RANK"], "w"))
    """
    assert run(repro, code, "--set", "world_size=3")["status"] == "passed"
    seen = [json.loads((tmp_path / f"rank{rank}").read_text()) for rank in range(3)]
    assert [(each["LOCAL_RANK"], each["WORLD_SIZE"]) for each in seen] == [("0", "3"), ("1", "3"), ("2", "3")]
    assert len({each["MASTER_PORT"] for each in seen}) == 1


def test_the_root_cause_is_that_of_the_rank_that_broke_and_not_its_peers(repro, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    code = f"""
    import os
    if os.environ["RANK"] == "0":
        held = os.open({str(gate)!r}, os.O_WRONLY)  # It opens once rank 1 is here, and closes when rank 0 has died.
        raise RuntimeError("Connection closed by peer [127.0.0.1]:4242")
    open({str(gate)!r}).read()
    raise KeyError("root")
    """
    failure = run(repro, code, "--set", "world_size=2")["failure"]
    assert (failure["summary"], failure["ranks"]) == ("KeyError: 'root'", [1])


def test_a_hang_is_a_failure_with_each_ranks_stack(repro):
    code = """
    import os, time
    def waits_on_zero(): time.sleep(600)
    def waits_on_one(): time.sleep(600)
    (waits_on_zero, waits_on_one)[int(os.environ["RANK"])]()
    """
    for seconds in (2, 8, 32):  # Until the ranks have had the time to get there.
        result = run(repro, code, "--set", "world_size=2", "--timeout", seconds)
        if "in waits_on_zero" in result["output"] and "in waits_on_one" in result["output"]:
            break
    assert (result["status"], result["failure"]["kind"], result["failure"]["ranks"]) == ("failed", "hang", [0, 1])
    first, second = result["output"].split("rank 1:")
    assert "in waits_on_zero" in first and "in waits_on_one" in second


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt daemons")
def test_a_daemon_dies_with_its_trial(repro, tmp_path):
    code = f"""
    import subprocess
    open({str(tmp_path / "pid")!r}, "w").write(str(subprocess.Popen(["sleep", "100"], start_new_session=True).pid))
    """
    assert run(repro, code)["status"] == "passed"
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_a_trial_reads_the_project_and_writes_only_to_its_own_copy(repro):
    repro.write("data/in.txt", "given")
    repro.write("beside.py", "VALUE = 'given'")
    code = "import beside\nassert open('data/in.txt').read() == beside.VALUE\nopen('data/in.txt', 'w').write('spoilt')"
    assert [run(repro, code, "--fresh")["status"] for _ in range(2)] == ["passed", "passed"]
    assert (repro.folder / "data/in.txt").read_text() == "given"


def test_subprocesses_metadata_and_console_scripts_see_the_points_version(index, repro):
    for version in ("1.0", "2.0"):
        index.add("widget", version, "def main(): print(VERSION)", scripts={"widget-version": "widget:main"})
    code = """
    import importlib.metadata, subprocess, sys
    assert importlib.metadata.version("widget") == "1.0"
    for command in (["widget-version"], [sys.executable, "-c", "import widget; widget.main()"]):
        assert subprocess.check_output(command, text=True) == "1.0\\n"
    """
    assert run(repro, code, "--package", "widget", "--at", "1.0")["status"] == "passed"


def test_packages_that_share_a_folder_are_merged(index, repro):
    index.add("one", "1.0", files={"shared/__init__.py": "", "shared/one.py": ""})
    index.add("two", "1.0", files={"shared/two.py": ""})
    assert run(repro, "import shared.one, shared.two", "--with", "one", "--with", "two")["status"] == "passed"


def test_the_hosts_pythonpath_does_not_reach_a_trial(repro):
    repro.write("../elsewhere/stray.py", "")
    repro.write("check.py", "import stray")
    assert repro("run", "--script", "check.py", env={"PYTHONPATH": str(repro.folder.parent / "elsewhere")}).status == 1


def test_a_setting_that_needs_a_container_is_not_dropped(repro):
    repro.write("check.py", "")
    ran = repro("run", "--script", "check.py", "--set", "shm_size=1g")
    assert ran.status == 2 and "--runner docker" in ran.err


def test_secrets_reach_the_trial_but_not_the_answer_or_the_journal(repro):
    repro.write("check.py", "import os\nraise ValueError(os.environ['MY_TOKEN'] + ' https://me:hunter2@example.org')")
    ran = repro("run", "--script", "check.py", "--env", "MY_TOKEN=sesame-open-1234")
    stored = "".join(path.read_text() for path in repro.cache.glob("journals/*/*"))
    assert "ValueError: *** https://***@example.org" in ran.out
    assert not any(secret in ran.out + ran.err + stored for secret in ("sesame-open", "hunter2"))


@pytest.mark.index
@pytest.mark.parametrize("python", ["3.6", "3.14"])
@pytest.mark.slow
def test_the_oldest_and_a_new_python_are_found_or_fetched(real_repro, python, tmp_path):
    real_repro.write("check.py", f"import six, sys\nassert sys.version.startswith('{python}.')")
    hidden = {"PYENV_ROOT": str(tmp_path)}
    assert (
        real_repro(
            "run", "--script", "check.py", "--python", python, "--with", "six==1.16.0", "--fresh", env=hidden
        ).status
        == 0
    )
