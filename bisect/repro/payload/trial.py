"""Supervises one trial: its output, its time limit, and the end of all its processes."""

import json
import os
import re
import select
import signal
import time
import traceback
from typing import Any, Dict, List, Optional

from . import cut_bytecode, imported, processes, ranks
from .failing import hangs
from .gauges import Gauges
from .notes import SKIP_STATUS
from .scratch import Scratch, environments_in
from .world import sightings, watching
from .world.entering import World

HEAD_BYTES = 8 << 10
TAIL_BYTES = 24 << 10
_IMPORTED_BYTES = 1 << 20
_COMPARED_BYTES = 1 << 20
# How long the other ranks get to fail by themselves, after the first has.
_GRACE_SECONDS = 3.0


class _Log:
    """The head and the tail of one pipe."""

    def __init__(self, head_bytes: int = HEAD_BYTES) -> None:
        self.head_bytes = head_bytes
        self.reader, self.writer = os.pipe()
        self.head = self.tail = b""
        self.size = 0

    def take(self) -> bool:
        data = os.read(self.reader, 1 << 20)
        self.size += len(data)
        room = self.head_bytes - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-TAIL_BYTES:]
        return bool(data)

    def text(self) -> str:
        dropped = self.size - len(self.head) - len(self.tail)
        gap = "\n[{:,} bytes left out]\n".format(dropped).encode() if dropped else b""
        return (self.head + gap + self.tail).decode("utf-8", "replace")


class Supervisor:
    def __init__(self, request: Dict[str, Any]) -> None:
        self.request = request
        self.cancelled = False
        self.endings: Dict[int, List[Any]] = {}

    def run(self) -> Dict[str, Any]:
        processes.adopt_orphans()
        scratch = Scratch(self.request["scratch"])
        try:
            world = World(self.request["world"], scratch)
            world.furnish()
            if self.request["tests"]:
                with open(os.path.join(scratch.notes, "hunted.json"), "w", encoding="utf-8") as file:
                    json.dump(self.request["tests"], file)
            outcome = self._supervise(world)
            return dict(outcome, **self._traces(world, outcome))
        finally:
            scratch.remove()

    def _traces(self, world: World, outcome: Dict[str, Any]) -> Dict[str, Any]:
        """What the trial left behind. Raises OSError where that shows trouble with the machine."""
        scratch, request = world.scratch, self.request
        installs = world.keep_bytecode()
        said = "".join(rank[stream] for rank in outcome["ranks"] if rank["status"] for stream in ("stdout", "stderr"))
        for path in cut_bytecode.remove_under(request["prefix"]) if cut_bytecode.SYMPTOM.search(said) else ():
            raise OSError("{} was cut short, as by a full disk".format(os.path.realpath(path)))
        notes, changes = scratch.read_notes(), request["command"] and world.changes_in_project()
        for place in environments_in(os.path.join(changes, request["workdir"])) if changes else ():
            notes.append({"kind": "own_environment", "rank": 0, "at": time.time(), "place": place})
        modules = " ".join(sorted(map(imported.short, set(scratch.read(imported.FILE, _IMPORTED_BYTES).split()))))
        notes += [{"kind": "imported", "rank": 0, "at": 0, "modules": modules}] if modules else []
        log = request["parents_log"] + sightings.log_of(world.log) + world.changes_of_edited_code()
        seen = sightings.summary(log, world.project if world.has_project else None, (scratch.root, scratch.temporary))
        return {"notes": notes, "seen": seen, "installs": installs}

    def _supervise(self, world: World) -> Dict[str, Any]:
        scratch = world.scratch
        head_bytes = _COMPARED_BYTES if self.request["variables"].get("REPRO_COMPARE") else HEAD_BYTES
        logs = [(_Log(head_bytes), _Log()) for _ in range(self.request["ranks"])]
        gauges = Gauges(scratch.root)
        reports, reporter = os.pipe()
        started = time.monotonic()
        launcher = os.fork()
        if launcher == 0:
            self._become_launcher(world, logs, reporter)
        open_logs = {log.reader: log for pair in logs for log in pair}
        for descriptor in (reporter, *(log.writer for log in open_logs.values())):
            os.close(descriptor)
        try:
            timed_out = self._wait(launcher, reports, open_logs, gauges, started + self.request["timeout"])
            seconds = time.monotonic() - started
            if timed_out:
                hangs.sample(scratch.notes)
            gauges.sample()
        finally:
            processes.end_all(launcher)
        drained_by = time.monotonic() + 1
        while open_logs and time.monotonic() < drained_by:
            self._read(open_logs, _readable(list(open_logs), 0.1))
        results, inside = [], re.compile(r"(?<![\w.-])" + re.escape(world.project + os.sep))
        for rank, (out, err) in enumerate(logs):
            _, status, ended, peak = self.endings.get(rank, [rank, None, started + seconds, None])
            texts = out.text(), err.text(), scratch.read("{}.stacks".format(rank), TAIL_BYTES)
            stdout, stderr, stack = (inside.sub("", text) for text in texts)
            results.append({"rank": rank, "status": status, "ended": ended - started, "peak_memory": peak})
            results[-1].update(stdout=stdout, stderr=stderr, stack=stack)
        outcome = {"ranks": results, "seconds": seconds, "timed_out": timed_out}
        return dict(outcome, cancelled=self.cancelled, machine=gauges.report())

    def _wait(self, launcher: int, reports: int, open_logs: Dict[int, _Log], gauges: Gauges, deadline: float) -> bool:
        """Whether time ran out."""
        grace: Optional[float] = None
        while len(self.endings) < self.request["ranks"] and not self.cancelled:
            if time.monotonic() > (grace or deadline):
                return grace is None
            gauges.sample()
            ready = _readable([reports, *open_logs], 0.05)
            self._read(open_logs, ready)
            if reports in ready:
                lines = os.read(reports, 1 << 16).decode().splitlines()
                self.endings.update((ending[0], ending) for ending in map(json.loads, lines))
                if not lines:  # The launcher died, as when an import crashes.
                    status = processes.exit_status(os.waitpid(launcher, 0)[1]) or 1
                    first = min(set(range(self.request["ranks"])) - set(self.endings))
                    self.endings[first] = [first, status, time.monotonic(), None]
                    break
            if grace is None and any(ending[1] for ending in self.endings.values()):
                grace = time.monotonic() + _GRACE_SECONDS
        return False

    @staticmethod
    def _read(open_logs: Dict[int, _Log], ready: List[int]) -> None:
        for descriptor in ready:
            if descriptor in open_logs and not open_logs[descriptor].take():
                del open_logs[descriptor]

    def _become_launcher(self, world: World, logs: List[Any], reporter: int) -> None:
        try:
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            processes.on_parent_death(signal.SIGKILL)
            for descriptor in (self.request["reply"], *(log.reader for pair in logs for log in pair)):
                os.close(descriptor)
            world.enter()
            world.give_up_privileges()
            world.fence_in()
            folder = os.path.normpath(os.path.join(world.project, self.request["workdir"]))
            os.makedirs(folder, exist_ok=True)
            os.chdir(folder)
            own = {"TMPDIR": world.scratch.temporary, "REPRO_NOTES": world.scratch.notes, "PWD": folder}
            os.environ.update(own, **self.request["variables"])
            watching.start(world.log)
            ranks.launch(self.request, [(out.writer, err.writer) for out, err in logs], reporter)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(SKIP_STATUS)


def _readable(descriptors: List[int], seconds: float) -> List[int]:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(seconds * 1000)]
