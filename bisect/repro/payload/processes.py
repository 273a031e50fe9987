"""Keeps hold of every process that a trial starts, daemons included."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Container, Dict, List, Optional

_SET_PARENT_DEATH_SIGNAL = 1
_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


def on_parent_death(number: int) -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, number)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def exit_status(wait_status: int) -> int:
    """Negative for a signal, as in subprocess."""
    return -os.WTERMSIG(wait_status) if os.WIFSIGNALED(wait_status) else os.WEXITSTATUS(wait_status)


def descendants(spared: Container[int] = ()) -> List[int]:
    """Without the `spared` and their own."""
    children: Dict[int, List[int]] = {}
    for pid, parent in _parents().items():
        if pid not in spared:
            children.setdefault(parent, []).append(pid)
    found = list(children.get(os.getpid(), []))
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def end_all(group: Optional[int]) -> None:
    """Kills the process group and every other descendant, and waits until they are gone."""
    if group is not None:
        send(-group, signal.SIGKILL)
    for attempt in range(2000):
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in descendants() if attempt else ():
            send(pid, signal.SIGKILL)
        time.sleep(min(0.001 * (attempt + 1), 0.01))


def end_strays(spared: Container[int]) -> None:
    """Kills and reaps every descendant but the `spared` and their own."""
    for _ in range(2000):
        strays = descendants(spared)
        if not strays:
            return
        for pid in strays:
            send(pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        time.sleep(0.005)


def send(pid: int, number: int) -> None:
    with suppress(OSError):
        os.kill(pid, number)


def _parents() -> Dict[int, int]:
    if sys.platform != "linux":
        with os.popen("ps -axo pid=,ppid=") as listing:
            return {int(line.split()[0]): int(line.split()[1]) for line in listing}
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open("/proc/{}/stat".format(name), "rb") as file:
            parents[int(name)] = int(file.read().rpartition(b")")[2].split()[1])
    return parents
