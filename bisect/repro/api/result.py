"""What every function returns."""

import json
from collections.abc import Callable
from html import escape
from typing import Any

from repro.journal import result as record
from repro.reports import json as json_report
from repro.reports import terminal
from repro.verdict.failure import Failure


class Result:
    """A run's answer. `print` shows it as the command line does, and so does a notebook."""

    def __init__(self, stored: record.Result, render: Callable[[record.Result], str] = terminal.render) -> None:
        self._stored, self._render = stored, render
        self.status: record.Status = stored.status
        self.headline: str = stored.headline
        self.culprit: record.Culprit | None = stored.culprit
        self.failure: Failure | None = stored.failure
        self.stages: tuple[record.StageSummary, ...] = stored.stages
        self.changes: tuple[record.Change, ...] = stored.changes
        self.commit: record.CommitFacts | None = stored.commit
        self.pin: str | None = stored.pin
        self.cells: tuple[record.Cell, ...] = stored.cells
        self.trials: tuple[record.TrialSummary, ...] = stored.trials
        self.run: str = stored.run
        self.exit_status: int = stored.exit_status

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        answer: dict[str, Any] = json.loads(json_report.render(self._stored))
        return answer

    def __str__(self) -> str:
        return self._render(self._stored)

    def __repr__(self) -> str:
        return f"<repro.Result {self.status}: {terminal.inert(self.headline)}>"

    def _repr_html_(self) -> str:
        headline, _, rest = str(self).partition("\n")
        return f'<p><strong>{escape(headline)}</strong></p><pre style="white-space: pre-wrap">{escape(rest)}</pre>'
