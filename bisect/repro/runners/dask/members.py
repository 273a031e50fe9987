"""Follows which workers there are, and keeps a session of this run open on each."""

import contextvars
import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from repro import progress
from repro.errors import BadInput, MachineTrouble, ReproError
from repro.runners.dask import messages, worker
from repro.runners.dask.messages import Answer, Facts, Lost, Parcel, Question, pack, unpack
from repro.runners.dask.scheduler import Scheduler
from repro.runners.job import Cancelled
from repro.scenario.model import Scenario
from repro.scenario.values import parse_seconds

T = TypeVar("T")
WAIT_VARIABLE = "REPRO_WORKER_WAIT"
_POLL_SECONDS = 0.5
_CHUNK_BYTES = 8 << 20
_MOST_JOINS = 4
_STRAGGLER_SECONDS = 10


@dataclass(eq=False)
class Member:
    """A worker with a session of this run."""

    scheduler: Scheduler
    address: str
    token: str = field(default_factory=lambda: f"repro-session-{os.urandom(8).hex()}")
    facts: Facts = field(init=False)
    lease: object = None
    layers: set[str] = field(default_factory=set)
    parcels: set[Parcel] = field(default_factory=set)
    busy: bool = False
    other_tasks: int = 0
    troubled_at: float | None = None
    """When its machine last failed a trial, by time.monotonic()."""
    gone: bool = False

    def ask(self, question: Question[T]) -> T:
        return cast(T, self.read(self.scheduler.call(self.address, worker.ask, self.token, pack(question))))

    def send(self, parcel: Parcel, archive: Path) -> None:
        arrival = f"{self.facts.inbox}/{os.urandom(8).hex()}"
        with (
            progress.Activity(f"sending {parcel.name.rpartition('-')[0]} to {self.address}"),
            archive.open("rb") as file,
        ):
            while chunk := file.read(_CHUNK_BYTES):
                self.read(self.scheduler.call(self.address, worker.receive, arrival, chunk))
            self.ask(messages.Unpack(parcel, arrival))

    def read(self, text: str) -> object:
        answer: Answer = unpack(text)
        for note in answer.notes:
            progress.note(f"{self.address}: {note}")
        if isinstance(answer.error, MachineTrouble | BadInput):
            raise type(answer.error)(f"On the worker {self.address}: {answer.error.cause}", answer.error.next_step)
        if answer.error:
            raise answer.error
        return answer.value

    def end(self) -> None:
        with suppress(Lost):
            self.scheduler.call(self.address, worker.end, self.token)
        self.lease = None


class Members:
    """Read and change them only while holding `changed`."""

    def __init__(self, scheduler: Scheduler, runner: str, scenarios: tuple[Scenario, ...]) -> None:
        self.scheduler = scheduler
        self.changed = threading.Condition()
        self.present: dict[str, Member] = {}
        self.most_gpus = 0
        """Of any worker so far, present or lost."""
        self.kind: tuple[str, str] | None = None
        """The runner and the kind of machine that this run uses."""
        self.platform = ""
        """The oldest platform among the first members. Locks are made for it."""
        self._opening = messages.Open(runner, scenarios)
        self._joining: set[str] = set()
        self._joins: Counter[str] = Counter()
        self._refusal: ReproError | None = None
        self._trouble: MachineTrouble | None = None
        self._closed = threading.Event()
        self._caller = contextvars.copy_context()  # Dask's own threads do not know whose progress to show.

    def gather(self) -> None:
        """Waits for the workers that are there, or else for a first one, and settles on the commonest kind."""
        self.patience = _patience()
        self._look()
        threading.Thread(target=self._follow, daemon=True).start()
        with self.changed:
            since = time.monotonic()
            while not self.present:
                if self._refusal and not self._joining:
                    raise self._refusal
                self.wait(None if self._joining else since, "any worker")
            self.changed.wait_for(lambda: not self._joining, _STRAGGLER_SECONDS)
            members = list(self.present.values())
            kinds = Counter(_kind(member.facts) for member in members)
            self.kind = max(sorted(kinds), key=kinds.__getitem__, default=None)
            if self.kind is None:
                raise MachineTrouble("The workers left as the run began.", "The same command resumes.")
            self.platform = min((m.facts.platform for m in members if _kind(m.facts) == self.kind), key=_glibc)
            for member in members:
                self._admit(member)

    def wait(self, lacking_since: float | None, what: str) -> None:
        """Waits a moment for a change. Raises once `what` has been lacking for too long."""
        if self._closed.is_set():
            raise Cancelled
        if self._trouble:
            raise self._trouble
        if lacking_since is not None and time.monotonic() - lacking_since > self.patience:
            raise MachineTrouble(
                f"The scheduler at {self.scheduler.address} has been without {what} for {self.patience:g} s.",
                f"Start one with `dask worker`, or wait longer with {WAIT_VARIABLE}. The same command then resumes.",
            )
        with progress.Activity(f"waiting for {what}") if lacking_since is not None else nullcontext():
            self.changed.wait(0.2)

    def lose(self, member: Member) -> None:
        """If its worker is still there, it gets a new session."""
        with self.changed:
            if not member.gone:
                member.gone, member.lease = True, None
                self.present.pop(member.address, None)
                if not self._closed.is_set():
                    said = f"The worker {member.address} is lost. What it was running runs again."
                    self._caller.copy().run(progress.note, said)
                self.changed.notify_all()

    def close(self) -> None:
        self._closed.set()
        with self.changed:
            members = list(self.present.values())
        ending = ThreadPoolExecutor(32)
        promises = [ending.submit(member.end) for member in members]
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        for promise in promises:
            with suppress(TimeoutError):  # A session that does not hear this ends when the connection does.
                promise.result(max(deadline - time.monotonic(), 0))
        self.scheduler.close()
        ending.shutdown(wait=False)

    def _follow(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self._look()
            except MachineTrouble as trouble:
                with self.changed:
                    self._trouble = trouble
                    for member in self.present.values():
                        member.gone = True
                    self.present.clear()
                return

    def _look(self) -> None:
        with self.changed:
            known = list(self.present.values())
        tasks = self.scheduler.tasks()
        with self.changed:
            for member in known:
                if member.address not in tasks:
                    self.lose(member)
                member.other_tasks = sum(member.token not in str(key) for key in tasks.get(member.address, ()))
            for address in self._joins.keys() - tasks.keys():
                del self._joins[address]  # A worker that is restarted may come back at the same address.
            for address in tasks.keys() - self.present.keys() - self._joining:
                if self._joins[address] < _MOST_JOINS:
                    self._joins[address] += 1
                    self._joining.add(address)
                    threading.Thread(target=self._join, args=(address,), daemon=True).start()
            self.changed.notify_all()

    def _join(self, address: str) -> None:
        member = Member(self.scheduler, address)
        refusal: ReproError | None = None
        try:
            if (theirs := self.scheduler.call(address, worker.dialect)) != messages.DIALECT:
                raise BadInput(f"The worker {address} has {theirs}, and this is {messages.DIALECT}.", _SAME_EVERYWHERE)
            member.lease = self.scheduler.leave_token(address, member.token)
            self.scheduler.call(address, worker.start, member.token)
            member.facts = member.ask(self._opening)
            member.layers = set(member.facts.layers)
        except Lost as loss:
            refusal = MachineTrouble(f"The worker {address} cannot start a session: {loss}", _SAME_EVERYWHERE)
        except ReproError as error:
            refusal = error
        with self.changed:
            self._joining.discard(address)
            if refusal:
                self._refuse(member, refusal)
            else:
                self.present[address] = member
                self._admit(member)
            self.changed.notify_all()

    def _admit(self, member: Member) -> None:
        """Trials on unlike machines could differ for that reason alone."""
        if self.kind is None:
            return
        facts = member.facts
        if _kind(facts) != self.kind or (facts.runner == "local" and _glibc(facts.platform) < _glibc(self.platform)):
            del self.present[member.address]
            unlike = f"runs {facts.runner} on {facts.platform}, unlike the others"
            self._refuse(member, MachineTrouble(f"The worker {member.address} {unlike}."))
        else:
            self.most_gpus = max(self.most_gpus, facts.gpus)

    def _refuse(self, member: Member, refusal: ReproError) -> None:
        self._refusal, self._joins[member.address], member.lease = refusal, _MOST_JOINS, None
        if not self._closed.is_set() and (self.present or self._joining):
            self._caller.copy().run(progress.note, f"{refusal.cause} It gets no trials.")


_SAME_EVERYWHERE = "Install the same repro-bisect[cluster], on the same Python, here and on every worker."


def _kind(facts: Facts) -> tuple[str, str]:
    return facts.runner, facts.platform.partition("_2_")[0]


def _glibc(platform: str) -> int:
    return int(platform.partition("_2_")[2] or 0)


def _patience() -> float:
    try:
        return parse_seconds(os.environ.get(WAIT_VARIABLE) or 60)
    except ValueError as error:
        raise BadInput(f"{WAIT_VARIABLE}: {error}.") from None
