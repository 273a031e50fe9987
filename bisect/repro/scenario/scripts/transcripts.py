"""The code of a session at Python's or IPython's prompt. Every line keeps its number."""

import ast
import re
import textwrap
from dataclasses import dataclass, field

from repro.payload.showing.script import GOES_ON
from repro.scenario.scripts.code import Code, Shown, parsed
from repro.scenario.scripts.errors import forgiven, pasted_for
from repro.scenario.scripts.magics import Magics

PROMPT = re.compile(r"[ \t]*(?:>>>|In ?\[(?P<number>[\d *]*)\]:)(?: |(?=\S)|$)")
_GOES_ON = re.compile(r"[ \t]*(?:\.{3,}:|\.\.\.(?= |$)) ?")
_OUT = re.compile(r"^[ \t]*Out ?\[\d*\]: ?\n?", re.M)
_RAISED = re.compile(r"Traceback \(most recent call last\)|^\s*(?:Syntax|Indentation|Usage)Error: ", re.M)
_LEAVES = re.compile(r"(?:exit|quit)(?:\(\))?|help\(.*\)")
_LONGEST_INPUT = 200


@dataclass
class _Input:
    start: int
    lines: list[str]
    number: str = ""
    output: list[str] = field(default_factory=list)

    @property
    def said(self) -> str:
        return textwrap.dedent(_OUT.sub("", "\n".join(self.output))).strip("\n").rstrip()


def from_transcript(text: str) -> Code:
    lines, magics = text.replace("\xa0", " ").split("\n"), Magics()
    inputs, code = _inputs(lines), [""] * len(lines)
    # Code may stand before the first prompt, and so may a banner.
    if (head := parsed("\n".join(lines[: inputs[0].start]))) and any(map(_is_setup, head.body)):
        code[: inputs[0].start] = lines[: inputs[0].start]
    raising = [each for each in inputs if _RAISED.search(each.said)]
    point = pasted_for([(each, each.said) for each in raising], inputs[-1])
    wanted = set(re.findall(r"\b(?:Out\[|_)(\d+)\b", text.replace("\nOut[", "\n")))
    for each in inputs:
        own = magics.cell(textwrap.dedent("\n".join(each.lines)).split("\n"))
        own = forgiven(own) if each in raising and each is not point else own
        own = [""] * len(own) if _LEAVES.fullmatch("".join(own).strip()) else own
        code[each.start : each.start + len(own)] = _remembered(own, each.number, wanted)
        if each is point and each is not inputs[-1]:
            code[each.start + len(own)] = GOES_ON
    shown = tuple(Shown(each.start + 1, "\n".join(each.lines).strip(), each.said) for each in inputs if each.said)
    return Code("\n".join(code), "transcript", tuple(magics.requirements), None, shown, tuple(magics.left_out))


def _is_setup(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Assign | ast.FunctionDef | ast.ClassDef)


def _inputs(lines: list[str]) -> list[_Input]:
    inputs: list[_Input] = []
    for nth, line in enumerate(lines):
        last = inputs[-1] if inputs else None
        is_open = last is not None and not last.output and len(last.lines) < _LONGEST_INPUT
        if prompt := PROMPT.match(line):
            typed = line[prompt.end() :]
            # Some type every line of a block at the first prompt.
            if last and is_open and prompt["number"] is None and _belongs(last.lines, typed):
                last.lines.append(typed)
            else:
                inputs.append(_Input(nth, [typed], (prompt["number"] or "").strip()))
        elif last and not last.output and (more := _GOES_ON.match(line)):
            last.lines.append(line[more.end() :])
        elif last and is_open and not _OUT.match(line) and not _RAISED.search(line) and _belongs(last.lines, line):
            last.lines.append(line)
        elif last:
            last.output.append(line)
    return inputs


def _belongs(typed: list[str], line: str) -> bool:
    """Whether a line that lacks the second prompt carries the input on."""
    text = textwrap.dedent("\n".join(Magics().cell(typed)))
    if not text.strip():
        return not "".join(typed).strip() and not line.startswith(" ") and parsed(line) is not None and "=" in line
    if (tree := parsed(text)) is None:
        return _is_unfinished(text)
    has_block = any(hasattr(each, "body") for each in tree.body[-1:]) and bool(typed[-1].strip())
    if not has_block or not re.match(r"\s+\S|(?:else|elif|except|finally)\b", line):
        return False
    longer = textwrap.dedent("\n".join([*typed, line]))
    more = parsed(longer)
    return _is_unfinished(longer) if more is None else not _is_output(line)


def _is_unfinished(text: str) -> bool:
    import codeop

    try:
        return codeop.compile_command(text, symbol="exec") is None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return False


def _is_output(line: str) -> bool:
    """An indented number or list parses too."""
    tree = parsed(line.strip())
    return bool(tree and all(isinstance(each, ast.Expr) and not isinstance(each.value, ast.Call) for each in tree.body))


def _remembered(lines: list[str], number: str, wanted: set[str]) -> list[str]:
    """`Out[3]` and `_3` are what the third input showed."""
    lines = [re.sub(r"\bOut\[(\d+)\]", r"_\1", line) for line in lines]
    tree = parsed("\n".join(lines)) if number in wanted else None
    if tree and tree.body and isinstance(last := tree.body[-1], ast.Expr) and last.col_offset == 0:
        end, column = (last.end_lineno or last.lineno) - 1, last.end_col_offset
        lines[end] = f"{lines[end].encode()[:column].decode()}; _{number}"
        lines[last.lineno - 1] = f"_{number} = {lines[last.lineno - 1]}"
    return lines
