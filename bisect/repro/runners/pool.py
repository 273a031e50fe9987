"""The runner that the local machine and Docker share: a pool of agents, reused where that is safe."""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from repro import progress
from repro.envs import cache, tampering
from repro.envs.environments import Environment
from repro.envs.gpus import Gpus, given_to
from repro.envs.lock import Target
from repro.errors import MachineTrouble, Untestable
from repro.runners import devices, requests
from repro.runners.agents import Agent
from repro.runners.job import Cancelled, Job
from repro.runners.outcome import Outcome
from repro.runners.parents import Parent, keeps_subject, modules_ahead
from repro.runners.place import PAYLOAD, Launch, Place
from repro.runners.project import Project
from repro.runners.seen import Seen
from repro.runners.world.observing import Sightings, is_unchanged
from repro.runners.world.plan import Plan
from repro.scenario.model import Scenario

# Each may hold torch in memory.
_MOST_IDLE_PARENTS = 3
_MOST_WIDENINGS = 8


class AgentRunner:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.name = place.name
        self._guard = threading.RLock()
        self._parents: list[Parent] = []
        self._open: set[Agent] = set()
        self._copies: dict[Project, Path] = {}
        self._left_out: dict[str, list[str]] = defaultdict(list)
        self._told: set[str] = set()
        self._closed = False

    def target(self, python: str, scenario: Scenario) -> Target:
        return self.place.target(python, scenario)

    def identity(self, scenario: Scenario) -> str:
        return self.place.identity(scenario)

    def capacity(self, scenario: Scenario) -> int:
        return self.place.capacity(scenario)

    def gpus(self) -> Gpus:
        return self.place.gpus()

    def width(self, scenario: Scenario) -> int:
        return 1

    def prepare(self, job: Job) -> None:
        devices.check(job.scenario, job.lock, self.gpus())
        self.place.environment(job)

    def run(self, job: Job, cancel: threading.Event) -> Outcome:
        devices.check(job.scenario, job.lock, self.gpus())
        for _ in range(_MOST_WIDENINGS):
            if outcome := self._try(job, cancel):
                return outcome
        raise Untestable("it keeps writing through links that lead out of its world. Name their targets in `share`")

    def finds_the_same(self, job: Job, seen: Seen, resuming: bool) -> bool:
        return is_unchanged(seen, resuming)

    def _try(self, job: Job, cancel: threading.Event) -> Outcome | None:
        """None if its world was too narrow."""
        environment = self.place.environment(job)
        plan = self._world(job, environment)
        sharing = self.place.sharing_key(job) if job.start == "warm" else None
        started = time.time_ns()
        with self._shared(job, environment, sharing) if sharing else self._own(job, environment) as (agent, fork):
            if cancel.is_set():
                raise Cancelled
            reply = agent.ask(requests.request_for(job, environment, self.place, plan, fork), cancel)
        is_exposed = not self.place.isolated and not plan.covers
        if reply["installs"] or (is_exposed and environment.discard_if_changed()):
            raise Untestable(f"it installs or removes packages in its environment, or changes them: {tampering.ADVICE}")
        self.place.finished(job, environment, reply)
        outcome = requests.outcome_of(reply, job, self.place, bool(sharing) and (fork or self.place.isolated))
        sightings = Sightings(**reply["seen"])
        if self.place.widen(job, sightings, outcome, plan):
            return None
        return replace(outcome, seen=self.place.seen(sightings, job, plan, started))

    def _world(self, job: Job, environment: Environment) -> Plan:
        plan = self.place.world(job, self._copy_of(job.inputs.project) if job.inputs.project else None)
        shadowing = requests.shadowing(job, requests.subject_modules(job, environment))
        for entry in set(shadowing) - self._told:
            self._told.add(entry)
            progress.note(f"Trials do not see the project's {entry}, which would shadow {job.subject}.")
        return replace(plan, hidden=(*plan.hidden, *shadowing))

    def close(self) -> None:
        with self._guard:
            self._closed = True
            closing = [threading.Thread(target=self._end, args=(agent,)) for agent in self._open]
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join()
        self.place.close()
        for copy in self._copies.values():
            shutil.rmtree(copy, ignore_errors=True)

    @contextmanager
    def _own(self, job: Job, environment: Environment) -> Iterator[tuple[Agent, bool]]:
        agent = self._start(job, environment)
        try:
            yield agent, job.start != "plain" and job.scenario.model is not None and self._may_fork(job)
        finally:
            self._end(agent)

    @contextmanager
    def _shared(self, job: Job, environment: Environment, sharing: str) -> Iterator[tuple[Agent, bool]]:
        parent = self._parent_for(job, environment, sharing)
        assert parent.agent is not None
        try:
            yield parent.agent, parent.forks
        finally:
            with self._guard:
                parent.users -= 1
                surplus = [idle for idle in self._parents if not idle.users][:-_MOST_IDLE_PARENTS]
                self._parents = [kept for kept in self._parents if kept not in surplus]
            for idle in surplus:
                if idle.agent:
                    self._end(idle.agent)

    def _may_fork(self, job: Job) -> bool:
        return self.place.can_fork and not given_to(job.scenario, self.gpus())

    def _parent_for(self, job: Job, environment: Environment, sharing: str) -> Parent:
        workload = requests.workload_of(job, self.place) if self._may_fork(job) else None
        ahead = modules_ahead(job, environment) if self._may_fork(job) else []
        given = requests.agent_variables(job, self.place)
        key = cache.digest(
            sharing, given, job.lock.target, ahead, workload is not None, job.subject, keeps_subject(job)
        )
        while True:
            with self._guard:
                alike = [parent for parent in self._parents if parent.key == key]
                serving = next((each for each in alike if each.ready.is_set() and each.serves(environment)), None)
                starting = next(
                    (each for each in alike if not each.ready.is_set() and _may_serve(each, environment)), None
                )
                if serving or not starting:
                    parent = serving or Parent(key, environment)
                    parent.users += 1
                    self._parents = [*(other for other in self._parents if other is not parent), parent]
                    break
            starting.ready.wait()
        if not serving:
            try:
                parent.agent = self._start(job, environment)
                if workload or ahead:
                    world = asdict(self.place.world(job, None))
                    self._warm(parent, job, {"import_ahead": ahead, "workload": workload, "world": world})
            except BaseException:
                parent.users -= 1
                raise
            finally:
                parent.ready.set()
        return parent

    def _warm(self, parent: Parent, job: Job, request: dict[str, object]) -> None:
        assert parent.agent is not None
        modules = [] if keeps_subject(job) else requests.subject_modules(job, parent.environment)
        # An import that hangs or crashes must do so inside a trial, where it is a verdict.
        watchdog = threading.Timer(min(job.scenario.timeout + 30, 300), self._end, (parent.agent,))
        watchdog.daemon = True
        watchdog.start()
        with suppress(MachineTrouble):
            answer = parent.agent.ask(request | {"subject_modules": modules, "except": self._left_out[parent.key]})
            parent.forks, parent.names = answer["usable"], frozenset(answer["names"])
            if answer["draws_subject"] and answer["draws_subject"].partition(".")[0] not in modules:
                self._left_out[parent.key].append(answer["draws_subject"])
        watchdog.cancel()
        if not parent.forks:
            self._end(parent.agent)
            parent.agent = self._start(job, parent.environment)

    def _start(self, job: Job, environment: Environment) -> Agent:
        inside = self.place.inside
        command = [f"{inside(environment.path)}/bin/python", inside(PAYLOAD / "startup/_repro_agent.py")]
        project = self._copy_of(job.inputs.project) if job.inputs.project else None
        variables = requests.agent_variables(job, self.place)
        agent = Agent(self.place.open(Launch(job, environment, project, command, variables)))
        with self._guard:
            self._open.add(agent)
            closed = self._closed
        if closed:
            self._end(agent)
            raise Cancelled
        return agent

    def _end(self, agent: Agent) -> None:
        agent.channel.close()
        with self._guard:
            self._open.discard(agent)

    def _copy_of(self, project: Project) -> Path:
        """The files as they were at the start, so that an edit during the run cannot change its trials."""
        with self._guard, cache.disk_errors():
            if self._closed:
                raise Cancelled
            if project not in self._copies:
                copy = cache.scratch_folder("projects")
                try:
                    self.place.stage(project, copy)
                except BaseException:  # A script that a full disk left empty would pass.
                    shutil.rmtree(copy, ignore_errors=True)
                    raise
                self._copies[project] = copy
            return self._copies[project]


def _may_serve(starting: Parent, environment: Environment) -> bool:
    """A parent that is still importing is worth waiting for if at least its heavy layer is the right one."""
    return starting.environment.provider("torch") == environment.provider("torch")
