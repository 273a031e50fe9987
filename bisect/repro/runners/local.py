"""Runs trials as processes of this machine."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from repro.envs import cache, interpreters
from repro.envs.environments import Environment, environment_of
from repro.envs.lock import Target
from repro.errors import BadInput, MachineTrouble
from repro.runners.job import Job
from repro.scenario.model import Scenario

# These would import other code, lose the bytecode, or make a trial think that it is a rank or a test already.
_WITHHELD = re.compile(
    r"PYTHON(?:PATH|HOME|STARTUP|INSPECT|DONTWRITEBYTECODE|PYCACHEPREFIX|SAFEPATH)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(?:LOCAL_)?(?:RANK|WORLD_SIZE)|MASTER_(?:ADDR|PORT)|PYTEST_(?:CURRENT_TEST|XDIST_\w+|VERSION|PLUGINS)|REPRO_\w+"
)
# These differ from one terminal or CI job to the next, and say nothing to the code under test.
_INCIDENTAL = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|TERM\w*|COLORTERM|COLUMNS|LINES|LS_COLORS|PS\d|TMUX\w*|STY|WINDOW\w*|DISPLAY|SSH_\w+|XDG_SESSION\w+"
    r"|DBUS_\w+|ITERM_\w+|VSCODE_\w+|GPG_TTY|GITHUB_\w+|RUNNER_\w+|ACTIONS_\w+|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_\w+"
    r"|NO_COLOR|FORCE_COLOR|(?:UV|PIP)_\w+|SLURM_\w+"
)


class LocalPlace:
    name = "local"
    isolated = False
    # macOS's system libraries do not survive a fork.
    can_fork = sys.platform == "linux"

    def target(self, python: str, scenario: Scenario) -> Target:
        if settings := scenario.container_settings:
            raise BadInput(
                f"{scenario.name} sets {', '.join(settings)}, which only a container can honour.",
                "Run it with --runner docker (`repro doctor` says what that needs), or remove the setting.",
            )
        return interpreters.find(python).target

    def identity(self, scenario: Scenario) -> str:
        variables = {name: value for name, value in _inherited().items() if not _INCIDENTAL.fullmatch(name)}
        return cache.digest(variables, platform.release(), scenario.gpu_count and self.gpus())

    def capacity(self, scenario: Scenario) -> int:
        # A user's code may hard-code a port or a path.
        return processors() if scenario.model and not (scenario.gpu_count and self.gpus()) else 1

    def gpus(self) -> int:
        return host_gpus()

    def environment(self, job: Job) -> Environment:
        self.target(job.lock.target.minor, job.scenario)
        return environment_of(job.lock, interpreters.for_target(job.lock.target).path)

    def inside(self, path: Path) -> str:
        return str(path)

    def variables(self, job: Job) -> dict[str, str]:
        return _inherited()

    def sharing_key(self, job: Job) -> str | None:
        return self.name

    def open(
        self,
        job: Job,
        environment: Environment,
        project: Path | None,
        command: Sequence[str],
        variables: Mapping[str, str],
    ) -> "Process":
        return Process(command, variables)

    def finished(self, job: Job, environment: Environment, reply: Mapping[str, object]) -> None:
        """A local trial writes its own bytecode, so there is nothing to learn."""

    def close(self) -> None:
        """Nothing outlives the agents."""


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def host_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    with suppress(OSError, subprocess.TimeoutExpired):
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60).stdout
        count = len(re.findall(r"^GPU \d+:", listing, re.M))
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return (
            count
            if visible is None
            else min(count, len([each for each in visible.split(",") if each not in ("", "-1")]))
        )
    return 0


def _inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}


class Process:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        try:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process.
            # A session of its own keeps Ctrl-C away from it: it ends when its stdin does.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=variables,
                cwd="/",
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise MachineTrouble(f"Python could not be started: {error}.", "Check the free memory and disk.") from None

    def send(self, data: bytes) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def lines(self) -> Iterator[bytes]:
        assert self._process.stdout is not None
        with self._process.stdout as replies:
            yield from replies

    def last_words(self) -> str:
        with suppress(ValueError, OSError):
            self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 500, 0))
            if words := self._errors.read().decode(errors="replace").strip():
                return words.splitlines()[-1]
        return "it was killed"

    def close(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._errors.close()
