"""Joins this process's streams, and its terminal if it has one, to a container's."""

import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from repro.runners.docker.container import Container
from repro.runners.docker.daemon import FAILURES, Daemon


def attend(daemon: Daemon, config: Mapping[str, Any]) -> int:
    """Runs the container to its end, and gives its exit status."""
    has_terminal = os.isatty(0) and os.isatty(1)
    terminal = [f"TERM={os.environ.get('TERM', 'xterm')}"] if has_terminal else []
    container = Container(daemon, {**config, "Tty": has_terminal, "Env": [*config["Env"], *terminal]}, awaited=True)
    try:
        with _raw(container) if has_terminal else nullcontext():
            threading.Thread(target=_pass_input, args=(container,), daemon=True).start()
            pieces = ((1, data) for data in iter(container.receive, b"")) if has_terminal else container.frames()
            for stream, data in pieces:
                output = (sys.stderr if stream == 2 else sys.stdout).buffer
                output.write(data)
                output.flush()
        return container.exit_status()
    finally:
        container.wait_until_gone()


def _pass_input(container: Container) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            container.send(data)
    container.end_input()


@contextmanager
def _raw(container: Container) -> Iterator[None]:
    """Keys, Ctrl-C among them, go to the container's terminal, which keeps the size of ours."""

    def resize(*_: object) -> None:
        with suppress(*FAILURES, OSError):
            size = os.get_terminal_size(1)
            container.daemon.api.resize(container.id, height=size.lines, width=size.columns)

    settings, handler = termios.tcgetattr(0), signal.signal(signal.SIGWINCH, resize)
    try:
        resize()
        tty.setraw(0, termios.TCSANOW)
        yield
    finally:
        signal.signal(signal.SIGWINCH, handler)
        with suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
