"""Asks the processes of a trial that ran out of time where they are, several times, since a busy loop moves."""

import glob
import os
import time
from typing import Dict, List

from .. import probe, processes

_MOST_PROCESSES = 200
_MOST_SAMPLED_AGAIN = 16
_SAMPLES = 12


def sample(notes: str) -> None:
    """Leaves in each rank's file of stacks a paragraph for each process, with the different stacks that it showed."""
    files = glob.glob(os.path.join(glob.escape(notes), "*.stacks"))
    paragraphs: Dict[str, List[str]] = {file: [] for file in files}
    for count, pid in enumerate(processes.descendants()[:_MOST_PROCESSES]):
        dumps = [_dumps(pid, files, 0.05)]
        if any(dumps[0].values()) and count < _MOST_SAMPLED_AGAIN:
            dumps += [_dumps(pid, files, 0.007) for _ in range(_SAMPLES - 1)]
        for file in files:
            different = [text for text in dict.fromkeys(each[file] for each in dumps) if text]
            if different:
                paragraphs[file].append("Process {}:\n{}".format(pid, "\n".join(different)))
    for file in files:
        with open(file, "w", encoding="utf-8") as stacks:
            stacks.write("\n".join(paragraphs[file]))


def _dumps(pid: int, files: List[str], seconds: float) -> Dict[str, str]:
    """What each file gains. One process is asked at a time, or their stacks would mix."""
    sizes = {file: os.path.getsize(file) for file in files}
    processes.send(pid, probe.STACK_SIGNAL)
    time.sleep(seconds)
    # On a busy machine, a process that can run may have to wait for its turn.
    for _ in range(200):
        if not _has_signal_to_handle(pid):
            break
        time.sleep(0.005)
    return {file: _read_from(file, size) for file, size in sizes.items()}


def _has_signal_to_handle(pid: int) -> bool:
    """Whether the signal still waits for a process that can run. Only Linux tells."""
    try:
        with open("/proc/{}/status".format(pid), encoding="utf-8", errors="replace") as file:
            status = dict(line.split(":\t", 1) for line in file if ":\t" in line)
    except OSError:
        return False
    return status["State"].startswith("R") and bool(int(status["ShdPnd"], 16) >> (probe.STACK_SIGNAL - 1) & 1)


def _read_from(file: str, offset: int) -> str:
    with open(file, encoding="utf-8", errors="replace") as stacks:
        stacks.seek(offset)
        return stacks.read()
