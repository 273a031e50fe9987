"""Recognises a trial that ended because the user's own code imports a well-known package which is not installed."""

import re
from collections.abc import Iterator, Sequence

from repro.envs.lock import Lock
from repro.runners.outcome import Outcome
from repro.scenario.names import package_name
from repro.verdict.fingerprint import Failure
from repro.verdict.places import PAYLOAD_FOLDER, is_standard, is_users

_MISSING = re.compile(r"No module named '(\w+)(?:\.\w+)*'")
# transformers lets a script import a class whose backend is missing, and raises when that is used.
_DEFERRED = re.compile(r"\b(\w+) requires the (PyTorch|SentencePiece) library")


def lacked_package(failures: Sequence[Failure], lock: Lock, outcome: Outcome | None = None) -> str | None:
    """What a library fails to import is that library's fault, and may be the very regression."""
    wanted = (package for failure in failures for package in _put_off(failure, outcome))
    return _imported(failures, lock) or next((package for package in wanted if not lock.get(package)), None)


def _put_off(failure: Failure, outcome: Outcome | None) -> Iterator[str]:
    """What a class or an argument that the user's own code names has always needed."""
    text = "\n".join(failure.texts)
    if (deferred := _DEFERRED.search(text)) and any(deferred[1] in frame.code for frame in failure.place or ()):
        yield package_name(deferred[2])
    if outcome and outcome.noted("device_map") and "accelerate" in text.lower():
        yield "accelerate"


def _imported(failures: Sequence[Failure], lock: Lock) -> str | None:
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
