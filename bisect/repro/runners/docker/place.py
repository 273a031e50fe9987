"""Runs agents in containers. The cache's layers are mounted on a base image, so a point costs no build."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from repro.envs import cache
from repro.envs.environments import Environment, environment_of
from repro.envs.gpus import Gpus, given_to, host_gpus
from repro.envs.holds import Hold
from repro.envs.index_settings import index_settings
from repro.envs.lock import Lock, Pin, Target
from repro.errors import MachineTrouble, Untestable
from repro.runners import devices
from repro.runners.docker import bytecode, confinement, layered, stored, views
from repro.runners.docker.bases import Base, Bases
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.gpus import offers_gpus
from repro.runners.job import Cancelled, Job
from repro.runners.local import processors
from repro.runners.outcome import Outcome
from repro.runners.place import Launch
from repro.runners.project import Project
from repro.runners.seen import Seen
from repro.runners.world.observing import Sightings, in_project
from repro.runners.world.plan import Plan
from repro.scenario.model import Scenario

# Each has its own ports and files, but a user's code may want much of the memory.
_MOST_SCRIPTS_AT_ONCE = 4
_MOST_COPIED_SINGLY = 3
_STOPPED = ("Read-only file system", "readonly database", "Permission denied", "cannot be opened")
# A container's first process cannot be killed from inside, and an agent must be: its import may hang as its run dies.
_INIT = "import os, sys; os._exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]) & 255)"


class DockerPlace:
    name = "docker"
    isolated = True
    can_fork = True

    def __init__(self) -> None:
        self.daemon = Daemon()
        self.bases = Bases(self.daemon)
        self.user = confinement.trial_user(self.daemon)
        self._views = views.Views(is_stranger=self.user[0] == confinement.NOBODY)
        self._compiler = bytecode.Compiler()
        self._hold = Hold()
        self._guard = threading.Condition()
        self._containers: list[Container] = []
        self._starting = 0
        self._closed = False
        self._followed: frozenset[str] = frozenset()
        self._seats: dict[int, int] = {}
        self._latest: dict[int, Container] = {}

    def target(self, python: str, scenario: Scenario) -> Target:
        return self.bases.for_scenario(python, scenario).target

    def identity(self, scenario: Scenario) -> str:
        if scenario.image:
            image = [self.bases.of_user(scenario.image, scenario.python).id]
        else:
            # Where only the lock names the Python, the system under it is all that can be said.
            catalog = self.bases.catalog
            image = [each.id for each in catalog.bases(scenario.python or "")[:1] or catalog.every("system")[:1]]
        return cache.digest(image, _passed(scenario), devices.identity(scenario, self.gpus()))

    def capacity(self, scenario: Scenario) -> int:
        if given_to(scenario, self.gpus()):
            return 1
        return processors() if scenario.model else min(processors(), _MOST_SCRIPTS_AT_ONCE)

    def gpus(self) -> Gpus:
        found = host_gpus()
        return found if found and offers_gpus(self.daemon.facts) else Gpus()

    def environment(self, job: Job) -> Environment:
        scenario, base = job.scenario, self.base_of(job)
        if dropped := confinement.unenforced(scenario, self.daemon):
            raise MachineTrouble(
                f"This Docker daemon cannot enforce `{dropped[0]}`.",
                "A rootless daemon needs cgroup v2 with that controller delegated. Or remove the setting.",
            )
        if scenario.cpus and scenario.cpus > (present := self.daemon.facts["NCPU"]):
            raise Untestable(f"it needs {scenario.cpus:g} CPUs, and Docker has {present}")
        if image := layered.image_for(self.bases.catalog, job.lock, base.id):
            stored.mark_used(image.id, self._hold)
            return layered.environment_in(image, job.lock)
        # A pin with no origin and no hashes may stand for what the image holds, which no index need have.
        held = {Pin(each.name, each.version) for each in base.held}
        target = replace(base.target, conda=job.lock.target.conda)
        lock = Lock(target, tuple(pin for pin in job.lock.pins if pin not in held), job.lock.base)
        environment = environment_of(lock, base.executable, base.sees_system, PurePath(views.LAYERS))
        for folder in (*set(environment.layers.values()), environment.path) if self._views.is_stranger else ():
            if not views.is_open(folder):
                views.open_to_all(folder)
        return environment

    def base_of(self, job: Job) -> Base:
        if not job.scenario.image:
            return self.bases.for_target(job.lock.target, job.lock.base)
        base = self.bases.of_user(job.scenario.image, job.scenario.python)
        if base.target.minor != job.lock.target.minor:
            raise Untestable(f"it needs Python {job.lock.target.minor}, and {base.name} has {base.python}")
        return base

    def inside(self, path: Path) -> str:
        return views.inside(path)

    def variables(self, job: Job) -> dict[str, str]:
        scenario, base = job.scenario, self.base_of(job)
        # The user has no entry in /etc/passwd, so libraries must find its name and its home here.
        variables = {"PATH": base.path, "HOME": "/tmp", "USER": "trial", "LANG": "C.UTF-8"}
        variables["REPRO_CONTAINED"] = f"{views.ENVS}/"
        if base.packages is not None:
            variables["REPRO_IMAGE_PACKAGES"] = ":".join((base.target.minor, *base.packages))
            variables["LANG"] = base.variables.get("LANG", variables["LANG"])
        if job.inputs.hub:
            variables["HF_HOME"] = "/tmp/.cache/huggingface"
            variables |= {} if scenario.network else {"HF_HUB_OFFLINE": "1", "TRANSFORMERS_OFFLINE": "1"}
        if scenario.network and index_settings().certificates:
            variables |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), views.CERTIFICATES)
        return variables | _passed(scenario)

    def stage(self, project: Project, folder: Path) -> None:
        self._views.stage(project, folder)

    def world(self, job: Job, staged: Path | None) -> Plan:
        """All that a container can write is its own."""
        plan = Plan(own=("/",), guarded=(views.LINKED,), installed=(views.ENVS, views.LAYERS), in_home={"HOME": "."})
        return replace(plan, source=self.inside(staged), follow_into=tuple(self._followed)) if staged else plan

    def widen(self, job: Job, sightings: Sightings, outcome: Outcome, plan: Plan) -> bool:
        """Once a trial has tried to change what was too heavy to copy, each gets a copy of that too."""
        linked = self._views.linked()
        wanted = {part for part in linked for path in sightings.refused if f"{path}/".startswith(f"{part}/")}
        # Compiled code and other programs are stopped by the mount itself, and need not say where.
        is_stopped = not wanted and not outcome.passed and any(map(outcome.said, _STOPPED))
        if is_stopped or (wanted and len(plan.follow_into) >= _MOST_COPIED_SINGLY):
            wanted = set(linked)
        self._followed = self._followed | wanted
        return not wanted <= set(plan.follow_into)

    def seen(self, sightings: Sightings, job: Job, plan: Plan, started: int) -> Seen:
        return in_project(sightings, job, "container")

    def sharing_key(self, job: Job) -> str | None:
        scenario, inputs = job.scenario, job.inputs
        if any(limit is not None for limit in (scenario.shm_size, scenario.memory, scenario.cpus)):
            return None
        base = self.base_of(job)
        image = layered.image_for(self.bases.catalog, job.lock, base.id)
        seen = inputs.project and hash(inputs.project), inputs.weights, inputs.hub
        seat = self._seats.get(threading.get_ident())
        return cache.digest(
            image.id if image else base.id, seen, scenario.network, given_to(scenario, self.gpus()), seat
        )

    @contextmanager
    def seated(self, job: Job) -> Iterator[None]:
        """Around a trial. Users' trials that run at the same time get different seats, and so different containers."""
        thread = threading.get_ident()
        with self._guard:
            if not job.scenario.model:
                self._seats[thread] = next(seat for seat in count() if seat not in self._seats.values())
        try:
            yield
        finally:
            with self._guard:
                self._seats.pop(thread, None)
                self._latest.pop(thread, None)

    def ran_out_of_memory(self) -> bool:
        """Whether the kernel killed something in the container that this thread's trial started."""
        container = self._latest.get(threading.get_ident())
        return container is not None and container.ran_out_of_memory()

    def config(self, launch: Launch) -> dict[str, Any]:
        job, environment, project, command, variables = launch
        mounts = {views.OWN_CODE: self._own_code_for(job.lock.target), **self._views.of(job, project)}
        if isinstance(environment, layered.ImageEnvironment):
            image = environment.image.id
        else:
            image = self.base_of(job).id
            mounts |= {views.ENVS: cache.area("envs"), views.LAYERS: cache.area("layers")}
        for folder in (cache.area("envs"), cache.area("layers")) if self._views.is_stranger else ():
            if not views.is_open(folder):
                folder.chmod(0o755)
        gpus = given_to(job.scenario, self.gpus())
        config = confinement.confined(image, command, self.user, variables, mounts)
        return confinement.granted(config, job.scenario, gpus, bool(gpus) and self.daemon.maps_users)

    def open(self, launch: Launch) -> Container:
        under_init = [launch.command[0], "-ISc", _INIT, *launch.command]
        return self.start(self.config(launch._replace(command=under_init)))

    def start(self, config: Mapping[str, Any]) -> Container:
        with self._guard:
            if self._closed:
                raise Cancelled
            self._starting += 1
        try:
            container = Container(self.daemon, config)
            with self._guard:
                self._containers = [*(other for other in self._containers if not other.is_gone), container]
                self._latest[threading.get_ident()] = container
            return container
        finally:
            with self._guard:
                self._starting -= 1
                self._guard.notify_all()

    def finished(self, job: Job, environment: Environment, reply: Mapping[str, object]) -> None:
        self._compiler.add(str(reply.get("uncompiled", "")), job.lock.target)

    def close(self) -> None:
        with self._guard:
            self._closed = True
            self._guard.wait_for(lambda: not self._starting)
        for container in self._containers:
            container.close()
        self._compiler.close(finish=not isinstance(sys.exception(), KeyboardInterrupt))
        for container in self._containers:
            container.wait_until_gone()
        self._views.close()
        self._hold.release()
        self.daemon.api.close()

    @cached_property
    def _own_code(self) -> Path:
        return views.own_code()

    def _own_code_for(self, target: Target) -> Path:
        folder = self._own_code
        compiled = folder / f".compiled-{target.minor}"
        if not compiled.exists():
            bytecode.compile_now(folder.rglob("*.py"), target)
            cache.write_whole(compiled, "")
        return folder


def _passed(scenario: Scenario) -> dict[str, str]:
    return {name: os.environ[name] for name in scenario.pass_env if name in os.environ}
