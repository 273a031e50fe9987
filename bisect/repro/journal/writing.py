"""Appends to a run's journal, and offers the trials that earlier runs of the same scenario finished."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from typing import Any

from repro import progress
from repro.envs import cache
from repro.envs.lock import Lock
from repro.journal.reading import NewerFormat, StoredJournal, earlier_journals
from repro.journal.records import Start, TrialRecord, body_of, line_of
from repro.journal.result import Command, Result, StageSummary, TrialSummary
from repro.scenario.model import Scenario
from repro.scenario.private import Secrets, stored_form

_MOST_EARLIER = 20
_LONGEST_SCRIPT = 1 << 20


class Journal:
    def __init__(
        self, command: Command, arguments: Sequence[str], scenarios: Sequence[Scenario], runner: str, fresh: bool
    ) -> None:
        first, now = scenarios[0], datetime.now(UTC)
        group = cache.digest(first.folder.absolute(), first.name)
        self._arguments = Secrets.of(first).words(arguments)
        self._earlier = [] if fresh else _readable(group)
        self._base = stored_form(first)
        self._locks: set[str] = set()
        self._guard = threading.Lock()
        self._descriptor: int | None = None
        self._is_cut = False
        self.path = cache.area(f"journals/{group}") / f"{now:%Y%m%d-%H%M%S-%f}-{os.urandom(2).hex()}.jsonl"
        forms = tuple(map(stored_form, scenarios))
        self._start = Start(
            command, self._arguments, forms, runner, now.isoformat(), _script_text(first), folder=os.getcwd()
        )

    def earlier_trials(self, identifier: str) -> Iterator[tuple[TrialRecord, bool]]:
        """Its records, newest first, each with whether it is from an interrupted run that this one resumes."""
        for journal in self._earlier:
            if record := journal.trial(identifier):
                yield record, journal in self._interrupted

    @cached_property
    def _interrupted(self) -> list[StoredJournal]:
        """The runs since this command last finished."""
        own = _essential(self._arguments)

        def is_open(journal: StoredJournal) -> bool:
            return journal.result().status == "unfinished"

        since = takewhile(lambda each: _essential(each.start.arguments) != own or is_open(each), self._earlier)
        return list(filter(is_open, since))

    def earlier_points(self, axis: str, subject: str) -> list[str]:
        """The points that the same command tried before, in the order in which it did."""
        own = _essential(self._arguments)
        same = [journal for journal in self._earlier if _essential(journal.start.arguments) == own][:3]
        tried = (trial for journal in reversed(same) for trial in journal.verdicts())
        return list(dict.fromkeys(trial.point for trial in tried if (trial.axis, trial.subject) == (axis, subject)))

    def changed_keys(self, scenario: Scenario) -> dict[str, Any]:
        return _changed(self._base, stored_form(scenario))

    def restate(self, scenario: Scenario) -> None:
        """Makes this the run's scenario, for a command that settles on one only after some trials."""
        old = self._base
        with self._guard, cache.disk_errors():
            self._base = stored_form(scenario)
            self._start = replace(self._start, scenarios=(self._base,), script=_script_text(scenario))
            if self._descriptor is None or self._descriptor < 0:
                return
            lines = [line_of("start", "", self._start)]
            lines += [_rebased(line, old, self._base) for line in self.path.read_bytes().splitlines(True)[1:]]
            draft = cache.draft_of(self.path)
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.writelines(lines)
            draft.replace(self.path)
            before, self._descriptor = self._descriptor, os.open(self.path, os.O_WRONLY | os.O_APPEND)
            os.close(before)

    def add_trial(self, identifier: str, record: TrialRecord, lock: Lock | None) -> None:
        if lock and lock.key not in self._locks:
            self._append(line_of("lock", lock.key, lock))
            self._locks.add(lock.key)
        self._append(line_of("trial", identifier, record))

    def add_verdict(self, summary: TrialSummary) -> None:
        self._append(line_of("verdict", summary.id, summary))

    def add_stage(self, stage: StageSummary) -> None:
        """As a stage begins, so that a run that is interrupted can still show its points."""
        self._append(line_of("stage", cache.digest(stage.axis, stage.subject, stage.find), stage))

    def add_result(self, result: Result) -> None:
        self._append(line_of("result", "", result))

    def close(self) -> None:
        with self._guard:
            if self._descriptor is not None and self._descriptor >= 0:
                os.close(self._descriptor)
            self._descriptor = -1

    def _append(self, line: bytes) -> None:
        """The file appears with the first record, so a command that is refused leaves none."""
        with self._guard, cache.disk_errors():
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                line = line_of("start", "", self._start) + line
            # After a write that a full disk cut short, the next record must not be taken for the rest of it.
            line, self._is_cut = b"\n" * self._is_cut + line, True
            while line and self._descriptor >= 0:
                line = line[os.write(self._descriptor, line) :]
            self._is_cut = False


def _changed(base: dict[str, Any], form: dict[str, Any]) -> dict[str, Any]:
    return {key: form.get(key) for key in {**base, **form} if form.get(key) != base.get(key)}


def _rebased(line: bytes, old: dict[str, Any], new: dict[str, Any]) -> bytes:
    """A trial's record holds the keys in which it differs from the run's scenario. What is hunted is the run's."""
    if not line.startswith(b'{"record":"trial"'):
        return line
    try:
        record = body_of(line, TrialRecord)
    except ValueError:
        return line
    form = old | record.changed | {key: new.get(key) for key in ("bisect", "expect", "compare")}
    return line_of("trial", json.loads(line)["id"], replace(record, changed=_changed(new, form)))


def _essential(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if argument not in ("--json", "--fresh")]


def _readable(group: str) -> list[StoredJournal]:
    journals = []
    for journal in earlier_journals(group, _MOST_EARLIER):
        if isinstance(journal, NewerFormat):
            progress.note(f"{journal.cause} Its trials are not reused.")
        else:
            journals.append(journal)
    return journals


def _script_text(scenario: Scenario) -> str | None:
    path = scenario.folder / (scenario.script or "")
    if not path.is_file() or path.stat().st_size > _LONGEST_SCRIPT:
        return None
    return Secrets.of(scenario).text(path.read_text(encoding="utf-8-sig", errors="replace"))
