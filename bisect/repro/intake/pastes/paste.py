"""Everything that triage takes from one report."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from packaging.requirements import Requirement

from repro.envs.resolver import exact_version
from repro.intake.entries import Entry
from repro.intake.job import script_entries, uses_workload, workload_entries
from repro.intake.lines import Line, split_lines
from repro.intake.pastes import code
from repro.intake.pastes.blocks import Blocks, blocks_of
from repro.intake.pastes.program import SCRIPT, Program
from repro.intake.pastes.programs import programs_in
from repro.intake.pastes.suspects import Packages, Releases
from repro.intake.pastes.symptoms import Symptoms
from repro.intake.reading import Reading, read_facts
from repro.intake.versions import Mention, find_mentions
from repro.scenario.names import package_name
from repro.secrets import redact

_OF_A_LAUNCHER = ("strategy", "backend", "world_size", "env")


@dataclass(frozen=True)
class Paste:
    programs: list[Program]
    imports: dict[str, str]
    """The import that binds a name anywhere in the report."""
    packages: Packages
    symptoms: Symptoms
    reading: Reading
    date: datetime | None = None
    """When it was filed, where that is known."""

    @property
    def python(self) -> str | None:
        listed = (m.version for m in self.reading.mentions if m.package == "python" and m.version)
        given = next(listed, self.reading.python_in_paths and self.reading.python_in_paths.value)
        major, minor, *_ = [*(given or "").split("."), "", ""]
        return f"3.{minor}" if major == "3" and minor.isdigit() and 6 <= int(minor) < 20 else None

    @property
    def workload(self) -> dict[str, Any] | None:
        """The keys of the built-in workload, where that does what the report's job does."""
        return _as_keys(workload_entries(self.reading, SCRIPT)) if uses_workload(self.reading) else None

    @property
    def launch(self) -> dict[str, Any]:
        """The keys that stand for a launcher of several ranks."""
        launch = self.reading.launch
        keys = _as_keys(script_entries(self.reading, SCRIPT)) if launch and launch.launcher != "python" else {}
        return {key: value for key, value in keys.items() if key in _OF_A_LAUNCHER}


def read_paste(report: str, releases: Releases, repository: str | None = None, date: datetime | None = None) -> Paste:
    report = redact(report)
    lines, reading = split_lines(report) or (Line(1, "", ""),), read_facts(report)
    blocks = blocks_of(lines)
    prose = [line for line in lines if line.number not in blocks.code_lines]
    listings = [mention for mention in find_mentions(prose, ()) if mention.form != "prose"]
    asked = [Requirement(text) for text in blocks.requirements if not Requirement(text).url]
    listings += [Mention(package_name(each.name), exact_version(each), "list", Line(0, "", "")) for each in asked]
    packages = Packages(lines, frozenset(blocks.code_lines), listings, _imported(blocks), repository, releases)
    # Reporters write the output or the error in a comment beside the line that gives it.
    shown = [line.raw.partition("#")[2] if line.number in blocks.code_lines else line.raw for line in lines]
    imports = {
        name: each for piece in reversed(blocks.pieces) for name, each in code.imports_by_name(piece.text).items()
    }
    programs = programs_in(blocks, lambda name: packages.distribution(name) is not None)
    symptoms = Symptoms(shown, reading.symptom.value if reading.symptom else None)
    return Paste(programs, imports, packages, symptoms, reading, date)


def _imported(blocks: Blocks) -> frozenset[str]:
    texts = [piece.text for piece in blocks.pieces]
    used = (name for text in texts for name in code.free_names(text) if code.attributes_of(name, text))
    return frozenset({*used, *(module.partition(".")[0] for text in texts for module in code.imported_modules(text))})


def _as_keys(entries: Iterable[Entry]) -> dict[str, Any]:
    active = (entry for entry in entries if entry.key and entry.active)
    return {entry.key: _as_keys(entry.children) if entry.children else entry.value for entry in active}
