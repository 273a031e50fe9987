"""Drafts a commented scenario, from a bug report or from nothing."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from repro.envs import index
from repro.errors import BadInput, ReproError
from repro.intake.entries import Entry, cite, marks, to_yaml
from repro.intake.environment import Releases, environment_entries
from repro.intake.job import script_entries, uses_workload, workload_entries
from repro.intake.lines import Fact
from repro.intake.reading import read_facts
from repro.secrets import redact

SCHEMA_FILE = "scenario.schema.json"
_SCHEMA_LINE = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"
_ABOUT = (
    "Drafted from a bug report. Nothing has been run. Each comment quotes the line that a value came from, and what "
    "the report leaves open is marked in capitals."
)
_NO_CODE = '''"""The report holds no code. Write what fails here: status 0 passes, and an exception fails."""

import sys

print("This script has not been written yet.", file=sys.stderr)
sys.exit(125)  # The point cannot be tested.
'''


@dataclass(frozen=True)
class Draft:
    scenario: str
    script: str | None = None
    """The text of the file that `script_name` names."""
    marks: tuple[str, ...] = ()
    """What is missing or ambiguous."""


def starter() -> Draft:
    return Draft(_SCHEMA_LINE + Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8"))


def from_report(report: str, script_name: str, releases: Releases) -> Draft:
    reading = read_facts(report)
    if not (reading.script or reading.failure or any(mention.package for mention in reading.mentions)):
        raise BadInput(
            "The report names no version, and holds no code and no traceback.",
            "Check that it is the issue's text. Plain `repro init` writes a scenario to fill in.",
        )
    built_in = uses_workload(reading)
    entries = [
        Entry("", remarks=(_ABOUT, f"Report: {cite(Fact('', reading.title)).partition(': ')[2]}")),
        *(workload_entries if built_in else script_entries)(reading, script_name),
        *environment_entries(reading, releases, uses_script=not built_in),
    ]
    script = redact(reading.script.text) if reading.script else None if built_in else _NO_CODE
    return Draft(_SCHEMA_LINE + to_yaml(entries), script, tuple(marks(entries)))


class IndexReleases:
    """Asks the index until it fails once. A draft is still of use without it."""

    def __init__(self) -> None:
        self.trouble: ReproError | None = None

    def __call__(self, package: str) -> list[Version] | None:
        try:
            return None if self.trouble else [release.version for release in index.releases(package)]
        except ReproError as error:
            self.trouble = error
            return None
