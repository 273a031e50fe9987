"""Runs the `repro` command in a process that stops at a chosen step, so that a fault can meet it there.

A step is one of Python's audit events: opening or renaming a file, starting a process or a thread, connecting. Moments
that are counted in steps are the same on a slow machine as on a fast one.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait

_STEPS = ("open", "os.", "subprocess.", "socket.", "shutil.", "fcntl.", "_thread.")
# Importing takes most of a short run's time, so most runs are forked from a process that has done it.
_FORKED = multiprocessing.get_context("forkserver")
_FORKED.set_forkserver_preload(["tests.faults.campaign.preloaded"])
_NEW = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Call:
    arguments: list[str]
    folder: str
    variables: dict[str, str]
    out: str
    err: str


class Victim:
    """`is_new` starts a new interpreter, so that the steps of its imports count too."""

    def __init__(self, call, step=None, is_new=False):
        context = _NEW if is_new else _FORKED
        self._line, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(call, step, theirs))
        self._process.start()
        theirs.close()
        self.pid = self._process.pid
        self.steps = 0
        self.has_handlers = False

    def reaches_its_step(self, seconds):
        """False if it ended first. The thread that reached it waits for `go_on`."""
        assert wait([self._line, self._process.sentinel], seconds), "it hangs"
        try:
            word, value = self._line.recv() if self._line.poll() else ("ended", 0)
        except EOFError:
            return False
        if word == "ended":
            self.steps = value
        else:
            self.has_handlers = value
        return word == "reached"

    def go_on(self):
        with suppress(OSError):  # It may have been killed.
            self._line.send(None)

    def status(self, seconds):
        self._process.join(seconds)
        assert self._process.exitcode is not None, "it hangs"
        return self._process.exitcode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process.exitcode is None:
            os.kill(self.pid, signal.SIGKILL)
            self._process.join()
        self._line.close()


def _run(call, step, line):
    from repro.cli import main

    os.setsid()
    os.chdir(call.folder)
    os.environ.clear()
    os.environ.update(call.variables)
    for number, path, mode in ((0, os.devnull, os.O_RDONLY), (1, call.out, os.O_WRONLY), (2, call.err, os.O_WRONLY)):
        os.dup2(os.open(path, mode), number)
    os.set_inheritable(line.fileno(), False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tempfile.tempdir = None
    steps, own, leave = itertools.count(), os.getpid(), os._exit

    def count(event, _):
        if event.startswith(_STEPS) and os.getpid() == own and next(steps) == step:
            line.send(("reached", callable(signal.getsignal(signal.SIGTERM))))
            line.recv()

    def tell_and_leave(status):
        line.send(("ended", next(steps)))
        leave(status)

    sys.argv[1:], os._exit = call.arguments, tell_and_leave
    sys.addaudithook(count)
    main.main()
