"""Finds the shell commands in a report, and splits a pasted session at its prompts."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.intake.lines import Line

_BEFORE_A_PROMPT = r"\s*(?:\([^()]{1,60}\) ?)?(?:\[[^\]]{1,80}\]|[\w.-]+@[\w.-]+[: ]?[^\s$#%]*|[\w.-]*[~/][\w./~-]*)? ?"
_SURE_PROMPT = re.compile(rf"{_BEFORE_A_PROMPT}[$\u276f\u03bb\u279c\u00bb] +(?:(?:\S+ +){{0,2}}?\u2717 +)?(?=[\w./])")
# These signs also start comments and quotes, so a known program has to follow.
_OTHER_PROMPT = re.compile(
    rf"(?:{_BEFORE_A_PROMPT}[#%>!]|RUN |\s*(?:\([^()]{{1,60}}\) ?)?(?:PS )?[A-Z]:\\[^>]{{0,200}}>)? *"
)
_KNOWN = re.compile(
    r"(?:[A-Z_]+=\S+ )*(?:(?:\S*/)?(?:python[\d.]*(?:\.exe)?|py) (?:-|\S+\.py\b)|pip[\d.]* (?:install|show|list|freeze)"
    r"|py\.?test(?:$| -| \S+\.py)|(?:uv|poetry|pdm|pipenv) (?:run|pip|add) |cat (?:>|<<|\S+\.\w+$)"
    r"|echo .*[|>]|\./\S+\.py)"
)
_WRAPPER = re.compile(r"^(?:(?:time|sudo) |(?:uv|poetry|pdm|pipenv) run (?:(?:--with|--python|-p)[ =]\S+ |-\S+ )*)+")
_PYTHON = re.compile(r"(?:^|(?<=\| )|(?<=\|)|(?<=&& ))(?:\S*/)?(?:python[\d.]*(?:\.exe)?|py(?: -3[\d.]*)?)(?= |$)")
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)['\"]?")
_LONGEST_COMMAND = 200


@dataclass(frozen=True)
class Typed:
    """One command of a session."""

    text: str
    """With `python` for any spelling of it, and without a wrapper such as `uv run`."""
    line: Line
    given: tuple[Line, ...] = ()
    """Its here-document."""
    below: tuple[Line, ...] = ()
    """What follows it, up to the next prompt."""

    @property
    def words(self) -> list[str]:
        try:
            return shlex.split(self.text, comments=True)
        except ValueError:
            return []

    @property
    def unquoted(self) -> str:
        """Without its strings, whose signs mean nothing to the shell."""
        return re.sub(r"'[^']*'|\"(?:\\.|[^\"\\])*\"", "", self.text)

    @property
    def needs_a_shell(self) -> bool:
        return re.search(r"[|&;<>$`*]|^\w+=", self.unquoted) is not None


def command_in(raw: str, is_shell: bool = False) -> str | None:
    """What was typed on this line, if anything. In a fence that names a shell, `is_shell`, no prompt is needed."""
    if sure := _SURE_PROMPT.match(raw[:400]):
        return raw[sure.end() :].strip()
    prompt = _OTHER_PROMPT.match(raw[:400])
    rest = raw[prompt.end() if prompt else 0 :].strip()
    is_bare = is_shell and re.fullmatch(r"[a-z][\w-]*(?: [^:]*)?", raw) and re.search(r" --?[a-z]|\.[a-z]{2,}\b", raw)
    return rest if _KNOWN.match(rest[:400]) or is_bare else None


def session(lines: Sequence[Line], is_shell: bool = False) -> tuple[Sequence[Line], list[Typed]]:
    """The lines before the first prompt, and the commands."""
    is_shell = is_shell and not any(_SURE_PROMPT.match(line.raw[:400]) for line in lines)
    found = list(_commands(lines, is_shell))
    starts = [start for start, _, _ in found] + [len(lines)]
    typed = [
        Typed(each.text, each.line, each.given, tuple(lines[end:following]))
        for (_, end, each), following in zip(found, starts[1:], strict=True)
    ]
    return lines[: starts[0]], typed


def _commands(lines: Sequence[Line], is_shell: bool) -> Iterator[tuple[int, int, Typed]]:
    at = 0
    while at < len(lines):
        start, text = at, command_in(lines[at].raw, is_shell)
        at += 1
        if not text:
            continue
        while at < min(len(lines), start + _LONGEST_COMMAND) and not _is_whole(text):
            more = re.sub(r"^(?:dquote|quote)?> ", "", lines[at].raw)
            text = f"{text[:-1].rstrip()} {more.strip()}" if text.endswith("\\") else f"{text}\n{more}"
            at += 1
        if not _is_whole(text):
            at = start + 1
            continue
        given: Sequence[Line] = ()
        if mark := _HEREDOC.search(text):
            end = next((nth for nth in range(at, len(lines)) if lines[nth].raw.strip() == mark[1]), len(lines))
            given, at, text = lines[at:end], end + 1, _HEREDOC.sub("", text).strip()
        yield start, at, Typed(plain_command(text), lines[start], tuple(given))


def plain_command(text: str) -> str:
    text = _PYTHON.sub("python", _WRAPPER.sub("", text))
    return re.sub(r"^(?:\./)?(?=[\w/-]+\.py\b)", "python ", text)


def _is_whole(text: str) -> bool:
    try:
        shlex.split(text, comments=True)
    except ValueError:
        return False
    return True
