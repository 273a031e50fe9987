"""Recognises a trial that ended because the user's own code imports a well-known package which is not installed."""

import re
from collections.abc import Sequence

from repro.envs.lock import Lock
from repro.verdict.fingerprint import Failure
from repro.verdict.places import PAYLOAD_FOLDER, is_standard, is_users

_MISSING = re.compile(r"No module named '(\w+)(?:\.\w+)*'")


def lacked_package(failures: Sequence[Failure], lock: Lock) -> str | None:
    """What a library fails to import is that library's fault, and may be the very regression."""
    for failure in failures:
        missing = _MISSING.match(failure.message) if failure.type == "ModuleNotFoundError" else None
        frames = [each for each in failure.frames if not is_standard(each) and PAYLOAD_FOLDER not in each.file]
        if not missing or not frames:
            continue
        if not (frames[-1] in failure.place if failure.place else is_users(frames[-1])):
            continue
        from repro.scenario.scripts.imports import distribution_of

        # Of `google.protobuf`, Python names only the part that it missed first.
        typed = re.search(rf"\b{missing[1]}(?:\.| import )(\w+)", frames[-1].code)
        package = distribution_of(f"{missing[1]}.{typed[1]}" if typed else missing[1])
        if package and not lock.get(package):
            return package
    return None
