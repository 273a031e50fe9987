"""Markdown in which text from elsewhere stays text: no markup, no link and no mention comes of it."""

import re

_LONGEST_LINE = 400
# GitHub's parser stops counting backticks at some length, so a long run is shortened before it is outdone.
_LONG_RUN = re.compile("`{20,}")
_PLAIN_WORD = re.compile(r"\(?(?!www\.|GH-)[A-Za-z0-9][A-Za-z0-9.'%+-]*\)?[,.:;]?", re.I)


def code(text: str) -> str:
    line = _clipped(" ".join(text.split())) or "?"
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def words(text: str) -> str:
    """A sentence, with each run of words that are not plain put in code."""
    parts: list[str] = []
    odd: list[str] = []
    for word in (*_clipped(" ".join(text.split())).split(), "end"):
        if _PLAIN_WORD.fullmatch(word):
            parts += [_before_its_stop(" ".join(odd)), word] if odd else [word]
            odd = []
        else:
            odd.append(word)
    return " ".join(parts[:-1])


def sentence(text: str) -> str:
    """One whose quotations stand between backticks, and hold none."""
    parts = enumerate(text.split("`"))
    return "".join(
        code(part) if nth % 2 else part.replace(core := part.strip(" .,"), words(core)) for nth, part in parts
    )


def fenced(text: str, language: str = "text") -> str:
    body = _LONG_RUN.sub("`" * 20, text.strip("\n"))
    return f"{_ticks(body, 3)}{language}\n{body}\n{_ticks(body, 3)}"


def folded(title: str, body: str) -> str:
    """`title` is this project's own text."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def table(header: list[str], rows: list[list[str]]) -> str:
    """The cells are Markdown already."""
    lines = [[cell.replace("|", "\u2223") for cell in row] for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _before_its_stop(text: str) -> str:
    return code(text[:-1]) + text[-1] if re.search(r"[^,.\s][,.]$", text) else code(text)


def _clipped(line: str) -> str:
    line = _LONG_RUN.sub("`" * 20, line)
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))
