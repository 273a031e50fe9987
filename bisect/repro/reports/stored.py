"""A run as its journal tells it, finished or not, for the reports that are made afterwards."""

import io
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from packaging.version import Version
from pydantic import ValidationError
from ruamel.yaml import YAML

from repro.envs.lock import Lock
from repro.journal.bump import Bump
from repro.journal.ranges import KINDS, answer_in
from repro.journal.reading import StoredJournal
from repro.journal.records import TrialRecord
from repro.journal.result import Cell, Evidence, Result, StageSummary
from repro.reports.rows import rows_of
from repro.verdict.failure import failures_of

_LINK = re.compile(r"https://[\w.-]{1,100}(?:/[\w.~-]{1,100}){1,8}", re.A)


@dataclass(frozen=True)
class StoredRun:
    journal: StoredJournal

    @cached_property
    def result(self) -> Result:
        result = self.journal.result()
        if result.status != "unfinished":
            return result
        bad = next((self.journal.trial(t.id) for t in reversed(result.trials) if t.verdict == "bad"), None)
        failure = next(iter(failures_of(bad.outcome, "command" in self.scenario)), None) if bad else None
        evidence = (Evidence("next", "the same command resumes it"),)
        return replace(result, failure=failure, stages=_stages_so_far(result), evidence=evidence)

    @property
    def command(self) -> str:
        return shlex.join(["repro", *(word for word in self.journal.start.arguments if word != "--json")])

    @property
    def scenario(self) -> Mapping[str, Any]:
        return next(iter(self.journal.start.scenarios), {})

    @cached_property
    def bump(self) -> Bump | None:
        with suppress(ValidationError):
            is_bump = self.result.command in KINDS and self.result.status != "unfinished"
            return answer_in({**self.result.details, "status": self.result.status}) if is_bump else None
        return None

    @property
    def pull_request(self) -> str | None:
        """The commit's link, if it is safe to make one."""
        link = self.result.commit.pull_request if self.result.commit else None
        return link if link and _LINK.fullmatch(link) else None

    @cached_property
    def sides(self) -> dict[str, TrialRecord]:
        """The trials that stand for `good` and `bad`, as far as the run has them."""
        result = self.result
        good, bad = result.good_trial, result.bad_trial
        if result.cells and not bad:
            good, bad = _pair_among(result.cells)
        elif not good and not bad:
            # A search narrows, so its latest trials are the nearest pair.
            latest = {trial.verdict: trial.id for trial in result.trials}
            good, bad = latest.get("good"), latest.get("bad")
        found = {"good": good and self.journal.trial(good), "bad": bad and self.journal.trial(bad)}
        return {name: record for name, record in found.items() if record}

    def rows(self, most_changes: int = 6) -> list[Evidence]:
        """A matrix has a row for each of its failures already."""
        return rows_of(replace(self.result, failure=None) if self.result.cells else self.result, most_changes)

    def lock_of(self, record: TrialRecord) -> Lock | None:
        return self.journal.lock(record.lock) if record.lock else None

    def scenario_of(self, record: TrialRecord) -> dict[str, Any]:
        return {key: value for key, value in {**self.scenario, **record.changed}.items() if value is not None}


def short_point(point: str) -> str:
    return re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30}\b", r"\1", point)


def label_of(record: TrialRecord) -> str:
    return f"{record.subject} {short_point(record.point)}".strip()


def scenario_yaml(form: Mapping[str, Any]) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 120
    writer.indent(sequence=4, offset=2)
    first = {key: form[key] for key in ("name", "description", "model", "script", "command") if key in form}
    writer.dump({key: value for key, value in (first | dict(form)).items() if key != "folder"}, text)
    return text.getvalue()


def _pair_among(cells: Sequence[Cell]) -> tuple[str | None, str | None]:
    """The trials of the first failing cell, and of the passing one that is most like it."""
    failed = next((cell for cell in cells if cell.status == "failed"), cells[0])
    passed = [cell for cell in cells if cell.status == "passed" and cell.scenario == failed.scenario]
    nearest = max(passed, key=lambda cell: len(cell.values.items() & failed.values.items()), default=None)
    return nearest.trial if nearest else None, failed.trial if failed.status == "failed" else None


def _stages_so_far(result: Result) -> tuple[StageSummary, ...]:
    """Only where the order of the points follows from their names."""
    stages = []
    for axis, subject in dict.fromkeys((trial.axis, trial.subject) for trial in result.trials):
        points = {trial.point for trial in result.trials if (trial.axis, trial.subject) == (axis, subject)}
        with suppress(ValueError):
            if axis in ("release", "nightly", "date") and result.command == "bisect":
                ordered = sorted(points) if axis == "date" else sorted(points, key=Version)
                stages.append(StageSummary(axis, subject, points=tuple(ordered)))
    return tuple(stages)
