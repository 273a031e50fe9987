"""Runs one side of this reproducer in the current environment: `python run.py good` or `python run.py bad`.

It exits with 0 if every rank passes, 125 if the side cannot be tested here, and 1 otherwise.
"""

import glob
import importlib
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any, Dict, List, Optional, Sequence

HERE = os.path.dirname(os.path.abspath(__file__))
SKIP_STATUS = 125
# How long the other ranks get to fail by themselves, after the first has.
GRACE_SECONDS = 3


def main(arguments: List[str]) -> int:
    if arguments[:1] not in (["good"], ["bad"]):
        print("usage: python run.py good|bad", file=sys.stderr)
        return 2
    name = arguments[0]
    with open(os.path.join(HERE, "reproducer.json"), encoding="utf-8") as file:
        manifest = json.load(file)
    side, failure = manifest["sides"][name], manifest.get("failure") or {}
    job = side["job"]
    if arguments[1:] == ["--script"]:
        code = os.path.join(HERE, job["code"]) if job["code"] else ""
        importlib.import_module("builtin.showing.script").main([code, *with_secrets(job["script"])])
        return 0
    if arguments[1:] == ["--rank"]:
        importlib.import_module("builtin.workload.main").run_rank(with_weights(job["workload"]))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        project = os.path.join(scratch, "project")
        if os.path.isdir(os.path.join(HERE, "project")):
            shutil.copytree(os.path.join(HERE, "project"), project)
        workdir = os.path.join(project, job["workdir"])
        os.makedirs(workdir, exist_ok=True)
        variables = variables_of(name, job, scratch)
        outputs: List[str] = []
        comparing = importlib.import_module("builtin.showing.standalone") if job.get("compare") else None
        if comparing:
            variables = comparing.variables_for(job["compare"], scratch, project, variables)
        statuses = run_ranks(command_of(name, job), workdir, variables, job, outputs)
        if comparing and failure.get("difference"):
            statuses = [comparing.status_of(failure, variables, workdir, outputs, set(statuses) == {0})]
    if SKIP_STATUS in statuses:
        status, words = SKIP_STATUS, "could not be tested"
    elif any(statuses):
        status, words = 1, "failed"
    elif None in statuses:
        status, words = 1, "failed: it hung for {:g} seconds".format(job["timeout"])
    else:
        status, words = 0, "passed"
    print("{} ({}) {}".format(name, side["label"], words), flush=True)
    return status


def command_of(name: str, job: Dict[str, Any]) -> List[str]:
    if job["workload"]:
        own = [sys.executable, os.path.abspath(os.path.join(HERE, "run.py")), name, "--rank"]
        return list(importlib.import_module("builtin.workload.main").command(job["workload"], own) or own)
    if job["script"] and (job.get("code") or job.get("compare")):
        return [sys.executable, os.path.join(HERE, "run.py"), name, "--script"]
    return [sys.executable, *with_secrets(job["script"])] if job["script"] else with_secrets(job["command"])


def with_secrets(words: Sequence[str]) -> List[str]:
    """The nth *** stands for a secret that was left out. The variable REPRO_SECRET_n puts it back."""
    numbers = itertools.count(1)

    def secret(hidden: Any) -> str:
        return os.environ.get("REPRO_SECRET_{}".format(next(numbers)), str(hidden.group()))

    return [re.sub(r"\*\*\*", secret, word) for word in words]


def with_weights(workload: Dict[str, Any]) -> Dict[str, Any]:
    model = workload["model"]
    if model["name"] and os.path.isdir(os.path.join(HERE, model["name"])):
        model["path"] = os.path.join(HERE, model["name"])
    elif model["revision"]:
        hub = importlib.import_module("huggingface_hub")
        model["path"] = hub.snapshot_download(model["name"], revision=model["revision"])
    else:
        model["path"] = model["name"]
    return workload


def variables_of(name: str, job: Dict[str, Any], scratch: str) -> Dict[str, str]:
    variables = dict(os.environ, PYTHONUNBUFFERED="1", PYTHONNOUSERSITE="1")
    if job["distributed"]:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
        size = str(job["ranks"])
        variables.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE=size, LOCAL_WORLD_SIZE=size)
        variables.setdefault("OMP_NUM_THREADS", "1")
    variables.update(job["env"])
    variables["PATH"] = os.path.dirname(sys.executable) + os.pathsep + variables.get("PATH", os.defpath)
    built = os.path.join(scratch, "built")
    for archive in glob.glob(os.path.join(glob.escape(HERE), "built", name, "*.zip")):
        shutil.unpack_archive(archive, built)
    paths = [built if os.path.isdir(built) else "", job["env"].get("PYTHONPATH", "")]
    if "emulated_gpus" in job:
        paths.insert(0, os.path.join(HERE, "tiny"))
        variables.update(REPRO_TINY_SHELF=os.path.join(paths[0], "models"), TMPDIR=scratch)
        variables["REPRO_TINY_DEVICES"] = str(job["emulated_gpus"])
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return variables


def run_ranks(
    command: List[str], workdir: str, variables: Dict[str, str], job: Dict[str, Any], outputs: List[str]
) -> List[Optional[int]]:
    """Each rank's exit status, or None if it had to be stopped. Several ranks' output is shown one after another.

    Where output is compared, each rank's is added to `outputs`.
    """
    is_kept = job["ranks"] > 1 or job.get("compare")
    logs = [tempfile.TemporaryFile() if is_kept else None for _ in range(job["ranks"])]  # noqa: SIM115
    ranks = []
    try:
        for rank, log in enumerate(logs):
            own = dict(variables, RANK=str(rank), LOCAL_RANK=str(rank)) if job["distributed"] else variables
            own, errors = dict(own, REPRO_RANK=str(rank)), None if job.get("compare") else log
            ranks.append(
                subprocess.Popen(command, cwd=workdir, env=own, stdout=log, stderr=errors, start_new_session=True)
            )
        deadline = time.monotonic() + job["timeout"]
        while None in [each.poll() for each in ranks] and time.monotonic() < deadline:
            if any(each.returncode for each in ranks):
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            time.sleep(0.05)
        return [each.returncode for each in ranks]
    except OSError as error:
        print("{} cannot be started: {}".format(command[0], error.strerror), file=sys.stderr)
        return [SKIP_STATUS]
    finally:
        for each in ranks:
            with suppress(OSError):
                os.killpg(each.pid, signal.SIGKILL)
        for rank, log in enumerate(logs):
            if log:
                log.seek(0)
                printed = log.read()
                outputs.append(printed.decode("utf-8", "replace"))
                sys.stdout.buffer.write("--- rank {} ---\n".format(rank).encode() * (job["ranks"] > 1) + printed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(main(sys.argv[1:]))
