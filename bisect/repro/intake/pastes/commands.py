"""Makes a program of a shell command and the blocks that it runs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.intake.lines import Line
from repro.intake.pastes import code
from repro.intake.pastes.blocks import Blocks, Piece, file_named_in
from repro.intake.pastes.program import SCRIPT, IsPackage, Program, tidied, with_files
from repro.intake.pastes.shell import Typed
from repro.journal.triage import Repair

# They install, look around, serve until they are stopped, or launch ranks, which a scenario does itself.
_NOT_THE_JOB = re.compile(
    r"(?:python -m )?(?:pip[\d.]*|venv|uv|conda|mamba|poetry|pdm|pipenv|virtualenv|git|cd|ls|source|which|docker|curl"
    r"|wget|apt\S*|brew|rm|tree|cat|uname|uvicorn|gunicorn|flask run|torchrun|accelerate|deepspeed|torch\.\S+)(?: |$)"
    r"|python$|.*(?:--version\b| -V$|__version__\)+.?$|show_versions|version_info|collect_env|^\S+ env$)"
)
_PREPARES = re.compile(r"(?:mkdir|touch|export) |(?:echo|printf) [^|]*>")
# A report on one of these holds its input, and often takes the command for granted.
CHECKERS = {
    "black": ("--diff", "--quiet"), "flake8": (), "isort": ("--stdout",), "mypy": (), "pycodestyle": (), "pyflakes": (),
    "pylint": (), "ruff": ("check",), "yapf": (), "autopep8": (), "bandit": ("--quiet",),
}  # fmt: skip
_FLAGS = re.compile(r"\b(?:flags|options|arguments): (--?[\w=,. -]{1,200})$")
_CHECKED = re.compile(r"([A-Za-z_][\w-]{0,60}\.pyi?):\d+:")
_STARTED = re.compile(r"(?:^(?:\w+=\S+ )*|\| ?|&& |(?<=python) -m )([A-Za-z][\w.-]*)")


def started_by(typed: Typed) -> list[str]:
    return _STARTED.findall(typed.unquoted)


def checked(tool: str, pieces: Sequence[Piece], lines: Sequence[Line]) -> Iterator[Program]:
    """The tool on each block of code, under the name that the tool's output in the report gives it."""
    flags = next((found[1].split() for line in lines if (found := _FLAGS.search(line.text))), [])
    shown = next((found[1] for line in lines if (found := _CHECKED.match(line.text))), "example.py")
    for piece in (piece for piece in pieces if piece.form == "code" and piece.builds):
        command = (tool, *CHECKERS[tool], *flags, name := piece.name or shown)
        repairs = (Repair("checked", shlex.join(command)), Repair("file", name))
        yield Program({name: piece.text}, command=command, tools=(tool,), repairs=repairs)


def commanded(typed: Typed, pieces: Sequence[Piece], blocks: Blocks, is_package: IsPackage) -> Program | None:
    """None if the report does not hold what the command runs, or if the command says nothing that the code does not."""
    if not typed.words or _NOT_THE_JOB.match(typed.text) or _PREPARES.match(typed.unquoted):
        return None
    earlier = [each for each in blocks.commands if each.line.number < typed.line.number]
    setup = list(dict.fromkeys(each.text for each in earlier if _PREPARES.match(each.unquoted)))
    files = [piece for piece in pieces if piece.form == "code" and piece.builds]
    nearest = min(files, key=lambda p: (p.line > typed.line.number, abs(p.line - typed.line.number)), default=None)
    started = started_by(typed)
    tools = tuple(word for word in started if word not in ("python", "echo") and is_package(word))
    words = typed.words if tools else _through_python(typed.words, "python" in started, nearest)
    if words is None:
        return None
    inline = words[words.index("-c") + 1] if "python" in words and "-c" in words[:-1] else ""
    program = Program(tools=tools, repairs=(Repair("command", typed.text),))
    for name in _files_for(words, inline if nearest else "", tools, nearest, is_package):
        piece = next((piece for piece in pieces if piece.name == name), nearest)
        if piece and not any(name in text for text in setup):
            program = program.edited(name, piece.text, Repair("file", name), *tidied([piece]))
        elif not setup:
            return None
    if setup or typed.needs_a_shell:
        line = "\n".join([*setup, typed.text if typed.needs_a_shell else shlex.join(words)])
        return with_files(replace(program, command=("sh", "-c", line)), blocks, every=True)
    return _without_a_shell(program, words, inline, blocks)


def _through_python(words: list[str], starts_python: bool, nearest: Piece | None) -> list[str] | None:
    """A module or an entry point that is no package's is the reporter's own, and the code is that."""
    if words[:2] == ["python", "-m"] and words[2:]:
        return ["python", f"{words[2].rpartition('.')[2]}.py", *words[3:]]
    if starts_python:
        return words
    is_the_code = nearest and re.search(rf"__main__|def {re.escape(words[0])}\(", nearest.text)
    return ["python", SCRIPT, *words[1:]] if is_the_code else None


def _files_for(
    words: list[str], inline: str, tools: Sequence[str], nearest: Piece | None, is_package: IsPackage
) -> list[str]:
    named = [name for word in words if word != inline and (name := file_named_in(word.partition("::")[0]))]
    own = (module.partition(".")[0] for module in code.imported_modules(inline))
    wanted = [name for name in named if name.endswith(".py")] + [f"{name}.py" for name in own if not is_package(name)]
    tests = [nearest.name or "test_report.py"] if nearest and "pytest" in tools else []
    return list(dict.fromkeys(wanted or tests))


def _without_a_shell(program: Program, words: list[str], inline: str, blocks: Blocks) -> Program | None:
    if words[:2] == ["python", "-c"] and inline:
        program = program.edited(SCRIPT, f"{inline.strip()}\n")
        return with_files(replace(program, script=SCRIPT, args=tuple(words[3:])), blocks)
    if words[0] == "python" and words[1:] and words[1] in program.files:
        return with_files(replace(program, script=words[1], args=tuple(words[2:])), blocks) if words[2:] else None
    return with_files(replace(program, command=tuple(words)), blocks, every=True)
