"""The runner whose trials run on a cluster's workers."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar, cast

from repro import progress
from repro.envs import cache, holdings
from repro.envs.gpus import Gpus
from repro.envs.lock import Target
from repro.errors import MachineTrouble, Untestable
from repro.runners.dask import messages, placement, worker
from repro.runners.dask.members import Member, Members
from repro.runners.dask.messages import Lost, Terms, pack
from repro.runners.dask.parcels import Outbox, with_passed_variables
from repro.runners.job import Cancelled, Job
from repro.runners.outcome import Outcome
from repro.runners.seen import Seen
from repro.scenario.model import Scenario

T = TypeVar("T")
_MOST_LOSSES = 4


@dataclass(frozen=True)
class _Agreed:
    identity: str
    capacities: dict[str, int]
    """By machine. One that joins later runs one trial at a time."""


class ClusterRunner:
    def __init__(self, members: Members, share_machines: bool, is_auto: bool = False) -> None:
        members.gather()
        assert members.kind is not None
        self.name = members.kind[0]
        self._members = members
        self._share_machines = share_machines
        self._is_auto = is_auto
        self._outbox = Outbox()
        self._asking = threading.RLock()
        self._targets: dict[tuple[str, str], Target] = {}
        self._agreed: dict[str, _Agreed] = {}
        self._measuring: dict[int, Member] = {}
        self._lacking_since: dict[int, float] = {}
        count = len(members.present)
        progress.note(f"Trials go to {count} worker{'s' * (count != 1)} of {members.scheduler.address}.")

    def target(self, python: str, scenario: Scenario) -> Target:
        key = python, scenario.model_dump_json()
        with self._asking:
            if key not in self._targets:
                found = self._ask_all(scenario, lambda member: member.ask(messages.FindTarget(python, scenario)))
                # A lock for the oldest Python and platform installs on all of them.
                oldest = min(found.values(), key=lambda target: [*map(int, target.python.split(".")), target.platform])
                if scenario.image:
                    for held in self._ask_all(scenario, lambda one: one.ask(messages.FindHoldings(oldest))).values():
                        holdings.keep(oldest, held)
                if oldest.image and self._builds_unconfined:
                    oldest = replace(oldest, image=None)
                self._targets[key] = (
                    replace(oldest, platform=self._members.platform) if self.name == "local" else oldest
                )
            return self._targets[key]

    @cached_property
    def _builds_unconfined(self) -> bool:
        """Whether this machine lacks the Docker that its workers have, and nobody asked for it by name."""
        from repro.runners.docker.choosing.readiness import obstacle

        if found := self._is_auto and obstacle(()):
            progress.note(
                f"Packages without wheels are built on this machine, with no sandbox, because {found.reason}."
            )
        return bool(found)

    def identity(self, scenario: Scenario) -> str:
        return self._terms(scenario).identity

    def capacity(self, scenario: Scenario) -> int:
        capacities = self._terms(scenario).capacities
        with self._members.changed:
            return max(placement.places(self._able(scenario), capacities), 1)

    def gpus(self) -> Gpus:
        return Gpus()

    def width(self, scenario: Scenario) -> int:
        capacities = self._terms(scenario).capacities
        with self._members.changed:
            free = [member for member in self._able(scenario) if not member.other_tasks]
            return max(placement.places(free, capacities), 1)

    def prepare(self, job: Job) -> None:
        """Which worker needs the layers is not known until one is free."""
        wanted, most = job.scenario.gpu_count, self._members.most_gpus
        if wanted > most and not job.scenario.emulate_devices:
            emulation = " (`emulate_devices: true` emulates them)" if job.scenario.model else ""
            raise Untestable(
                f"it needs {wanted} GPU{'s' * (wanted > 1)}, and no worker has more than {most}{emulation}"
            )

    def run(self, job: Job, cancel: threading.Event) -> Outcome:
        self.prepare(job)
        question, parcels = self._outbox.question(job)
        troubled: set[Member] = set()
        for tries_left in reversed(range(_MOST_LOSSES)):
            with self._taken(job, cancel) as member:
                try:
                    self._deliver(member, parcels, cancel)
                    return self._run_on(member, question, cancel)
                except Lost as loss:
                    self._members.lose(member)
                    reason = f"{member.address}{f': {loss}' if loss.args else ''}"
                except MachineTrouble as trouble:
                    troubled.add(member)
                    with self._members.changed:
                        member.troubled_at = time.monotonic()
                        if not tries_left or troubled.issuperset(self._able(job.scenario)):
                            raise
                    progress.note(f"{trouble.cause} Trying another worker.")
        raise MachineTrouble(
            f"A trial found no worker that lasted, in {_MOST_LOSSES} tries. The last was {reason}",
            "Look at the workers' logs, and at their memory. The same command then resumes.",
        )

    def finds_the_same(self, job: Job, seen: Seen, resuming: bool) -> bool:
        """Any worker might have run it."""
        question = messages.FindsTheSame(replace(seen, project=()), resuming)
        has_any = seen.outside or seen.shared or seen.variables
        return not has_any or all(self._ask_all(job.scenario, lambda member: member.ask(question)).values())

    def close(self) -> None:
        self._members.close()
        self._outbox.close()

    def _deliver(self, member: Member, parcels: tuple[messages.Parcel, ...], cancel: threading.Event) -> None:
        if new := tuple(parcel for parcel in parcels if parcel not in member.parcels):
            for parcel in member.ask(messages.Lacks(new)):
                if cancel.is_set():
                    raise Cancelled
                member.send(parcel, self._outbox.archive(parcel))
            member.parcels.update(new)

    def _run_on(self, member: Member, question: messages.Run, cancel: threading.Event) -> Outcome:
        scheduler, key = member.scheduler, f"trial-{member.token}-{os.urandom(4).hex()}"
        arguments = member.address, key, worker.trial, member.token, pack(question)
        answer = scheduler.task(*arguments, give_up=lambda: cancel.is_set() or member.gone)
        if answer is None and not member.gone:
            scheduler.call(member.address, worker.end_trial, member.token, key)
            raise Cancelled
        try:
            if answer is None:
                raise Cancelled
            outcome = cast(Outcome, member.read(answer))
        except Cancelled:
            raise (Cancelled if cancel.is_set() else Lost) from None
        member.layers.update(placement.layer_name(pin, question.job.lock) for pin in question.job.lock.pins)
        disk, is_starved = outcome.machine.disk_free, outcome.machine.memory_kills and not question.job.scenario.memory
        if not outcome.passed and (is_starved or (disk is not None and disk < 1 << 20)):
            member.troubled_at = time.monotonic()  # The trial is about to be tried again, and should be elsewhere.
        return outcome

    @contextmanager
    def _taken(self, job: Job, cancel: threading.Event) -> Iterator[Member]:
        members, capacities = self._members, self._terms(job.scenario).capacities
        with members.changed:
            while True:
                if cancel.is_set():
                    raise Cancelled
                every, able = list(members.present.values()), self._able(job.scenario)
                room = {each.facts.machine: len(every) for each in every} if self._share_machines else capacities
                if member := placement.choose(able, every, room, job.lock):
                    break
                self._wait(job.scenario, bool(able))
            self._lacking_since.pop(self._gpus(job.scenario), None)
            member.busy = True
        try:
            yield member
        finally:
            with members.changed:
                member.busy = False
                members.changed.notify_all()

    def _wait(self, scenario: Scenario, are_busy: bool) -> None:
        gpus = self._gpus(scenario)
        if are_busy:
            self._lacking_since.pop(gpus, None)
        since = None if are_busy else self._lacking_since.setdefault(gpus, time.monotonic())
        self._members.wait(since, f"a worker with {gpus} GPU{'s' * (gpus > 1)}" if gpus else "any worker")
        if scenario.metric and (lost := self._measuring.get(gpus)) and lost.gone:
            raise MachineTrouble(
                f"The worker {lost.address}, on which {scenario.metric.name} was measured, is lost.",
                "Another worker's numbers would not compare. Run the same command again.",
            )

    def _gpus(self, scenario: Scenario) -> int:
        """Emulation is for a cluster without GPUs. A search must not mix it with the real thing."""
        return scenario.gpu_count if scenario.gpu_count <= self._members.most_gpus else 0

    def _able(self, scenario: Scenario) -> list[Member]:
        gpus = self._gpus(scenario)
        able = [member for member in self._members.present.values() if member.facts.gpus >= gpus]
        if not scenario.metric or not able:
            return able
        # In an order that a resumed run repeats.
        chosen = self._measuring.setdefault(gpus, min(able, key=lambda member: (member.facts.machine, member.address)))
        return [] if chosen.gone else [chosen]

    def _terms(self, scenario: Scenario) -> _Agreed:
        key = scenario.model_dump_json()
        if key not in self._agreed:
            with self._asking:
                if key not in self._agreed:
                    self._agreed[key] = self._agree(with_passed_variables(scenario))
        return self._agreed[key]

    def _agree(self, scenario: Scenario) -> _Agreed:
        """Like workers add nothing to the identity, so trials are reused however many of them there are."""
        terms: dict[Member, Terms] = self._ask_all(scenario, lambda member: member.ask(messages.GiveTerms(scenario)))
        measured_on = [member.facts.machine for member in terms if scenario.metric]
        identity = cache.digest(
            "cluster", sorted({each.identity for each in terms.values()}), measured_on, scenario.env
        )
        return _Agreed(identity, {member.facts.machine: each.capacity for member, each in terms.items()})

    def _ask_all(self, scenario: Scenario, ask: Callable[[Member], T]) -> dict[Member, T]:
        """The answers of the able workers that give one. Raises only if none does."""
        while True:
            with self._members.changed:
                while not (able := self._able(scenario)):
                    self._wait(scenario, False)
            pool = ThreadPoolExecutor(32)
            promises = {member: pool.submit(ask, member) for member in able}
            pool.shutdown(wait=False)
            answers, trouble = {}, None
            for member, promise in promises.items():
                try:
                    while not promise.done() and not member.gone:
                        with suppress(TimeoutError):
                            promise.exception(0.2)
                    answers[member] = promise.result(0)
                except (Lost, TimeoutError):
                    self._members.lose(member)
                except MachineTrouble as error:
                    member.troubled_at = time.monotonic()
                    trouble = error
            if answers:
                return answers
            if trouble:
                raise trouble
