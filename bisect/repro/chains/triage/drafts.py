"""A draft is a program with what it needs to run. Each has a folder of the cache, named after its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from repro.envs import cache
from repro.intake.files import write_files
from repro.intake.pastes.paste import Paste
from repro.intake.pastes.program import Program
from repro.journal.triage import Repair
from repro.scenario.tiny import wants_tiny

NAME = "report"
# Any other companion starts at the version of the bad end's date, which leaves the subject free to move.
_PINNED_AT_ONCE = ("torch", "transformers", "tensorflow", "jax")


@dataclass(frozen=True)
class Draft:
    program: Program
    keys: Mapping[str, Any] = field(default_factory=dict)
    """The scenario's other keys."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """Each requirement, by its name."""

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return self.program.repairs

    def having(self, *repairs: Repair, **keys: Any) -> "Draft":
        program = replace(self.program, repairs=(*self.repairs, *repairs))
        return replace(self, program=program, keys={**self.keys, **keys})

    def needing(self, packages: Mapping[str, str], *repairs: Repair) -> "Draft":
        return replace(self.having(*repairs), packages={**self.packages, **packages})

    def edited(self, name: str, text: str, *repairs: Repair) -> "Draft":
        return replace(self, program=self.program.edited(name, text, *repairs))

    def as_keys(self) -> dict[str, Any]:
        """`project` keeps the report's code from the repository that its folder may lie in."""
        program = self.program
        runs = {"script": program.script, "args": program.args, "command": program.command, "project": "."}
        keys = {"name": NAME, **runs, **self.keys, "packages": tuple(self.packages.values())}
        return {key: value for key, value in keys.items() if value}

    def folder(self) -> Path:
        files = self.program.files

        def build(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            write_files({folder / name: text for name, text in files.items()})

        path = cache.area("reports") / cache.digest(sorted(files.items()))
        cache.build_once(path, build)
        return path


def first_drafts(paste: Paste) -> list[Draft]:
    drafts = [_of_program(program, paste) for program in paste.programs]
    if keys := paste.workload:
        keys.pop("expect", None)
        workload = Draft(Program(repairs=(Repair("workload", keys["model"]["type"]),)), keys)
        drafts.insert(0, workload.needing(requirements_for(["transformers", "torch"], paste)))
    return drafts


def requirements_for(names: list[str], paste: Paste) -> dict[str, str]:
    return {
        name: paste.packages.pin(name) if name in _PINNED_AT_ONCE else paste.packages.with_extras(name)
        for name in names
    }


def comparing(paste: Paste) -> dict[str, bool] | bool:
    return {"warnings": True} if paste.symptoms.quotes_a_warning else True


def _of_program(program: Program, paste: Paste) -> Draft:
    names = list(filter(None, map(paste.packages.distribution, program.modules)))
    draft = Draft(program, paste.launch if program.script else {})
    if not paste.symptoms.quotes_an_error:
        draft = draft.having(compare=comparing(paste))
    if any(map(wants_tiny, program.sources.values())) and {"torch", "transformers", "diffusers"} & {*names}:
        draft = draft.having(Repair("tiny"), tiny=True)
        names += ["torch"] * bool({"torch"} & paste.packages.listed.keys() or _builds_a_model(program))
    return draft.needing(requirements_for(names, paste))


def _builds_a_model(program: Program) -> bool:
    return any(word in text for text in program.sources.values() for word in ("Model", "ForCausalLM", "pipeline("))
