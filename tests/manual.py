"""Reads the manual's examples: the files that a page shows, and its commands with what they print."""

import re
import shlex
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.command_line import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "images/README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


class Example(NamedTuple):
    files: dict[str, str]
    commands: list[tuple[list[str], list[str]]]
    """The words after `repro`, and the lines that it prints. `...` stands for any text."""


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def examples(page):
    """By section. A block that opens with `# name.ext` is a file, and a console block is a transcript."""
    found, title, parsed = {}, "", tokens(page)
    for token, following in zip(parsed, [*parsed[1:], None], strict=True):
        title = following.content if token.type == "heading_open" else title
        if token.type != "fence":
            continue
        example = found.setdefault(title, Example({}, []))
        if named := re.match(r"# (\w+\.\w+)\n", token.content):
            example.files[named[1]] = token.content[named.end() :]
        for typed in re.split(r"^\$ repro ", token.content, flags=re.M)[1:] if token.info == "console" else ():
            command, *printed = typed.splitlines()
            example.commands.append((shlex.split(command), printed))
    return {title: example for title, example in found.items() if example.commands or example.files}


def shows(output, lines):
    """Whether the output has these lines, in this order."""
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in lines if line.strip(". "))
    remaining = iter(output.splitlines())
    return all(any(re.fullmatch(pattern, line) for line in remaining) for pattern in patterns)


def command_lines(page):
    """The words after `repro` in every command that a page mentions, in a block or inline."""
    parsed = tokens(page)
    texts = [token.content for token in parsed if token.type in ("fence", "code_block")]
    texts += [child.content for token in parsed for child in token.children or () if child.type == "code_inline"]
    text = "\n".join(texts).replace("\\\n", " ")
    typed = re.findall(r"(?:^|^\$ |&& |bin/)repro ([a-z-]+(?: (?!&&)[^\n]*?)?)(?= &&|$)", text, re.M)
    return [shlex.split(line, comments=True) for line in typed]


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    return [child.attrs.get("href") or child.attrs["src"] for child in children if child.type in ("link_open", "image")]
