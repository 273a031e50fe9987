"""Times whole commands, and splits the time of a `repro` run by its progress lines."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

REPRO = str(Path(sys.executable).with_name("repro"))
CHECKOUT = Path(__file__).resolve().parents[1]
# With this set, a loop would compile torch anew in every trial, and be a rival too easy to beat.
_VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Timed:
    seconds: float
    trials: int = 0
    answer: str = ""
    megabytes: float = 0
    """The peak of the command's own process, where /proc says."""
    phases: Mapping[str, float] = field(default_factory=dict)


def time_repro(arguments: Sequence[object], cache: Path, cwd: Path, **settings: str) -> Timed:
    variables = _VARIABLES | {"REPRO_CACHE_DIR": str(cache)} | settings
    marks: list[tuple[str, float]] = []
    peak = [0.0]
    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        command = [REPRO, *map(str, arguments), "--json"]
        with subprocess.Popen(
            command, cwd=cwd, env=variables, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            threading.Thread(target=_watch_memory, args=(process, peak), daemon=True).start()
            assert process.stderr is not None
            marks = [(line, time.monotonic() - started) for line in process.stderr]
        seconds = time.monotonic() - started
        output.seek(0)
        result = json.load(output)
    if "error" in result:
        raise SystemExit(f"repro stopped: {result['error']}")
    answer = result["culprit"]["point"] if result["culprit"] else result["status"]
    return Timed(
        seconds, sum(not trial["cached"] for trial in result["trials"]), answer, peak[0], _phases(marks, seconds)
    )


def _phases(marks: list[tuple[str, float]], seconds: float) -> dict[str, float]:
    phases: dict[str, float] = {}
    phase, since = "start-up and ends", 0.0
    for line, moment in [*marks, ("", seconds)]:
        following = (
            "search" if re.search(r" left\b", line) else "confirmation" if line.startswith("confirming") else None
        )
        if following or not line:
            phases[phase] = phases.get(phase, 0) + moment - since
            phase, since = following or phase, moment
    return phases


def _watch_memory(process: subprocess.Popen[str], peak: list[float]) -> None:
    while process.returncode is None:
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak[0] = int(found[1]) / 1024
        time.sleep(0.05)


def time_command(command: Sequence[object], cwd: Path, variables: Mapping[str, str] | None = None) -> tuple[float, str]:
    """Its seconds, and all that it printed."""
    started = time.monotonic()
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=_VARIABLES | dict(variables or {}),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return time.monotonic() - started, done.stdout
