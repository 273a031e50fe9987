"""A program: the files that were made of a report's blocks, and how to run them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from repro.intake.pastes import code
from repro.intake.pastes.blocks import Blocks, Piece
from repro.journal.triage import Repair

SCRIPT = "report_script.py"
IsPackage = Callable[[str], bool]
"""Whether a module's or a program's name is that of a package which may be installed."""


@dataclass(frozen=True)
class Program:
    files: Mapping[str, str] = field(default_factory=dict)
    script: str | None = None
    args: tuple[str, ...] = ()
    command: tuple[str, ...] | None = None
    tools: tuple[str, ...] = ()
    """The packages' programs that the command starts."""
    repairs: tuple[Repair, ...] = ()

    @property
    def sources(self) -> dict[str, str]:
        return {name: text for name, text in self.files.items() if name.endswith(".py")}

    @property
    def modules(self) -> list[str]:
        """What it needs from packages."""
        own = {re.split(r"[./]", name)[0] for name in self.sources}
        inline = re.findall(r"\b(?:import|from) ([\w.]+)", " ".join(self.command or ()))
        imported = [module for text in self.sources.values() for module in code.imported_modules(text)]
        return [module for module in (*self.tools, *inline, *imported) if module.partition(".")[0] not in own]

    def edited(self, name: str, text: str, *repairs: Repair) -> "Program":
        return replace(self, files={**self.files, name: text}, repairs=(*self.repairs, *repairs))


def tidied(pieces: Sequence[Piece]) -> Iterator[Repair]:
    if any(piece.form == "transcript" for piece in pieces):
        yield Repair("prompts")
    yield from (Repair("not python", str(piece.line)) for piece in pieces if piece.left_out)


def with_files(program: Program, blocks: Blocks, every: bool = False) -> Program:
    """With the report's named files that it imports or opens. A tool may read `every` one unasked."""
    named = {piece.name: piece.text for piece in reversed(blocks.pieces) if piece.name} | blocks.files
    for _ in named:
        text, modules = " ".join([*program.files.values(), *program.args]), [f"{each}." for each in program.modules]
        for name in sorted(named.keys() - program.files.keys()):
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            is_used = any(each.startswith(f"{module}.") for each in modules) if name.endswith(".py") else name in text
            if (is_used or every) and name not in ("scenario.yaml", "reply.md"):
                program = program.edited(name, named[name], Repair("file", name))
    return program
