"""Kills at moments that need care. campaign/ makes them at seeded ones."""

import json
import os
import signal
import threading
import time

import pytest

from tests.faults import widget
from tests.faults.watching import assert_none_left, processes_naming, until

_OTHERS = (signal.SIGINT, signal.SIGHUP, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGTERM, *(pytest.param(n, marks=pytest.mark.slow) for n in _OTHERS)])
def test_a_signal_gives_its_status_and_no_finished_trial_runs_again(index, repro, tmp_path, number):
    widget.publish(index, repro)
    gate = threading.Event()
    index.meddle = lambda request: request.path.startswith("/files/widget-1.4") and not gate.wait()
    with repro.start(*widget.BISECT, "--confirm", "1", preexec_fn=heed_hangups) as process:
        finished = until(lambda: len(found := widget.recorded_trials(repro.cache)) > 1 and found)
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, out, "Traceback" in err) == (-9 if number == signal.SIGKILL else 130, "", False), err
    assert_none_left(lambda: processes_naming(tmp_path))
    gate.set()
    ran = repro(*widget.BISECT, "--confirm", "1")
    widget.assert_right(ran)
    assert finished <= {trial["id"] for trial in ran.json["trials"] if trial["cached"]}, ran


def heed_hangups():
    """Under nohup they are ignored."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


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
