"""Waits for things to happen, and finds what a run left behind."""

import os
import time
from contextlib import suppress
from pathlib import Path

# Only a test that fails waits this long.
PATIENCE_SECONDS = 120


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def processes_naming(folder):
    """The command lines of the live processes that have this path in their arguments or variables."""
    found, wanted = {}, os.fsencode(folder)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_bytes()
            if int(pid) != os.getpid() and wanted in words + Path(f"/proc/{pid}/environ").read_bytes():
                found[int(pid)] = words.replace(b"\0", b" ").decode(errors="replace")
    return found


def assert_none_left(find):
    """What was told to end may take a moment to."""
    try:
        until(lambda: not find())
    except AssertionError:
        raise AssertionError(f"left behind: {find()}") from None


def drafts_in(cache):
    return sorted(str(path.relative_to(cache)) for path in (*cache.glob("*/.*.draft"), *cache.glob("projects/*")))
