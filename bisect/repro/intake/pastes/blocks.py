"""Sorts a report's lines into pieces of Python, commands, named files, and the rest."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Literal

from repro.errors import BadInput
from repro.intake.failure import traceback_lines
from repro.intake.lines import Line
from repro.intake.pastes import code
from repro.intake.pastes.shell import Typed, command_in, plain_command, session
from repro.intake.script import unfenced
from repro.scenario.scripts.code import Code
from repro.scenario.scripts.forms import as_code

Form = Literal["code", "transcript", "inline", "traceback"]
_PROMPT = re.compile(r"\s*(?:>>>|In ?\[\d*\]:) ")
_INPUT = re.compile(r"\s*(?:>>>|\.\.\.|In ?\[\d*\]:)")
_IMPORT = re.compile(r"import \w|from [\w.]+ import ")
_SHELLS = ("sh", "bash", "shell", "zsh", "cmd", "bat", "powershell")
_NOT_PYTHON = re.compile(r"ya?ml|toml|json|ini|cfg|diff|patch|html|xml|sql|jinja2?|rst|md|markdown|csv|js|c|cpp|rust")
_FILE = re.compile(
    r"(?<![\w./\\:-])(?:\./)?((?:\w[\w-]*/){0,4}\w[\w.-]{0,60}"
    r"\.(?:pyi?|toml|ya?ml|json|cfg|ini|txt|[ct]sv|html|md|rst|xml|j2|jinja2?|sql))(?![\w/])"
)
_OWN_FRAME = re.compile(r'\s*File "(?![^"]*(?:-packages|[/\\]lib[/\\]))[^"]*", line \d+, in <module>', re.I)
_MOST_PIECES = 60
_LONGEST_BLOCK = 3000


@dataclass(frozen=True)
class Piece:
    """One stretch of Python."""

    text: str
    line: int
    form: Form = "code"
    name: str | None = None
    """The file that the report says it is."""
    left_out: int = 0
    """How many of its lines were not Python."""

    @property
    def builds(self) -> bool:
        """Whether it is more than expressions, which some output's repr may be too."""
        return self.form == "transcript" or any(not isinstance(node, ast.Expr) for node in code.statements(self.text))


@dataclass
class Blocks:
    pieces: list[Piece] = field(default_factory=list)
    commands: list[Typed] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The named ones that are not Python."""
    code_lines: set[int] = field(default_factory=set)
    requirements: list[str] = field(default_factory=list)


def blocks_of(lines: Sequence[Line]) -> Blocks:
    found, label = Blocks(), ""
    for block, group in groupby(lines, key=lambda line: line.block):
        run = list(group)
        if block and len(run) <= _LONGEST_BLOCK:
            for part in _split_into_files(run):
                _take_block(part, label, found)
        elif not block:
            _take_prose(run, found)
        label = "" if block else next((line.text for line in reversed(run) if line.text), "")
    found.pieces += _own_frames(lines)
    found.pieces = sorted(found.pieces, key=lambda piece: piece.line)[:_MOST_PIECES]
    found.commands.sort(key=lambda typed: typed.line.number)
    return found


def file_named_in(text: str) -> str | None:
    """The last. It lies below the working folder, and is neither hidden nor a path from elsewhere."""
    names = _FILE.findall(text[:1000])
    return names[-1] if names else None


def _headed(row: str) -> str | None:
    """The file that a comment such as `# file: tool.py` starts."""
    return (
        file_named_in(row) if re.fullmatch(r"\s*#+ ?(?:[-=]+ )?(?:\w+:? ){0,2}\S+(?: [-=]+)?\s*", row[:200]) else None
    )


def _split_into_files(lines: Sequence[Line]) -> list[Sequence[Line]]:
    """One block may hold several, if its first line starts one."""
    starts = [at for at, line in enumerate(lines) if line.raw.startswith("#") and _headed(line.raw)]
    if len(starts) < 2 or any(line.text for line in lines[: starts[0]]):
        return [lines]
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)])]


def _take_block(lines: Sequence[Line], label: str, found: Blocks) -> None:
    """`label` is the line of prose above it."""
    first, language = next((line.raw for line in lines if line.raw.strip()), ""), lines[0].language
    name = _headed(first) or file_named_in(label)
    whole, left = code.sifted(lines)
    is_python = not left and any(map(code.does_something, code.statements(whole)))
    before, commands = session(lines, language in _SHELLS and not is_python)
    # In Python, a command is a comment or a notebook's `!pip`, and the code goes on below it.
    is_aside = all(typed.line.raw.lstrip()[:1] in "#!%" and typed.words[:1] != ["cat"] for typed in commands)
    if is_python or (is_aside and code.imports_by_name(whole)):
        before, commands = lines, [replace(typed, below=()) for typed in commands if is_aside]
    is_data = name and not name.endswith((".py", ".pyi")) and not commands and not traceback_lines(lines)
    if name and is_data and not code.imported_modules(whole) and not (is_python and "(" in whole):
        found.files.setdefault(name, _text(lines))
    elif not _NOT_PYTHON.fullmatch(language) or code.imported_modules(whole):
        _take_python(before, name, found)
    _take_commands(commands, found)


def _take_commands(commands: Sequence[Typed], found: Blocks) -> None:
    for typed in commands:
        words, name = typed.words, file_named_in(typed.text)
        is_shown = words[:1] in (["cat"], ["type"], ["bat"]) and name and (typed.given or len(words) == 2)
        if is_shown and name and not name.endswith((".py", ".pyi")):
            found.files.setdefault(name, _text(typed.given or typed.below))
        elif is_shown or (typed.given and words[:1] == ["python"]):
            _take_python(typed.given or typed.below, name, found)
        else:
            found.commands.append(replace(typed, below=()))
            if any(_PROMPT.match(line.raw) or _IMPORT.match(line.raw) for line in typed.below):
                _take_python(typed.below, None, found)


def _take_python(lines: Sequence[Line], name: str | None, found: Blocks) -> None:
    if _marks_its_output(lines):
        lines = [line for line in lines if not _PROMPT.match(line.raw)]
    prompted = next((at for at, line in enumerate(lines) if _PROMPT.match(line.raw)), None)
    if prompted is not None and code.sifted(lines)[1]:
        _take_python(lines[:prompted], name, found)
        if code.statements(text := code.compact(code.sifted(_plain(lines[prompted:], found))[0])):
            found.pieces.append(Piece(text, lines[prompted].number, "transcript"))
            found.code_lines |= {line.number for line in lines if _INPUT.match(line.raw)}
        return
    logged = traceback_lines(lines)
    lines = [line for line in lines if line.number not in logged]
    text, left = code.sifted(_plain(lines, found)) if lines else ("", [])
    active = [node for node in code.statements(text) if code.does_something(node)]
    builds = any(not isinstance(node, ast.Expr) for node in active)
    # A log has the odd line that parses. Code with its output under it has imports, or is mostly code.
    is_code = not left or code.imports_by_name(text) or len(left) < len(active) * (3 if builds else 1) + 1
    if active and is_code and not any(re.match(r"[>E] {3}", line.raw) for line in left):
        is_named = name is not None and name.endswith((".py", ".pyi"))
        found.pieces.append(Piece(text, lines[0].number, "code", name if is_named else None, len(left)))
        if builds:
            found.code_lines |= {line.number for line in lines} - {line.number for line in left}


def _marks_its_output(lines: Sequence[Line]) -> bool:
    """Some write `>>>` before what the code prints. Such a line follows the code, and uses nothing of it."""
    marked = [line.raw.strip()[4:] for line in lines if line.raw.strip().startswith(">>> ")]
    first = next((at for at, line in enumerate(lines) if line.raw.strip().startswith(">>> ")), 0)
    if not first or not any(map(code.does_something, code.statements(code.sifted(lines[:first])[0]))):
        return False
    bound = code.bound_names(code.sifted([line for line in lines if not _PROMPT.match(line.raw)])[0]) | {"print"}
    said = [node for row in marked for node in code.statements(row)]
    is_input = any(not isinstance(node, ast.Expr) or code.read_by(node) & bound for node in said)
    return len(bound) > 1 and not is_input and not any(line.raw.strip().startswith("... ") for line in lines)


def _plain(lines: Sequence[Line], found: Blocks) -> list[Line]:
    """Without prompts and magics. What a header or `!pip` installs is only listed, as any package in a report is."""
    try:
        plain = as_code(_text(lines))
    except BadInput:
        plain = Code(_text(lines))
    found.requirements += plain.requirements
    rows = plain.text.replace("# /// script", "# script").split("\n")
    first = next((line.number for line in lines if line.raw.strip()), 0)
    return [Line(number, row, row.strip()) for number, row in enumerate(rows, first)]


def _take_prose(everything: Sequence[Line], found: Blocks) -> None:
    logged = traceback_lines(everything)
    lines = [line for line in everything if line.number not in logged]
    if any(_PROMPT.match(line.raw) for line in lines):
        first = next(line.number for line in lines if _PROMPT.match(line.raw))
        _take_python([line for line in everything if line.number >= first], None, found)
    for snippet in unfenced([(line, line.raw.rstrip()) for line in lines]):
        if not command_in(snippet.rows[0][0].raw):
            above = (line.text for line in reversed(lines) if line.text and line.number < snippet.rows[0][0].number)
            rows = [replace(line, raw=text) for line, text in snippet.rows]
            _take_python(rows, file_named_in(next(above, "")), found)
    rest = [line for line in lines if line.number not in found.code_lines]
    for is_indented, run in groupby(rest, key=lambda line: line.raw[:4].isspace() or line.raw[:1] in ("", "\t")):
        if not is_indented:
            _take_sentences(list(run), found)
        elif (block := list(run)) and any(line.text for line in block) and len(block) <= _LONGEST_BLOCK:
            _take_block(block, "", found)


def _take_sentences(lines: Sequence[Line], found: Blocks) -> None:
    for line in lines:
        spans = re.findall(r"`+([^`]{4,400})`+", line.raw[:4000])
        for span in spans or [line.text]:
            if typed := command_in(span):
                found.commands.append(Typed(plain_command(typed), line))
            elif ("(" in span or (spans and _IMPORT.match(span))) and any(
                map(code.does_something, code.statements(span))
            ):
                found.pieces.append(Piece(f"{span}\n", line.number, "inline"))


def _own_frames(lines: Sequence[Line]) -> Iterator[Piece]:
    """The reporter's own lines in a traceback, for a report that has no other code."""
    for line, below in pairwise(lines):
        source = below.raw if _OWN_FRAME.match(line.raw[:1000]) else ""
        if code.statements(text := source.strip()):
            yield Piece(f"{text}\n", below.number, "traceback")


def _text(lines: Sequence[Line]) -> str:
    return textwrap.dedent("\n".join(line.raw for line in lines)).strip("\n") + "\n"
