"""A result as the one JSON object of the contract."""

import json
from dataclasses import asdict
from typing import Any

from repro.journal.result import FORMAT, Result, StageSummary
from repro.journal.why import Why
from repro.reports.rows import place_of
from repro.verdict.failure import Failure


def render(result: Result) -> str:
    return json.dumps(as_object(result), indent=1)


def as_object(result: Result) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "status": result.status,
        "run": result.run,
        "runner": result.runner,
        "headline": result.headline,
        "scenario": result.name,
        "emulated": result.emulated,
        "stand_ins": list(result.stand_ins),
        "culprit": asdict(result.culprit) if result.culprit else None,
        "failure": failure_object(result.failure) if result.failure else None,
        "stages": [_stage(stage) for stage in result.stages],
        "changes": [asdict(change) for change in result.changes],
        "commit": asdict(result.commit) if result.commit else None,
        "pin": result.pin,
        **({"cells": [asdict(cell) for cell in result.cells]} if result.command == "matrix" else {}),
        **({"why": _why(result.why[0])} if result.why else {}),
        **({"whys": [_why(why) for why in result.why]} if result.why[1:] else {}),
        **result.details,
        "evidence": [asdict(row) for row in result.evidence],
        "output": result.output,
        "next_steps": [asdict(step) for step in result.next_steps],
        "trials": [asdict(trial) for trial in result.trials],
    }


def failure_object(failure: Failure) -> dict[str, Any]:
    return {
        "kind": failure.kind,
        "summary": failure.summary,
        "ranks": list(failure.ranks),
        "type": failure.type,
        "message": failure.message,
        "test": failure.test,
        "where": place_of(failure),
        "weak": failure.is_weak,
        **({"expected": failure.expected, "actual": failure.actual} if failure.kind == "output" else {}),
    }


def _why(why: Why) -> dict[str, Any]:
    return asdict(why) | {"changes": [asdict(change) for change in why.changes], "advice": list(why.advice)}


def _stage(stage: StageSummary) -> dict[str, Any]:
    fields = asdict(stage)
    del fields["points"]
    details: dict[str, Any] = fields.pop("details")
    return fields | details
