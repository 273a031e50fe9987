"""An interrupt may come at any step of the waiting thread, and the run is closed all the same."""

import _thread
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

import pytest

from repro.interrupts import sheltered
from tests.faults.watching import until


class Run:
    def __init__(self):
        self.opened, self.closed = threading.Event(), threading.Event()

    @contextmanager
    def open(self):
        self.opened.set()
        try:
            yield self
        finally:
            self.closed.set()


def test_the_result_the_error_and_the_callers_context_come_through():
    variable, run = ContextVar("variable"), Run()
    variable.set(6)
    assert sheltered(lambda: nullcontext(7), lambda opened: opened * variable.get()) == 42
    with pytest.raises(ZeroDivisionError):
        sheltered(run.open, lambda _: 1 / 0)
    assert run.closed.is_set()
    with pytest.raises(KeyError):
        sheltered(lambda: {}["nothing to open"], print)


@pytest.mark.parametrize(
    "interrupt",
    [_thread.interrupt_main, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)],
    ids=["to the main thread", "to another thread"],
)
def test_an_interrupt_is_raised_only_once_the_run_is_closed(interrupt):
    run = Run()
    with pytest.raises(KeyboardInterrupt):
        sheltered(run.open, lambda _: (interrupt(), run.closed.wait()))
    assert run.closed.is_set()


def test_whatever_is_opened_is_closed_at_whichever_step_the_interrupt_comes():
    for step in range(1, 160):
        run, steps = Run(), iter(range(step))
        run.is_awaited = False

        def trace(frame, event, _, steps=steps, run=run):
            if not frame.f_code.co_filename.endswith(("interrupts.py", "contextlib.py")):
                return None  # The finalizer of another test's garbage would swallow the interrupt.
            frame.f_trace_opcodes = True
            if frame.f_code.co_name == "pause":
                run.is_awaited = run.opened.wait()
            if next(steps, None) is None:
                raise KeyboardInterrupt
            return trace

        before = sys.gettrace()
        with pytest.raises(KeyboardInterrupt):
            sys.settrace(trace)
            sheltered(run.open, lambda opened: opened.closed.wait())
        sys.settrace(before)
        if run.is_awaited or run.opened.is_set():
            until(run.closed.is_set)
    assert run.is_awaited


SIGNALLED = {
    "in a finalizer": "weakref.finalize(set(), term)\n        time.sleep(600)",
    "wrapped in another error": "type('A', (), {'b': Named()})",
    "twice": "try: term()\n        finally: term(); print('cleared')",
}
COMMAND = """
import signal, time, weakref
from repro.cli.signals import stopping_on_signals
term = lambda: signal.raise_signal(signal.SIGTERM)
class Named:
    def __set_name__(self, *_): term()
try:
    with stopping_on_signals():
        {}
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.parametrize("how", SIGNALLED)
def test_a_signal_stops_the_command_line_wherever_it_lands(how):
    done = subprocess.run([sys.executable, "-c", COMMAND.format(SIGNALLED[how])], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("cleared\n" * (how == "twice") + "stopped\n", "")
