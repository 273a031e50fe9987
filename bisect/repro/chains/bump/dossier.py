"""All that a bump's stages have gathered. It is filled as they go, so that it holds an answer when time runs out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repro.chains.bump.culprits import Inquiry
from repro.chains.bump.isolating import Isolation
from repro.chains.bump.suite import Suite
from repro.describe.bump.reasons import Topic
from repro.engine.trials import Trial
from repro.envs.lock import Move
from repro.journal.bump import Status
from repro.verdict.failure import Failure


@dataclass(frozen=True)
class Doubt:
    topic: Topic
    facts: Mapping[str, object] = field(default_factory=dict)
    shown: Trial | None = None
    """The trial whose output the reader needs."""

    def about(self, name: str) -> "Doubt":
        return Doubt(self.topic, {**self.facts, "name": name}, self.shown)


@dataclass
class Dossier:
    suites: list[Suite] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    """Any of these rules out an acquittal, and a safe set."""
    remarks: list[Doubt] = field(default_factory=list)
    preexisting: Trial | None = None
    already_failing: list[Failure] = field(default_factory=list)
    isolation: Isolation | None = None
    inquiries: list[Inquiry] = field(default_factory=list)
    let_in: frozenset[str] = frozenset()
    """The held culprits whose last good releases have passed every scenario, beside the safe set."""
    written: tuple[Path, ...] = ()
    patch: str = ""
    out_of_time: bool = False

    @property
    def moves(self) -> dict[str, Move]:
        return {move.name: move for suite in self.suites for move in suite.before.moves_to(suite.after)}

    @property
    def named(self) -> list[Inquiry]:
        return [inquiry for inquiry in self.inquiries if inquiry.is_confirmed]

    @property
    def ran_out_of_time(self) -> bool:
        blames = (blame for inquiry in self.inquiries for blame in inquiry.blames)
        findings = (each for blame in blames for each in (*blame.findings, *(one.found for one in blame.breaks)))
        return self.out_of_time or any(finding.remark("time") for finding in findings)

    @property
    def status(self) -> Status:
        if self.named:
            return "found"
        if self.doubts or self.isolation or self.out_of_time:
            return "inconclusive"
        return "preexisting" if self.preexisting else "passed"

    @property
    def shown(self) -> Trial | None:
        """The trial whose output the reader needs."""
        if self.doubts:
            return None if self.named else self.doubts[0].shown
        return self.preexisting if self.status == "preexisting" else None

    @property
    def safe(self) -> frozenset[str] | None:
        """The changes that were seen to pass together, unless something casts doubt on that."""
        is_sound = not self.doubts and not any(inquiry.refuted for inquiry in self.inquiries)
        return self.isolation.safe if self.isolation and is_sound else None
