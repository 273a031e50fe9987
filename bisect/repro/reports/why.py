"""The guilty change and the advice, as the rows and the diffs that every format shows."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from repro.journal.result import Evidence, Hunk
from repro.journal.why import Why
from repro.reports import markup

_LINK = re.compile(r"(Release notes|What changed in [a-z ,]+): (https?://[\w.-]{1,100}[\w.~%+/#=?&-]{0,300})", re.A)
_MOST_LINES = 40
_MOST_DIFFS = 6


def rows_of(why: Why) -> list[Evidence]:
    names = "\n".join(f"{change.name} ({change.file})" for change in why.changes)
    rows = [Evidence("cause", names), Evidence("verified", why.proof)]
    if not why.verified:
        rows = [Evidence("verified", why.proof), Evidence("suspects", names)]
    return [row for row in (*rows, Evidence("advice", "\n".join(why.advice))) if row.text]


def hunks_of(why: Why) -> list[Hunk]:
    """Of suspects only the first, so that they do not bury the answer."""
    shown = why.changes[: _MOST_DIFFS if why.verified else 1]
    suffix = "" if why.verified else " (a suspect, not proved)"
    return [Hunk(f"{change.file}{suffix}", _shortened(change.diff)) for change in shown if change.diff]


def link_in(line: str) -> tuple[str, str] | None:
    """The words and the address of a line of advice that is a link, if it is safe to make one."""
    found = _LINK.fullmatch(line)
    return (found[1], found[2]) if found else None


def terminal(why: Why, diffs: bool) -> Iterator[str]:
    """The paragraphs for one break of a bump."""
    if rows := rows_of(why):
        lines = (f"{row.label:<9} {indent(row.text, ' ' * 10).lstrip()}" for row in rows)
        yield indent("\n".join([f"{'package':<9} {title_of(why)}", *lines]), "  ")
    yield from (indent(f"{hunk.file}\n{hunk.text}", "    ") for hunk in hunks_of(why) if diffs)


def markdown(whys: Sequence[Why], clean: Callable[[str], str]) -> Iterator[str]:
    """A block for each break of a bump. `clean` is applied to all that came from elsewhere."""
    for why in whys:
        if rows := rows_of(why):
            title = f"**In {markup.code(clean(title_of(why)))}**"
            yield "\n".join([title, "", *(row_in_markdown(row, clean) for row in rows)])
            yield from diffs_in_markdown(why, clean)


def title_of(why: Why) -> str:
    return f"{why.subject} {why.good} -> {why.bad}"


def row_in_markdown(row: Evidence, clean: Callable[[str], str]) -> str:
    def shown(line: str) -> str:
        if link := link_in(line):
            return f"{link[0]}: <{link[1]}>"
        if row.label in ("cause", "suspects"):
            return markup.code(line)
        said, _, quotation = line.partition(': "')
        return f"{markup.words(said)}: {markup.code(quotation[:-1])}" if quotation.endswith('"') else markup.words(line)

    label, lines = f"- **{row.label.capitalize()}:**", [shown(clean(line)) for line in row.text.splitlines()[:20]]
    return f"{label} {lines[0]}" if len(lines) == 1 else "\n  - ".join([label, *lines])


def diffs_in_markdown(why: Why, clean: Callable[[str], str]) -> Iterator[str]:
    for hunk in hunks_of(why):
        yield f"{markup.code(clean(hunk.file))}\n\n{markup.fenced(clean(hunk.text), 'diff')}"


def _shortened(diff: str) -> str:
    lines = [line[:300] for line in diff.rstrip("\n").split("\n")]
    more = [f"... {len(lines) - _MOST_LINES} more lines; --json has them all"] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + more)
