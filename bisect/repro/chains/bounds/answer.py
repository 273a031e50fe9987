"""Composes the answer about a project's floors from all that was gathered, however far that got."""

import os
import shlex
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from repro.chains.bounds.lowest import Checked
from repro.chains.bump.dossier import Dossier
from repro.chains.bump.remarks import remarks_on
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.symptoms import advice_on, symptoms_of
from repro.describe.bump import reasons
from repro.describe.bump.answer import headline
from repro.describe.bump.bounds import NOTES
from repro.describe.bump.words import count
from repro.describe.findings import described
from repro.describe.trial import output_of
from repro.engine.trials import Trial
from repro.journal.bump import Finding, Status
from repro.journal.ranges import Bound, Bounds, Together
from repro.journal.result import Culprit, Result


@dataclass
class Ledger(Dossier):
    checks: list[Checked] = field(default_factory=list)
    together: list[Together] = field(default_factory=list)

    @property
    def status(self) -> Status:
        if any(each.bad for each in self.checks):
            return "found"
        is_open = not all(each.lowest for each in self.checks) or any(each.failure for each in self.together)
        return "inconclusive" if is_open or self.doubts or self.out_of_time else "passed"

    @property
    def shown(self) -> Trial | None:
        return next((doubt.shown for doubt in self.doubts), None)


def result_of(ledger: Ledger, request: BumpRequest) -> Result:
    bounds = tuple(_bound(each, ledger) for each in ledger.checks)
    remarks = list(remarks_on(ledger, request))
    answer = Bounds(
        status=ledger.status,
        reason="\n".join(dict.fromkeys(reasons.sentence(each.topic, each.facts) for each in remarks)),
        next_step=next(filter(None, (reasons.next_step(each.topic) for each in remarks)), ""),
        bounds=bounds,
        together=tuple(ledger.together),
        findings=tuple(
            Finding(
                group=at, scenario=request.scenarios[0].name, failure=bound.symptom.failure, output=output_of(each.bad)
            )
            for at, (each, bound) in enumerate(zip(ledger.checks, bounds, strict=True), 1)
            if each.bad and bound.symptom
        ),
        out_of_time=ledger.out_of_time,
        already_failing=tuple(dict.fromkeys(failure.summary for failure in ledger.already_failing)),
        output=output_of(ledger.shown) if ledger.shown else "",
        command=shlex.join(request.evident),
        written=tuple(os.path.relpath(path, request.directory) for path in ledger.written),
        patch=ledger.patch,
    )
    first = next((each for each in ledger.checks if each.bad), None)
    failing = first.bad if first else ledger.shown
    return Result(
        "bounds",
        answer.status,
        headline(answer, str),
        request.scenarios[0].name,
        culprit=Culprit(first.floor.name, str(first.lowest.version)) if first and first.lowest else None,
        failure=next(iter(failing.reading.failures), None) if failing else None,
        stages=tuple(described(each.found).stage for each in ledger.checks if each.found),
        output=answer.output,
        good_trial=first.good.id if first and first.good else None,
        bad_trial=first.bad.id if first and first.bad else None,
        details=answer.model_dump(mode="json", exclude={"status", "evidence"}),
    )


def _bound(checked: Checked, ledger: Ledger) -> Bound:
    floor, lowest, found = checked.floor, checked.lowest and str(checked.lowest.version), checked.found
    notes = checked.notes or ({"out of time": {}} if ledger.out_of_time and not lowest else {})
    if checked.good and (lost := ledger.suites[0].baseline.new_in(checked.good.reading)):
        notes = {**notes, "not run": {"tests": count(len(lost), "test"), "first": lost[0].test, "version": lowest}}
    verdict = _verdict(checked)
    failing = checked.bad.setup.lock.get(floor.name) if checked.bad else None
    return Bound(
        package=floor.name,
        declared=floor.declared,
        lowest_passing=None if verdict == "untested" else lowest,
        lowest_tested=lowest if verdict == "untested" else None,
        verdict=verdict,
        requirement=floor.name + ",".join(sorted(map(str, floor.written), key=lambda each: (each[0] in "<!", each))),
        python=checked.python,
        last_failing=failing.release if failing else None,
        symptom=symptoms_of(found.bad.reading.failures[:1], partial(advice_on, found))[0] if found else None,
        note="; ".join(NOTES[topic].format(**facts) for topic, facts in notes.items()),
    )


def _verdict(checked: Checked) -> Literal["true", "false", "missing", "untested"]:
    if checked.lowest and not checked.floor.declared:
        return "missing"
    if checked.bad:
        return "false"
    return "true" if checked.lowest and checked.floor.releases()[:1] == [checked.lowest] else "untested"
