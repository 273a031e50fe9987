"""Drafts a scenario from a report's text against a fixed list of releases, and loads it."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from repro.intake.draft import Draft, from_report
from repro.scenario.model import Scenario
from repro.scenario.reader import parse_scenario

RELEASES = {
    "transformers": [f"4.{minor}.{patch}" for minor in range(58) for patch in range(4)] + ["5.0.0", "5.1.0"],
    "torch": [f"{major}.{minor}.{patch}" for major in (1, 2) for minor in range(14) for patch in range(2)],
    "accelerate": ["0.20.3", "0.34.2", "1.0.0rc1", "1.0.0"],
    "tokenizers": ["0.13.3"],
    "huggingface-hub": ["0.16.4", "1.2.0"],
    "numpy": ["1.24.3", "1.26.4"],
    "pandas": ["1.5.3", "2.0.0"],
    "scikit-learn": ["1.2.2", "1.3.0"],
    "torchvision": ["0.16.0"],
    "peft": ["0.5.0"],
}


def releases(package: str) -> list[Version]:
    return [Version(text) for text in RELEASES.get(package, ())]


@dataclass(frozen=True)
class Drafted:
    draft: Draft
    scenario: Scenario

    @property
    def ends(self) -> tuple[str | None, str | None, str | None]:
        return self.scenario.bisect.package, self.scenario.bisect.good, self.scenario.bisect.bad

    def is_marked(self, *words: str) -> bool:
        return any(all(word in mark for word in words) for mark in self.draft.marks)


def drafted(report: str) -> Drafted:
    """The script is named after this file, since a scenario's script has to exist."""
    here = Path(__file__)
    draft = from_report(textwrap.dedent(report).lstrip("\n"), here.name, releases)
    return Drafted(draft, parse_scenario(draft.scenario, here.with_name("drafted.yaml")))
