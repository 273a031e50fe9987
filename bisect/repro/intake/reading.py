"""Everything that a report states, gathered in one value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from repro.intake.failure import (
    Failure,
    Symptom,
    find_failure,
    find_symptom,
    packages_in,
    python_in_paths,
    traceback_lines,
)
from repro.intake.launch import Launch, find_accelerate_config, find_launch
from repro.intake.lines import Fact, Line, split_lines, without_repeats
from repro.intake.models import ModelFacts, find_model
from repro.intake.script import Script, find_script
from repro.intake.settings import Settings, find_settings
from repro.intake.versions import Mention, find_mentions


@dataclass(frozen=True)
class Reading:
    title: Line
    script: Script | None
    failure: Fact[Failure] | None
    symptom: Fact[Symptom] | None
    mentions: tuple[Mention, ...]
    python_in_paths: Fact[str] | None
    launch: Launch | None
    accelerate_config: Mapping[str, Fact[str]]
    settings: Settings
    model: ModelFacts


def read_facts(report: str) -> Reading:
    lines = [line for line in split_lines(report) if line.raw.strip() or line.number > 1] or [Line(1, "", "")]
    in_traceback = traceback_lines(lines)
    script = find_script(_without(lines, in_traceback))
    code = script.lines if script else ()
    rest, frames, prose = _beside_the_code(lines, code, in_traceback)
    # A `pip install` in a notebook's cell is code and names versions too.
    installs = [line for line in code if "pip install" in line.text]
    failure = find_failure(rest) if rest else None
    launch, config = find_launch(prose), find_accelerate_config(prose)
    return Reading(
        title=next((line for line in lines if line.text), lines[0]),
        script=script,
        failure=failure,
        symptom=_symptom_in(prose),
        mentions=tuple(find_mentions([*prose, *installs], _used_by(script, failure))),
        python_in_paths=python_in_paths(frames),
        launch=launch,
        accelerate_config=config,
        settings=find_settings(code, frames, prose, launch, config),
        model=find_model(code, [line for line in rest if line.text]),
    )


def _without(lines: Sequence[Line], numbers: Collection[int]) -> list[Line]:
    """What stands in their place is no code, so a script ends there."""
    return [Line(line.number, "?", "", line.block) if line.number in numbers else line for line in lines]


def _beside_the_code(
    lines: Sequence[Line], code: Sequence[Line], in_traceback: Collection[int]
) -> tuple[list[Line], list[Line], list[Line]]:
    """All the other lines, and of those the tracebacks and the prose."""
    in_code = {line.number for line in code}
    read = {line.number for line in without_repeats(lines)}.union(in_traceback)
    rest = [line for line in lines if line.number not in in_code and line.number in read]
    frames = [line for line in rest if line.number in in_traceback]
    return rest, frames, [line for line in rest if line.text and line.number not in in_traceback]


def _symptom_in(prose: Sequence[Line]) -> Fact[Symptom] | None:
    return find_symptom([line for line in prose if not line.block]) or find_symptom(prose)


def _used_by(script: Script | None, failure: Fact[Failure] | None) -> list[str]:
    imported = [fact.value for fact in script.imports] if script else []
    return [*imported, *(packages_in(failure.value) if failure else ())]
