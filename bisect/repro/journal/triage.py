"""What triage did to a report's code, and what the report lacks, as values. describe/triage.py words them."""

from dataclasses import dataclass
from typing import Literal

from repro.search.positions import Verdict

RepairKind = Literal[
    "joined", "one block", "prompts", "not python", "inline", "traceback", "file", "command", "called", "pytest",
    "import", "install", "unlisted", "tiny", "workload", "dropped", "cut", "shown", "listed versions", "version",
    "newest", "caught", "awaited", "checked", "unquoted", "unquoted error",
]  # fmt: skip
LackKind = Literal[
    "code", "subject", "name", "module", "file", "network", "gpus", "weights", "time", "other error", "passes",
    "no difference", "untestable", "version", "named script",
]  # fmt: skip


@dataclass(frozen=True)
class Repair:
    kind: RepairKind
    what: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Lack:
    kind: LackKind
    what: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Newest:
    """How the subject's newest release fares."""

    subject: str
    point: str
    verdict: Verdict
    reason: str = ""
