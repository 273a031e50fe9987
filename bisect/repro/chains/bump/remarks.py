"""All that a bump's answer must say beside its culprits: doubts first, then what was left out or stood in."""

from collections.abc import Iterator

from repro.chains.bump.culprits import Inquiry
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.request import BumpRequest
from repro.engine.findings import Boundary


def remarks_on(dossier: Dossier, request: BumpRequest) -> Iterator[Doubt]:
    yield from dossier.doubts
    yield from filter(None, map(_flaky, dossier.inquiries))
    yield from _of_the_search(dossier)
    yield from _of_the_failures(dossier)
    yield from dossier.remarks
    if request.write and dossier.named and dossier.safe is None:
        yield Doubt("not written", {"why": "no part of the bump was verified"})
    yield from _left_out(dossier, request)


def untested_packages(dossier: Dossier) -> list[str]:
    return sorted({name for suite in dossier.suites for name in suite.untested} - dossier.moves.keys())


def _flaky(inquiry: Inquiry) -> Doubt | None:
    if inquiry.refuted is None:
        return None
    changes, tally = inquiry.refuted
    verb, count = ("failed", tally["bad"]) if changes == inquiry.isolated.cause.applied else ("passed", tally["good"])
    return Doubt("flaky", {"moved": sorted(changes) or "nothing", "verb": verb, "count": count, "runs": tally.total()})


def _of_the_search(dossier: Dossier) -> Iterator[Doubt]:
    if isolation := dossier.isolation:
        if isolation.untestable:
            yield Doubt("rest untestable", {"why": isolation.untestable})
        if isolation.needing:
            yield Doubt("needs what is held", {"test": isolation.needing})
        if any(not each.cause.blamed for each in isolation.causes):
            yield Doubt("not apart")
    if dossier.ran_out_of_time:
        yield Doubt("out of time")
    elif dossier.safe is not None:
        searched = {
            blame.package for one in dossier.named for blame in one.blames if isinstance(blame.release, Boundary)
        }
        if refused := searched - dossier.safe - dossier.let_in:
            yield Doubt("held at old", {"packages": sorted(refused)})


def _of_the_failures(dossier: Dossier) -> Iterator[Doubt]:
    failures = [failure for inquiry in dossier.named for failure in inquiry.isolated.hunt.failures]
    if dossier.status == "preexisting" and dossier.preexisting and not dossier.preexisting.reading.failures[0].test:
        failures.append(dossier.preexisting.reading.failures[0])
        yield Doubt("stopped early")
    if any(failure.is_weak for failure in failures):
        yield Doubt("weak")


def _left_out(dossier: Dossier, request: BumpRequest) -> Iterator[Doubt]:
    for suite in dossier.suites:
        unbuilt = suite.locks.new.unbuilt if suite.locks.new else ()
        yield from (
            Doubt("unbuilt member", {"path": "The project" if path == "." else path, "why": why})
            for path, why in unbuilt
        )
        if tools := suite.added_tools:
            yield Doubt("added tools", {"packages": tools})
    if request.sides.unread:
        yield Doubt("untested files", {"files": list(request.sides.unread)})
    if packages := untested_packages(dossier):
        yield Doubt("untested packages", {"packages": packages})
