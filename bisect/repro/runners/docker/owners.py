"""Marks each container with the process that started it, and removes those whose process is dead."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from docker.errors import APIError, NotFound

from repro.envs import cache
from repro.runners.docker.daemon import FAILURES, Daemon

MACHINE, PROCESS = "repro.machine", "repro.process"
_REMOVAL_SECONDS = 30


def own_labels() -> dict[str, str]:
    return {MACHINE: _machine(), PROCESS: f"{os.getpid()} {_birth(os.getpid())}"}


def sweep(daemon: Daemon) -> int:
    """Gives the number removed. Only this user's containers, started from this machine, can be judged."""
    with daemon.asking("list its containers"):
        listing = daemon.api.containers(all=True, filters={"label": f"{MACHINE}={_machine()}"})
    orphans = [entry["Id"] for entry in listing if _is_dead(entry["Labels"].get(PROCESS, ""))]
    for container in orphans:
        remove(daemon, container)
    return len(orphans)


def remove(daemon: Daemon, container: str) -> None:
    """Returns once it is gone, or the daemon is. The next sweep finds what is left."""
    deadline = time.monotonic() + _REMOVAL_SECONDS
    with suppress(*FAILURES):
        while time.monotonic() < deadline:
            try:
                daemon.api.remove_container(container, v=True, force=True)
                return
            except NotFound:
                return
            except APIError:  # The daemon is removing it already.
                time.sleep(0.02)


def _machine() -> str:
    """A process id means something only in its own namespace, and a daemon may serve several."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return cache.digest(socket.gethostname(), namespace, os.getuid())


def _birth(pid: int) -> str:
    """Tells a process from a later one with its id. Empty where there is no /proc."""
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return "ended" if state == "Z" else f"{fields[18]}@{Path('/proc/sys/kernel/random/boot_id').read_text()[:8]}"
    return ""


def _is_dead(process: str) -> bool:
    pid, _, birth = process.partition(" ")
    try:
        os.kill(int(pid), 0)
    except (ProcessLookupError, PermissionError):  # Another user has its id now.
        return True
    except (ValueError, OverflowError):
        return False
    return _birth(int(pid)) != birth
