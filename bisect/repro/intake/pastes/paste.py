"""Everything that triage takes from one report."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from packaging.requirements import Requirement

from repro.envs.resolver import exact_version
from repro.intake.entries import Entry
from repro.intake.job import script_entries, uses_workload, workload_entries
from repro.intake.lines import Line, split_lines
from repro.intake.pastes import code
from repro.intake.pastes.blocks import Blocks, blocks_of
from repro.intake.pastes.commands import CHECKERS, checked, started_by
from repro.intake.pastes.program import SCRIPT, Program
from repro.intake.pastes.programs import programs_in
from repro.intake.pastes.suspects import Packages, Releases
from repro.intake.pastes.symptoms import Symptoms
from repro.intake.reading import Reading, read_facts
from repro.intake.versions import IN_PROSE, Mention, find_mentions
from repro.scenario.names import WELL_KNOWN, package_name
from repro.secrets import redact

_ASKS_FOR_A_VERSION = re.compile(
    r"(?:(?:what|which|your) )?(?:([\w-]{2,60}) versions?|versions? of ([\w-]{2,60}))(?: [a-z ]{1,40})?[:?]?", re.I
)
_MOST_INPUTS = 3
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
        mentions = (*self.packages.listings, *self.reading.mentions)
        listed = (m.version for m in mentions if m.package == "python" and m.version)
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
    imported = _imported(blocks)
    listings += _under_headings(prose, {*WELL_KNOWN, *map(package_name, imported), "python"})
    asked = [Requirement(text) for text in blocks.requirements if not Requirement(text).url]
    listings += [Mention(package_name(each.name), exact_version(each), "list", Line(0, "", "")) for each in asked]
    packages = Packages(lines, frozenset(blocks.code_lines), listings, imported, repository, releases)
    # Reporters write the output or the error beside the line that gives it, or as a value below it.
    shown = [_remark_in(line) if line.number in blocks.code_lines else line.raw for line in lines]
    shown += [row for piece in blocks.pieces for text in code.loose_values(piece.text) for row in text.splitlines()]
    imports = {
        name: each for piece in reversed(blocks.pieces) for name, each in code.imports_by_name(piece.text).items()
    }
    programs = programs_in(blocks, lambda name: packages.distribution(name) is not None)
    if tool := _checker(packages, programs):
        programs = [*list(checked(tool, blocks.pieces, lines))[:_MOST_INPUTS], *programs]
    has_raised = reading.failure is not None and not reading.failure.value.type.endswith("Warning")
    symptoms = Symptoms(shown, reading.symptom.value if reading.symptom else None, has_raised)
    return Paste(programs, imports, packages, symptoms, reading, date)


def _under_headings(lines: Sequence[Line], known: Collection[str]) -> Iterator[Mention]:
    """An issue form puts the question, `Python version`, in a heading, and the answer on a line of its own."""
    for heading, answer in pairwise(line for line in lines if line.text):
        asked, given = _ASKS_FOR_A_VERSION.fullmatch(heading.text), IN_PROSE.match(answer.text)
        if asked and given and (name := package_name(asked[1] or asked[2])) in known:
            yield Mention(name, given[1], "report", answer)


def _remark_in(line: Line) -> str:
    return "".join(re.split(r"#|\s(?:<-{2,}|-+>|=+>|[\u2190\u2192])\s", line.raw, maxsplit=1)[1:])


def _checker(packages: Packages, programs: Sequence[Program]) -> str | None:
    """The linter or formatter that the report is about, if nothing in the report runs it."""
    first = next((name for name, version in packages.listed.items() if version), None)
    about = (packages.repository, *re.findall(r"\w+", packages.title.text.lower()), first)
    tool = next((name for name in about if name in CHECKERS and name in (packages.repository, *packages.listed)), None)
    return None if any(module.partition(".")[0] == tool for each in programs for module in each.modules) else tool


def _imported(blocks: Blocks) -> frozenset[str]:
    texts = [piece.text for piece in blocks.pieces]
    used = [name for text in texts for name in code.free_names(text) if code.attributes_of(name, text)]
    used += [*CHECKERS, *(word for typed in blocks.commands for word in started_by(typed))]
    return frozenset({*used, *(module.partition(".")[0] for text in texts for module in code.imported_modules(text))})


def _as_keys(entries: Iterable[Entry]) -> dict[str, Any]:
    active = (entry for entry in entries if entry.key and entry.active)
    return {entry.key: _as_keys(entry.children) if entry.children else entry.value for entry in active}
