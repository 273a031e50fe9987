"""Opens a shell, or runs one command, in a job's environment."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro import progress
from repro.envs import cache
from repro.envs.environments import Environment
from repro.payload.scratch import remove_tree, scratch_name
from repro.payload.world.copies import copy_tree
from repro.runners import requests
from repro.runners.job import Job
from repro.runners.local import LocalPlace
from repro.runners.place import Launch, Place
from repro.runners.world.ability import PROGRAM, overlay_ability

_WORK = "/tmp/work"
# As in a trial, the work is done in a copy of the project, without what would shadow the subject.
_ENTER = f"""
mkdir {_WORK} && {{ [ ! -d /repro/project ] || cp -R /repro/project/. {_WORK}; }} && chmod -R u+w {_WORK} || exit 125
cd {_WORK} && printf %s "$1" | while IFS= read -r hidden; do rm -rf "./$hidden"; done
mkdir -p "./$2" && cd "./$2" && shift 2 || exit 125
[ ! -d /repro/hub ] || {{ mkdir -p "$HF_HOME/hub" && ln -s /repro/hub/* "$HF_HOME/hub"; }}
[ $# -gt 0 ] || set -- "$(command -v bash || command -v sh)"
"$@"
"""
_NOT_STARTED = 127


def open_shell(runner: str, job: Job, command: Sequence[str]) -> int:
    """The exit status of the shell, or of `command` if there is one."""
    return _in_container(job, command) if runner == "docker" else _on_this_machine(job, command)


def _on_this_machine(job: Job, command: Sequence[str]) -> int:
    """The user's own files are real here. What is changed in the environment is thrown away."""
    place, ability = LocalPlace(), overlay_ability()
    environment = place.environment(job)
    words = list(command or [os.environ.get("SHELL") or shutil.which("bash") or "sh"])
    scratch = Path(scratch_name(ability.scratch_in)) if ability.scratch_in else cache.scratch_folder("projects")
    try:
        scratch.mkdir(mode=0o700, exist_ok=True)
        if ability.scratch_in:
            words = [*PROGRAM, "run", str(scratch), os.path.realpath(cache.root()), *words]
        else:
            environment = _copy_of(environment, scratch)
        return _attend(words, _variables(job, environment, place))
    finally:
        remove_tree(str(scratch))


def _copy_of(environment: Environment, folder: Path) -> Environment:
    """Its links into the layers are relative, so they lead to the copies."""
    with progress.Activity("copying the environment"), cache.disk_errors():
        for part in {environment.path, *environment.layers.values()}:
            copy_tree(str(part), str(folder / part.parent.name / part.name))
    return replace(environment, path=folder / environment.path.parent.name / environment.path.name)


def _attend(words: list[str], variables: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(words, env=variables)
    except OSError as error:
        print(f"repro: {words[0]}: {error.strerror}", file=sys.stderr)
        return _NOT_STARTED
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the shell's to handle.
    try:
        status = process.wait()
    finally:
        signal.signal(signal.SIGINT, handler)
        process.send_signal(signal.SIGHUP)
    return status if status >= 0 else 128 - status


def _in_container(job: Job, command: Sequence[str]) -> int:
    from repro.runners.docker.place import DockerPlace
    from repro.runners.docker.terminal import attend

    place, project = DockerPlace(), job.inputs.project
    try:
        with cache.temporary_folder("projects") as copy:
            environment = place.environment(job)
            if project:
                place.stage(project, copy)
            hidden = "".join(
                f"{path}\n" for path in requests.shadowing(job, requests.subject_modules(job, environment))
            )
            words = ["/bin/sh", "-c", _ENTER, "sh", hidden, str(project.workdir) if project else ".", *command]
            variables = _variables(job, environment, place)
            launch = Launch(job, environment, copy if project else None, words, variables)
            return attend(place.daemon, place.config(launch))
    finally:
        place.close()


def _variables(job: Job, environment: Environment, place: Place) -> dict[str, str]:
    variables, prefix = place.variables(job) | job.scenario.env, place.inside(environment.path)
    path = f"{prefix}/bin:{variables.get('PATH', os.defpath)}"
    return variables | {"PATH": path, "PYTHONNOUSERSITE": "1"} | requests.activation(prefix)
