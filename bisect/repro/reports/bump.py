"""A bump's answer for the terminal and as Markdown, where all text that came from elsewhere stands in code."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent

from repro.describe.bump import answer as words
from repro.journal.bump import Bump
from repro.reports import markup, why

_UNSEEN = re.compile(
    r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_LONGEST_LINE = 400
_MOST_PATCH_LINES = 200
_CUT = "*This report was cut to fit. `result.json` and the job's summary have more.*"


def headline(bump: Bump) -> str:
    return words.headline(bump, _line)


def terminal(bump: Bump, diffs: bool = True) -> str:
    parts = [headline(bump)]
    for finding in bump.findings:
        parts.append("\n".join(f"  {label:<9} {text}" for label, text in words.facts(bump, finding, _line)))
    parts += [_visible(part) for each in bump.whys for part in why.terminal(each, diffs)]
    parts += [indent(_visible(f"{row.label:<9} {row.text}"), "  ") for row in bump.evidence]
    if bump.reason:
        parts.append(indent(_visible(bump.reason), "  "))
    if bump.output:
        parts.append(indent(_visible(bump.output), "  | ", lambda _: True))
    for title, _, lines in words.lists(bump):
        parts.append(f"{title}:\n" + indent(_visible("\n".join(lines)), "  "))
    if bump.next_step:
        parts.append(_visible(bump.next_step))
    return "\n\n".join(parts) + "\n"


def markdown(bump: Bump, limit: int | None = None) -> str:
    """At most `limit` UTF-16 units long. Long blocks shrink first, and then the last ones go, so no markup is split."""
    whole = "\n\n".join(_blocks(bump, None)) + "\n"
    if limit is None or _size(whole) <= limit:
        return whole
    for most_lines in (200, 40, 10):
        blocks = list(_blocks(bump, most_lines))
        if sum(_size(block) + 2 for block in (*blocks, _CUT)) <= limit:
            break
    room, kept = limit - _size(_CUT) - 1, []
    for block in blocks:
        if _size(block) + 2 <= room:
            room -= _size(block) + 2
            kept.append(block)
    return "\n\n".join([*kept, _CUT]) + "\n"


def _blocks(bump: Bump, most_lines: int | None) -> Iterator[str]:
    yield f"### {words.headline(bump, _code)}"
    for finding in bump.findings:
        rows = words.facts(bump, finding, _code, links=True)
        yield "\n".join(f"- **{label}** {text}" if label else f"  - {text}" for label, text in rows)
        if finding.output:
            yield markup.folded("Output", _fenced(finding.output.splitlines()[-(most_lines or 0) :], None))
    yield from why.markdown(bump.whys, _visible)
    for file in bump.shrunk:
        code = _fenced(file.text.splitlines(), most_lines, file.language)
        yield f"The smallest code that fails, {_code(file.path)}:\n\n{code}"
    if said := [*(f"{row.label}: {row.text}" for row in bump.evidence), *bump.reason.splitlines()]:
        yield _fenced(said, most_lines)
    if bump.output:
        yield markup.folded("Output", _fenced(bump.output.splitlines()[-(most_lines or 0) :], None))
    for title, language, lines in words.lists(bump):
        fence = _fenced(lines, most_lines, language)
        if language == "diff" and _is_cut(lines, most_lines):
            fence = "It is too long to show whole. The Action's output `patch` has it, and so has `--json`."
        yield markup.folded(title, fence) if language != "text" else f"{title}:\n\n{fence}"
    if bump.next_step:
        yield _fenced(bump.next_step.splitlines(), most_lines)
    yield f"<sub>{words.footer(bump, _code)}</sub>"


def _is_cut(lines: Sequence[str], most_lines: int | None) -> bool:
    return len(lines) > (most_lines or _MOST_PATCH_LINES) or any(_clipped(_visible(line)) != line for line in lines)


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _visible(text: str) -> str:
    return _UNSEEN.sub("", text)


def _clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."


def _line(text: str) -> str:
    return _clipped(" ".join(_visible(text).split()))


def _code(text: str) -> str:
    return markup.code(_visible(text))


def _fenced(lines: Sequence[str], most_lines: int | None, language: str = "text") -> str:
    shown = [_clipped(line) for entry in lines[:most_lines] for line in _visible(entry).split("\n")]
    if most_lines is not None and len(lines) > most_lines:
        shown.append(f"... and {len(lines) - most_lines} more lines")
    return markup.fenced("\n".join(shown), language)
