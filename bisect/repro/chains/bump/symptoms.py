"""Sums up failures by their cause: the message, the project's own line, and the tests that share both."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from repro.chains.why import Pair, advise
from repro.describe.why import told
from repro.engine.findings import Boundary, Narrowed
from repro.journal.ranges import Symptom
from repro.verdict.failure import Failure
from repro.verdict.oracle import Oracle
from repro.verdict.places import is_users

_MOST = 8


def symptoms_of(
    failures: Sequence[Failure], advising: Callable[[Failure], Sequence[str]] = lambda _: ()
) -> tuple[Symptom, ...]:
    alike: dict[tuple[str, str, str], list[Failure]] = {}
    for failure in failures:
        own = failure.place or tuple(filter(is_users, failure.frames))
        line = next((frame for frame in reversed(failure.frames) if frame in own), own[-1] if own else None)
        where, code = (f"{line.file}:{line.line}", line.code.strip()) if line else ("", "")
        alike.setdefault((replace(failure, test=None).summary, where, code), []).append(failure)
    return tuple(
        Symptom(
            failure=summary,
            tests=tuple(each.test for each in same if each.test),
            where=where,
            code=code,
            advice=tuple(advising(same[0])),
        )
        for (summary, where, code), same in list(alike.items())[:_MOST]
    )


def advice_on(found: Narrowed | None, failure: Failure) -> Sequence[str]:
    """On one of the bad trial's failures. It costs no trial."""
    if not isinstance(found, Boundary):
        return ()
    pair = Pair.between(found.subject, found.good, found.bad, replace(found.context, oracle=Oracle((failure,))))
    return told(advise(replace(pair, finding=found))).advice if pair else ()
