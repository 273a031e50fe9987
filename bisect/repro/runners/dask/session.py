"""One run's process on a worker, with that machine's runner and cache. It speaks as an agent does.

When its stdin closes, because the run is over or the worker was killed, it ends everything that it started.
"""

import json
import os
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from repro import progress
from repro.envs import cache, interpreters, uv
from repro.envs.gpus import host_gpus
from repro.envs.holdings import held_by
from repro.errors import MachineTrouble, ReproError
from repro.runners.choice import RunnerName, open_runner
from repro.runners.dask import messages, parcels
from repro.runners.dask.messages import Answer, Facts, Terms, pack, unpack
from repro.runners.job import Cancelled, Runner
from repro.runners.outcome import Outcome
from repro.runners.upkeep import upkeep
from repro.runners.world.observing import is_unchanged


class _Notes(progress.Progress):
    def __init__(self) -> None:
        self.waiting: list[str] = []

    def note(self, text: str) -> None:
        self.waiting.append(text)

    def take(self) -> tuple[str, ...]:
        taken, self.waiting = self.waiting, []
        return tuple(taken)


class _Session:
    def __init__(self) -> None:
        self.replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self.notes = _Notes()
        progress.show_with(self.notes)
        self.runner: Runner | None = None
        self.inbox: str | None = None
        self.cancels: dict[int, threading.Event] = {}
        self.replying = threading.Lock()
        self.installers = ThreadPoolExecutor(16)

    def serve(self) -> None:
        for line in sys.stdin.buffer:
            if not line.endswith(b"\n"):
                break
            request = json.loads(line)
            if "cancel" in request:
                self.cancels.get(request["cancel"], threading.Event()).set()
            else:
                self.cancels[request["id"]] = threading.Event()
                threading.Thread(target=self.reply, args=(request["id"], request["question"]), daemon=True).start()

    def reply(self, identifier: int, question: str) -> None:
        value, problem = None, None
        try:
            value = self.answer(unpack(question), self.cancels[identifier])
        except (ReproError, Cancelled) as error:
            problem = error
        except Exception as error:
            problem = MachineTrouble(f"{type(error).__name__}: {error}", "Check that machine's disk and memory.")
        del self.cancels[identifier]
        body = {"answer": pack(Answer(value, problem, self.notes.take()))}
        with self.replying, suppress(OSError):
            self.replies.write(json.dumps({"id": identifier, "body": body}).encode() + b"\n")
            self.replies.flush()

    def answer(self, question: messages.Question[Any], cancel: threading.Event) -> object:
        if isinstance(question, messages.Open):
            return self.open(question)
        assert self.runner is not None
        match question:
            case messages.FindTarget(python, scenario):
                return self.runner.target(python, scenario)
            case messages.FindHoldings(target):
                return tuple(held_by(target).values())
            case messages.GiveTerms(scenario):
                return Terms(self.runner.identity(scenario), self.runner.capacity(scenario))
            case messages.FindsTheSame(seen, resuming):
                return is_unchanged(seen, resuming)
            case messages.Lacks(wanted):
                return tuple(parcel for parcel in wanted if not parcels.keep(parcel))
            case messages.Unpack(parcel, archive):
                parcels.unpack(parcel, archive)
                return None
            case messages.Run():
                return self.run(self.runner, question, cancel)
        raise TypeError(question)

    def open(self, question: messages.Open) -> Facts:
        own = os.environ.get("REPRO_RUNNER", "").strip().lower()
        name = own if question.runner == "auto" and own in ("local", "docker") else question.runner
        self.runner = open_runner(cast(RunnerName, name), question.scenarios)
        self.inbox = str(cache.scratch_folder("received"))
        layers = frozenset(entry.rpartition("-")[0] for entry in os.listdir(cache.area("layers")))
        return Facts(self.runner.name, interpreters.host_platform(), _machine(), len(host_gpus()), layers, self.inbox)

    def run(self, runner: Runner, question: messages.Run, cancel: threading.Event) -> Outcome:
        job = parcels.arrived(question)
        # A download goes on after its trial is cancelled, but does not hold up the next trial.
        installed = self.installers.submit(runner.prepare, job)
        while not wait([installed], timeout=0.1).done:
            if cancel.is_set():
                raise Cancelled
        installed.result()
        outcome = runner.run(job, cancel)
        return replace(outcome, seen=outcome.seen and replace(outcome.seen, is_live=False))

    def close(self) -> None:
        for cancel in list(self.cancels.values()):
            cancel.set()
        with uv.stopped():
            if self.runner:
                self.runner.close()
        if self.inbox:
            shutil.rmtree(self.inbox, ignore_errors=True)


def _machine() -> str:
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/net')}"
    except OSError:
        return socket.gethostname()


def main() -> None:
    session = _Session()
    try:
        with upkeep():
            try:
                session.serve()
            finally:
                session.close()
    except ReproError as error:
        print(error.cause, file=sys.stderr, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
