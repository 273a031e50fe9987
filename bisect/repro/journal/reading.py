"""Opens a journal, whole or cut short, and finds the journals of earlier runs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from repro.envs import cache
from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.journal.records import Start, TrialRecord, body_of
from repro.journal.result import FORMAT, Result, StageSummary, TrialSummary

T = TypeVar("T")
_HEAD = re.compile(rb'\{"record": ?"(\w+)", ?"id": ?"([^"]*)"')


class NewerFormat(BadInput):
    pass


class StoredJournal:
    """Holds only where each record is, and reads it when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[str, dict[str, int]] = {}
        try:
            with path.open("rb") as file:
                self.start = _start_of(file.readline(), path)
                offset = file.tell()
                for line in file:
                    if line.endswith(b"\n") and (head := _HEAD.match(line)):
                        self._offsets.setdefault(head[1].decode(), {})[head[2].decode(errors="replace")] = offset
                    offset += len(line)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}.", "Check the journal's path.") from None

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
        if finished := self._read("result", "", Result):
            return finished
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
                return body_of(file.readline(), kind)
        return None


def journal_paths(group: str = "*") -> list[Path]:
    """Newest first."""
    return sorted(cache.area("journals").glob(f"{group}/*.jsonl"), key=lambda path: path.name, reverse=True)


def open_journal(name: str | None = None) -> StoredJournal:
    """The last run's journal, or the one with this path or with a name that starts like this."""
    if name and Path(name).is_file():
        return StoredJournal(Path(name))
    for path in journal_paths():
        if path.stem.startswith(name or "") and _has_begun(path):
            return StoredJournal(path)
    recent = ", ".join(path.stem for path in journal_paths()[:3])
    raise BadInput(
        f"There is no run named {name}." if name else f"There is no run in {cache.root()} yet.",
        f"The latest are {recent}." if recent else "Start one with `repro run` or `repro bisect`.",
    )


def earlier_journals(group: str, most: int) -> Iterator[StoredJournal | NewerFormat]:
    for path in journal_paths(group)[:most]:
        try:
            yield StoredJournal(path)
        except NewerFormat as refusal:
            yield refusal
        except BadInput:
            continue  # A run that was killed before its first line has nothing to offer.


def _has_begun(path: Path) -> bool:
    """A run that was killed in its first line left nothing to open."""
    with suppress(OSError), path.open("rb") as file:
        return file.readline().endswith(b"\n")
    return False


def _start_of(line: bytes, path: Path) -> Start:
    try:
        written = json.loads(line)["body"]["format"]
        if written > FORMAT:
            raise NewerFormat(
                f"{path} has journal format {written}, and this repro reads up to {FORMAT}.",
                "Upgrade repro-bisect to open it.",
            )
        return body_of(line, Start)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"{path} is not a journal of repro's.", "Give no name to open the last run.") from None
