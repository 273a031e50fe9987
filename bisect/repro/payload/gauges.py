"""Evidence about the machine during a trial: out-of-memory kills, and how full /dev/shm and the disk became."""

import os
import re
from contextlib import suppress
from typing import Any, Dict, Optional

_KILL_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control", "/proc/vmstat")


class Gauges:
    def __init__(self, scratch: str) -> None:
        self.folders = {"shm": "/dev/shm", "disk": scratch}
        self.least_free: Dict[str, int] = {}
        self.size: Dict[str, int] = {}
        self.kills = _memory_kills()

    def sample(self) -> None:
        for name, folder in self.folders.items():
            with suppress(OSError):
                usage = os.statvfs(folder)
                free = usage.f_bavail * usage.f_frsize
                self.size[name] = usage.f_blocks * usage.f_frsize
                self.least_free[name] = min(free, self.least_free.get(name, free))

    def report(self) -> Dict[str, Any]:
        shm_size: Optional[int] = self.size.get("shm")
        return {
            "memory_kills": _memory_kills() - self.kills,
            "shm_size": shm_size,
            "shm_peak": None if shm_size is None else shm_size - self.least_free["shm"],
            "disk_free": self.least_free.get("disk"),
        }


def _memory_kills() -> int:
    total = 0
    for path in _KILL_COUNTERS:
        with suppress(OSError), open(path) as file:
            total += sum(int(count) for count in re.findall(r"^oom_kill (\d+)", file.read(), re.M))
    return total
