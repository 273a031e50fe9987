"""No container outlives its run, and a daemon that stops is no verdict."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from repro.runners.docker import owners
from tests.docker_base import base_image, containers_of, daemon
from tests.runners.docker.stand_ins import Relay, short_folder

pytestmark = pytest.mark.docker
STUBBORN = """
    import os, signal, time
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        os.setsid()
    time.sleep(600)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def is_in_a_trial(process):
    assert process.poll() is None, process.communicate()
    running = [entry["Id"] for entry in containers_of(process.pid) if entry["State"] == "running"]
    return running and len(daemon().api.top(running[0])["Processes"]) >= 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_containers_and_their_volumes(contained, number):
    contained.write("check.py", STUBBORN)
    with contained.start("run", "--script", "check.py") as process:
        until(lambda: is_in_a_trial(process))
        (volume,) = [mount["Name"] for mount in containers_of(process.pid)[0]["Mounts"] if mount["Type"] == "volume"]
        process.send_signal(number)
        process.communicate()
    if number == signal.SIGKILL:
        until(lambda: not containers_of(process.pid))
    else:
        assert (process.returncode, containers_of(process.pid)) == (130, [])
    until(lambda: not daemon().api.volumes(filters={"name": volume})["Volumes"])


def test_the_next_run_removes_the_containers_of_dead_runs_and_no_others(run):
    api = daemon().api
    asked = "import json; from repro.runners.docker.owners import own_labels; print(json.dumps(own_labels()))"
    dead, live = json.loads(subprocess.check_output([sys.executable, "-c", asked])), owners.own_labels()
    labels = {
        "dead": dead,
        "dead, and its id is taken": live | {owners.PROCESS: live[owners.PROCESS].replace(" ", " 1")},
        "live": live,
        "another machine's": dead | {owners.MACHINE: "elsewhere"},
        "not ours": {},
    }
    made = {name: api.create_container(base_image(), "true", labels=each)["Id"] for name, each in labels.items()}
    try:
        assert run("")["status"] == "passed"
        left = {entry["Id"] for entry in api.containers(all=True)}
        assert [name for name in made if made[name] in left] == ["live", "another machine's", "not ours"]
    finally:
        for container in made.values():
            owners.remove(daemon(), container)


def test_the_doctor_removes_a_container_that_a_dead_process_never_started(repro):
    api = daemon().api
    asked = "import json; from repro.runners.docker.owners import own_labels; print(json.dumps(own_labels()))"
    dead = json.loads(subprocess.check_output([sys.executable, "-c", asked]))
    container = api.create_container(base_image(), "true", labels=dead)["Id"]
    try:
        repro("doctor", "--json")
        assert container not in {entry["Id"] for entry in api.containers(all=True)}
    finally:
        owners.remove(daemon(), container)


@pytest.mark.slow
def test_a_daemon_that_stops_is_no_verdict_and_the_same_command_resumes(index, contained):
    index.series("widget", ["def check(): pass", "def check(): pass", "def check(): raise ValueError('broken')"])
    stopped = threading.Event()
    index.meddle = lambda request: request.path.startswith("/files/widget-1.1") and not stopped.wait()
    contained.write("check.py", "import widget\nwidget.check()")
    command = ("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--confirm", "2", "--json")
    with short_folder() as folder:
        relay = Relay(f"{folder}/docker.sock")
        contained.variables["DOCKER_HOST"] = relay.address
        with contained.start(*command) as process:
            assert any("releases left" in line for line in iter(process.stderr.readline, ""))
            relay.stop()
            stopped.set()
            out, err = process.communicate()
        assert (process.returncode, json.loads(out)["status"]) == (3, "machine_trouble")
        assert "does not answer" in err and "Traceback" not in err
        relay.start()
        result = contained(*command).json
        relay.stop()
    assert result["culprit"]["point"] == "1.2" and "skip" not in {trial["verdict"] for trial in result["trials"]}
    assert [trial["cached"] for trial in result["trials"][:2]] == [True, True]
    assert containers_of(process.pid) == []
