"""Opens a journal, whole or cut short."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from repro.envs import cache
from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.journal.records import Start, TrialRecord, body_of
from repro.journal.result import FORMAT, Result, StageSummary, TrialSummary
from repro.scenario.private import Secrets
from repro.secrets import secrets_among

T = TypeVar("T")
_HEAD = re.compile(rb'\{"record": ?"(\w+)", ?"id": ?"([^"]*)"')


class NewerFormat(BadInput):
    def __init__(self, path: Path, written: int, folder: str) -> None:
        cause = f"{path} has journal format {written}, and this repro reads up to {FORMAT}."
        super().__init__(cause, "Upgrade repro-bisect to open it.")
        self.folder = folder


class StoredJournal:
    """Holds only where each record is, and reads it when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[str, dict[str, int]] = {}
        self.start = start_of(path)
        self._secrets = _left_in(self.start)
        with suppress(OSError), path.open("rb") as file:
            offset = 0
            for line in file:
                if line.endswith(b"\n") and (head := _HEAD.match(line)):
                    self._offsets.setdefault(head[1].decode(), {})[head[2].decode(errors="replace")] = offset
                offset += len(line)
        if secrets := self._secrets:
            forms = tuple(map(secrets.form, self.start.scenarios))
            script = self.start.script and secrets.text(self.start.script)
            self.start = replace(
                self.start, arguments=secrets.words(self.start.arguments), scenarios=forms, script=script
            )

    @property
    def name(self) -> str:
        return self.path.stem

    def has_trial(self, identifier: str) -> bool:
        return identifier in self._offsets.get("trial", ())

    def trial(self, identifier: str) -> TrialRecord | None:
        return self._read("trial", identifier, TrialRecord)

    def lock(self, key: str) -> Lock | None:
        return self._read("lock", key, Lock)

    def verdicts(self) -> list[TrialSummary]:
        """Each trial's latest verdict, in the order of the trials."""
        found = (self._read("verdict", identifier, TrialSummary) for identifier in self._offsets.get("verdict", ()))
        return [summary for summary in found if summary]

    def result(self) -> Result:
        """For a run that did not finish, what it had tried."""
        return replace(self._read("result", "", Result) or self._so_far(), run=self.name)

    def _so_far(self) -> Result:
        trials = tuple(self.verdicts())
        name = str(self.start.scenarios[0].get("name", "")) if self.start.scenarios else ""
        headline = f"The run has not finished. It has made {len(trials)} trial{'s' * (len(trials) != 1)}"
        stages = tuple(filter(None, (self._read("stage", key, StageSummary) for key in self._offsets.get("stage", ()))))
        return Result(self.start.command, "unfinished", headline, name, self.start.runner, stages=stages, trials=trials)

    def _read(self, record: str, identifier: str, kind: type[T]) -> T | None:
        offset = self._offsets.get(record, {}).get(identifier)
        if offset is not None:
            with suppress(OSError, ValueError), self.path.open("rb") as file:
                file.seek(offset)
                return body_of(file.readline(), kind, self._secrets.data if self._secrets else None)
        return None


def journal_paths(group: str = "*") -> list[Path]:
    """Newest first."""
    return sorted(cache.area("journals").glob(f"{group}/*.jsonl"), key=lambda path: path.name, reverse=True)


def earlier_journals(group: str, most: int) -> Iterator[StoredJournal | NewerFormat]:
    for path in journal_paths(group)[:most]:
        try:
            yield StoredJournal(path)
        except NewerFormat as refusal:
            yield refusal
        except BadInput:
            continue  # A run that was killed before its first line has nothing to offer.


def start_of(path: Path) -> Start:
    try:
        with path.open("rb") as file:
            return _start_of(file.readline(), path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.", "Check the journal's path.") from None


def _start_of(line: bytes, path: Path) -> Start:
    try:
        body = json.loads(line)["body"]
        if body["format"] > FORMAT:
            raise NewerFormat(path, body["format"], str(body.get("folder", "")))
        return body_of(line, Start)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"{path} is not a journal of repro's.", "Give no name to open the last run.") from None


def _left_in(start: Start) -> Secrets | None:
    """Release 0.1.0 stored the secrets among arguments, so they are hidden as its journals are read."""
    commands = [start.arguments, *(form.get(key) for form in start.scenarios for key in ("args", "command"))]
    words = [[str(word) for word in command] for command in commands if isinstance(command, list | tuple)]
    values = tuple(value for command in words for value in secrets_among(command))
    return Secrets({}, values) if values else None
