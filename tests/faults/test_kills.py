"""Ctrl-C, SIGTERM and `kill -9` at seeded moments. REPRO_TEST_KILLS sets how many the slow test makes."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from tests.faults import widget
from tests.faults.watching import assert_none_left, drafts_in, processes_naming, until

# A terminal signals the whole group, a supervisor only the process, and `timeout -s KILL` the whole group again.
WAYS = [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL)]
DAEMON = "import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\n"
_KILLS_A_SEARCH = 2


def leftovers(runner, pid, folder):
    if runner == "local":
        return processes_naming(folder) or os.listdir(folder / "scratch")
    from tests.docker_base import containers_of

    # One that was created but not yet started has no stdin to lose. The next run removes it.
    return processes_naming(folder) or [each for each in containers_of(pid) if each["State"] != "created"]


def kill_and_resume(repro, runner, folder, count, seed):
    """Each search starts from empty caches, is killed twice, and is then left to finish. Gives the kills made."""
    chance, made = random.Random(seed), Counter()
    started = time.monotonic()
    widget.assert_right(repro(*widget.BISECT))
    seconds = time.monotonic() - started
    while made.total() < count:
        for emptied in (repro.cache, folder / "uv"):
            shutil.rmtree(emptied)
        pids = []
        for _ in range(min(_KILLS_A_SEARCH, count - made.total())):
            send, number = WAYS[(seed + made.total()) % len(WAYS)]
            started = time.monotonic()
            with repro.start(*widget.BISECT, start_new_session=True) as process:
                pids.append(process.pid)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(chance.uniform(0.05, 0.8) * seconds)
                with suppress(ProcessLookupError):
                    send(process.pid, number)
                out, err = process.communicate()
            if out:  # It had finished, so this was no kill, and the next should come sooner.
                assert json.loads(out)["culprit"] == widget.CULPRIT
                seconds = min(seconds, time.monotonic() - started) if len(pids) == 1 else seconds
                break
            made[f"{send.__name__} {number.name}"] += 1
            is_starting = "bisect/repro" not in err and "site-packages/repro" not in err  # Before repro's first line.
            assert "Traceback" not in err or is_starting, err
            assert process.returncode in (130, -number) or is_starting, err
            assert_none_left(lambda: leftovers(runner, process.pid, folder))
        finished = widget.recorded_trials(repro.cache)
        ran = repro(*widget.BISECT)
        widget.assert_right(ran)
        assert not [trial for trial in ran.json["trials"] if trial["id"] in finished and not trial["cached"]], ran
        assert not drafts_in(repro.cache)
        if runner == "docker":
            from tests.docker_base import containers_of

            assert_none_left(lambda pids=pids: [each for pid in pids for each in containers_of(pid)])
        print(f"{runner}: right after {made.total()} kills, {dict(made)}", flush=True)
    return made


@pytest.mark.parametrize("runner", ["local", pytest.param("docker", marks=pytest.mark.docker)], indirect=True)
def test_a_killed_search_resumes_with_the_same_answer_and_leaves_nothing(index, repro, runner, tmp_path):
    widget.publish(index, repro, DAEMON)
    assert kill_and_resume(repro, runner, tmp_path, 2, seed=2 * (runner == "local")).total() == 2


@pytest.mark.slow
def test_many_seeded_kills(index, repro, runner, tmp_path):
    count = int(os.environ.get("REPRO_TEST_KILLS") or 200)
    widget.publish(index, repro, DAEMON)
    made = kill_and_resume(repro, runner, tmp_path, count, seed=int(os.environ.get("REPRO_TEST_SEED") or 1))
    assert made.total() == count


def test_an_installer_that_waits_for_the_index_dies_with_the_run(index, repro, tmp_path):
    widget.publish(index, repro)
    index.meddle = lambda request: request.path.endswith(".whl") and not time.sleep(300)
    with repro.start(*widget.RUN, env={"UV_HTTP_TIMEOUT": "600"}) as process:
        until(lambda: any(path.endswith(".whl") for path in index.requests))
        process.kill()
    assert_none_left(lambda: processes_naming(tmp_path))


def test_a_warm_parent_whose_import_hangs_dies_with_the_run(index, repro, tmp_path):
    index.add("scipy", "1.0", f"import time\nopen({str(tmp_path / 'importing')!r}, 'w')\ntime.sleep(600)")
    widget.publish(index, repro, "import scipy\n")
    with repro.start(*widget.BISECT, "--with", "scipy") as process:
        until((tmp_path / "importing").exists)
        process.kill()
    assert_none_left(lambda: processes_naming(tmp_path))


@pytest.mark.parametrize("runner", ["local"], indirect=True)
def test_a_trial_whose_supervisor_is_killed_is_cleared_away_before_it_runs_again(index, repro, runner, tmp_path):
    first = tmp_path / "first"
    prelude = f"""
import os, time
parent_of = lambda pid: int(open("/proc/%d/stat" % pid).read().rpartition(")")[2].split()[1])
if not os.path.exists({str(first)!r}):
    with open({str(first)!r}, "w") as file:
        print(os.getpid(), parent_of(os.getppid()), file=file)
    time.sleep(600)
assert not os.path.exists("/proc/" + open({str(first)!r}).read().split()[0])
"""
    widget.publish(index, repro, prelude)
    with repro.start(*widget.BISECT) as process:
        _, supervisor = until(lambda: first.exists() and first.read_text().split())
        os.kill(int(supervisor), signal.SIGKILL)
        out, err = process.communicate()
    assert json.loads(out)["culprit"] == widget.CULPRIT and "Trying again" in err, err
    assert "skip" not in {trial["verdict"] for trial in json.loads(out)["trials"]}
    assert not os.listdir(tmp_path / "scratch")
