"""The packages that a failure points to. That only chooses what to try first."""

import re
from collections.abc import Collection, Iterator, Sequence

from packaging.utils import canonicalize_name

from repro.verdict.failure import Failure


def named_by(failures: Sequence[Failure], packages: Collection[str]) -> list[str]:
    """Those of the packages that the failures speak of, or were raised in."""

    def words() -> Iterator[str]:
        for failure in failures:
            yield from re.findall(r"[A-Za-z][\w-]+", f"{failure.type} {failure.message[:300]}")
            yield from raised_in(failure)

    return [name for name in dict.fromkeys(map(canonicalize_name, words())) if name in packages]


def raised_in(failure: Failure) -> list[str]:
    """The libraries on its stack below the user's last line, innermost first."""
    found = []
    for frame in reversed(failure.frames):
        if frame in (failure.place or ()):
            break
        found += re.findall(r"site-packages/(\w+)", frame.file)
    return [canonicalize_name(name) for name in dict.fromkeys(found)]
