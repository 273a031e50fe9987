"""Takes requests as lines of JSON on stdin, forks a supervisor for each trial, and answers on stdout.

The first request says what to import ahead, which makes this process a warm parent. When stdin closes, for whatever
reason, every trial is ended and cleared away: that is how ranks die with the run even after `kill -9`.
"""

import json
import os
import select
import signal
import sys
import traceback
from contextlib import contextmanager, suppress
from typing import Any, Dict, Iterator, List, NamedTuple

from . import processes, residue, uncompiled, warmth
from .scratch import Scratch, remove_scratch, scratch_name
from .trial import Supervisor
from .world import sightings, watching
from .world.entering import World


class _Running(NamedTuple):
    id: int
    pid: int
    scratch: str
    chunks: List[bytes]


class _Agent:
    def __init__(self) -> None:
        self.requests, self.replies = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.running: Dict[int, _Running] = {}
        self.log = b""
        """Of what its own imports read, which is an input of each trial."""

    def serve(self) -> None:
        pending = b""
        while True:
            for descriptor in select.select([self.requests, *self.running], [], [])[0]:
                data = os.read(descriptor, 1 << 20)
                if descriptor != self.requests:
                    self.collect(descriptor, data)
                    continue
                if not data:
                    return
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    self.handle(json.loads(line.decode()))

    def handle(self, request: Dict[str, Any]) -> None:
        if "cancel" in request:
            for trial in self.running.values():
                if trial.id == request["cancel"]:
                    processes.send(trial.pid, signal.SIGTERM)
        elif "import_ahead" in request:
            scratch = scratch_name(request["world"]["scratch_in"])
            with self.watched(scratch), self.in_world(request["world"], scratch):
                answer = _warm_up(request)
            self.reply(request["id"], json.dumps(answer).encode())
        else:
            if not self.running:
                residue.clear()
            if request["world"]["covers"]:  # Once, and not in each fork.
                from .world import overlay  # noqa: F401
            reader, writer = os.pipe()
            scratch = scratch_name(request["world"]["scratch_in"])
            parent, pid = os.getpid(), os.fork()
            if pid == 0:
                for descriptor in (reader, self.requests, self.replies, *self.running):
                    os.close(descriptor)
                _supervise(dict(request, reply=writer, scratch=scratch, parents_log=self.log), parent)
            os.close(writer)
            self.running[reader] = _Running(request["id"], pid, scratch, [])

    @contextmanager
    def in_world(self, plan: Dict[str, Any], scratch: str) -> Iterator[None]:
        """Libraries make folders and caches in the home folder as they are imported."""
        try:
            world = World(plan, Scratch(scratch))
            world.furnish()
            world.enter()
            watching.start(world.log)
            yield
            watching.stop()
            world.leave()
            world.keep_bytecode()
            self.log = sightings.log_of(world.log)
        finally:
            remove_scratch(scratch)

    @contextmanager
    def watched(self, scratch: str) -> Iterator[None]:
        """Dies if stdin closes, even in an import that hangs. A thread would make later forks unsafe."""
        parent, watcher = os.getpid(), os.fork()
        if watcher == 0:
            os.close(self.replies)
            poller = select.poll()
            poller.register(self.requests, 0)
            while os.getppid() == parent and not poller.poll(200):
                pass
            if os.getppid() == parent:
                processes.send(parent, signal.SIGKILL)
            remove_scratch(scratch)
            os._exit(0)
        try:
            yield
        finally:
            processes.send(watcher, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(watcher, 0)

    def collect(self, descriptor: int, data: bytes) -> None:
        self.running[descriptor].chunks.append(data)
        if not data:
            trial = self.running.pop(descriptor)
            os.close(descriptor)
            status = processes.exit_status(os.waitpid(trial.pid, 0)[1])
            if status:  # Its ranks would go on, and keep their ports from the next trial.
                processes.end_strays([other.pid for other in self.running.values()])
            remove_scratch(trial.scratch)
            lost = json.dumps({"error": "its supervisor ended with status {}".format(status)}).encode()
            self.reply(trial.id, lost if status else b"".join(trial.chunks))

    def reply(self, identifier: int, body: bytes) -> None:
        _write(self.replies, b'{"id": %d, "body": %s}\n' % (identifier, body))

    def end_trials(self) -> None:
        for descriptor, trial in self.running.items():
            os.close(descriptor)
            processes.send(trial.pid, signal.SIGTERM)
        for trial in self.running.values():
            os.waitpid(trial.pid, 0)
        processes.end_all(None)
        for trial in self.running.values():
            remove_scratch(trial.scratch)


def _warm_up(request: Dict[str, Any]) -> Dict[str, Any]:
    modules = request["import_ahead"]
    if request["workload"] is not None:
        from .workload import main as workload

        modules = workload.shared_modules(request["workload"]) + modules
    answer = warmth.import_ahead(
        [name for name in modules if name not in request["except"]], request["subject_modules"]
    )
    sys.stdout.flush()
    return answer


def _supervise(request: Dict[str, Any], parent: int) -> None:
    try:
        supervisor = Supervisor(request)
        signal.signal(signal.SIGTERM, lambda *_: setattr(supervisor, "cancelled", True))
        processes.on_parent_death(signal.SIGTERM)
        supervisor.cancelled |= os.getppid() != parent
        try:
            body = dict(supervisor.run(), uncompiled=uncompiled.take())
        except OSError as error:
            body = {"error": str(error)}
        _write(request["reply"], json.dumps(body).encode())
        os._exit(0)
    except BrokenPipeError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def main() -> None:
    agent = _Agent()
    processes.adopt_orphans()  # If a supervisor is killed, its ranks come here.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(BrokenPipeError, KeyboardInterrupt):
        agent.serve()
    agent.end_trials()
    os._exit(0)
