"""Runs trials as processes of this machine."""

import errno
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from repro.envs import cache, interpreters
from repro.envs.environments import Environment, environment_of
from repro.envs.gpus import Gpus, given_to
from repro.envs.gpus import host_gpus as host_gpus
from repro.envs.lock import Target
from repro.errors import BadInput, MachineTrouble, Untestable
from repro.runners import devices
from repro.runners.job import Job
from repro.runners.outcome import Outcome
from repro.runners.place import Launch
from repro.runners.project import Project
from repro.runners.seen import Seen
from repro.runners.world.edited import at_stake, fenced
from repro.runners.world.observing import Sightings, on_this_machine
from repro.runners.world.plan import Plan
from repro.runners.world.planning import Planner
from repro.runners.world.variables import essential, inherited
from repro.scenario.model import Scenario

# What an overlay says to a rename by compiled code, at a mount within the project, and to another owner's file.
_HINDRANCES = (errno.EXDEV, errno.EBUSY, errno.EROFS, errno.EOVERFLOW)


class LocalPlace:
    name = "local"
    isolated = False
    # macOS's system libraries do not survive a fork.
    can_fork = sys.platform == "linux"

    def __init__(self) -> None:
        self._planner = Planner()

    def target(self, python: str, scenario: Scenario) -> Target:
        if settings := scenario.container_settings:
            raise BadInput(
                f"{scenario.name} sets {', '.join(settings)}, which only a container can honour.",
                "Run it with --runner docker (`repro doctor` says what that needs), or remove the setting.",
            )
        return interpreters.find(python).target

    def identity(self, scenario: Scenario) -> str:
        world = self._planner.ability.scratch_in is None, os.environ.get("REPRO_SHARE")
        return cache.digest(essential(), world, platform.release(), devices.identity(scenario, self.gpus()))

    def capacity(self, scenario: Scenario) -> int:
        # A user's code may hard-code a port or a path.
        return processors() if scenario.model and not given_to(scenario, self.gpus()) else 1

    def gpus(self) -> Gpus:
        return host_gpus()

    def environment(self, job: Job) -> Environment:
        if job.lock.target.existing:
            from repro.envs.listings.existing import as_it_is

            return as_it_is(job.lock)
        self.target(job.lock.target.minor, job.scenario)
        return environment_of(job.lock, interpreters.for_target(job.lock.target).path)

    def inside(self, path: Path) -> str:
        return str(path)

    def variables(self, job: Job) -> dict[str, str]:
        return inherited() | devices.local_variables(job.scenario, self.gpus())

    def stage(self, project: Project, folder: Path) -> None:
        self._planner.stage(project, folder)

    def world(self, job: Job, staged: Path | None) -> Plan:
        plan = self._planner.plan(job, inherited() | job.scenario.env, staged)
        plan = _around(Path(job.lock.target.existing), plan) if job.lock.target.existing else plan
        if staged and (edited := job.inputs.edited):
            return fenced(self._planner.covering(plan, at_stake(plan, edited)), edited)
        return plan

    def widen(self, job: Job, sightings: Sightings, outcome: Outcome, plan: Plan) -> bool:
        beyond = [*sightings.escaped, *(path for path in sightings.refused if plan.fence and path[:1] == "/")]
        if plan.covers and self._planner.cover_too(beyond, plan):
            return True
        if outcome.passed:
            return False
        if plan.fence and (refused := [*sightings.refused, *sightings.escaped]):
            raise Untestable(
                f"edited code may not change {refused[0]} on this machine. Have the job write within its project"
                if refused[0][:1] == "/"
                else f"edited code may not start {refused[0]} on this machine, which has no Landlock. Use Docker"
            )
        if refused := [*sightings.refused, *sightings.escaped]:
            raise Untestable(
                f"it writes to {refused[0]}, which is not its own. Use a path within the project, relative to it, "
                "or name that one in `share`"
            )
        project, is_hindered = job.inputs.project, any(outcome.said(os.strerror(number)) for number in _HINDRANCES)
        if project and is_hindered and not plan.source and self._planner.copy_instead(project):
            return True
        if plan.covers and os.geteuid() and outcome.said(os.strerror(errno.EOVERFLOW)):
            raise Untestable(
                "it changes a file of another user or group, which an overlay cannot. "
                "Name that folder in `share`, or set REPRO_OVERLAY=0"
            )
        return False

    def seen(self, sightings: Sightings, job: Job, plan: Plan, started: int) -> Seen:
        return replace(on_this_machine(sightings, job, plan, started), why_copy=self._planner.ability.why_not)

    def sharing_key(self, job: Job) -> str | None:
        return None if job.lock.target.existing else self.name

    def open(self, launch: Launch) -> "Process":
        return Process(launch.command, launch.variables)

    def finished(self, job: Job, environment: Environment, reply: Mapping[str, object]) -> None:
        """A local trial keeps its own bytecode, so there is nothing to learn."""

    def close(self) -> None:
        self._planner.close()


def _around(interpreter: Path, plan: Plan) -> Plan:
    """For a trial in a user's own environment: it sees that, even in the project, and cannot change it."""
    from repro.envs.listings.existing import prefix_around

    if (prefix := prefix_around(interpreter)) is None:
        return plan
    real = prefix.resolve()
    if not plan.covers:
        return replace(plan, guarded=(*plan.guarded, str(real)))
    places = (Path(plan.root or "/", name) for name in plan.hidden)
    holds = [real.is_relative_to(place.resolve()) for place in places]
    hidden = tuple(name for name, is_its in zip(plan.hidden, holds, strict=True) if not is_its)
    is_covered = any(real.is_relative_to(folder) for folder in plan.covers)
    return replace(plan, hidden=hidden, covers=plan.covers if is_covered else (*plan.covers, str(real)))


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
