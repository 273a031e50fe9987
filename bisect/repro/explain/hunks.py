"""Picks the hunks of a commit that mention what changed, or that the traceback passes through."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro.verdict.tracebacks import Frame

MOST_HUNKS = 3
MOST_LINES = 24
_HEADER = re.compile(r"@@ -\d{1,12}(?:,\d{1,12})? \+(\d{1,12})(?:,(\d{1,12}))? @@ ?(.*)")
_WORD = re.compile(r"[A-Za-z_]\w{2,80}")
_QUOTED = re.compile(r"""['"`]([\w.-]{3,200})['"`]""")
_DEFINITION = re.compile(r"\b(?:def|class) (\w+)")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_LONGEST_LINE = 300


@dataclass(frozen=True)
class Hunk:
    """One stretch of a commit's patch."""

    path: str
    start: int
    """Its first line in the file after the commit."""
    length: int
    header: str
    """The class or function that git found above it."""
    lines: tuple[str, ...]
    """Each starts with a space, `-` or `+`."""
    why: str = ""

    def side(self, mark: str) -> str:
        return "\n".join(line[1:] for line in self.lines if line.startswith(mark))


@dataclass(frozen=True)
class Clues:
    """What is known of the failure."""

    frames: Sequence[Frame] = ()
    message: str = ""
    changes: Sequence[tuple[str, str, str]] = ()
    """What differs between the two trials: each one's name, its value before and its value after."""
    scenario: str = ""
    """The script's text or the model's name. It tells which of many files that change alike is the one in use."""


def hunks_in(patch: str) -> Iterator[Hunk]:
    """The hunks of a unified diff, as git writes it."""
    path = ""
    hunk: Hunk | None = None
    lines: list[str] = []
    for line in (*patch.split("\n"), "diff"):
        if hunk and line.startswith((" ", "+", "-", "\\")):
            lines += [] if line.startswith("\\") else [_CONTROL.sub("", line[:_LONGEST_LINE])]
            continue
        if hunk:
            yield replace(hunk, lines=tuple(lines))
            hunk, lines = None, []
        if header := _HEADER.match(line):
            hunk = Hunk(path, int(header[1]), int(header[2] or 1), _CONTROL.sub("", header[3]), ())
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            path = _CONTROL.sub("", line[4:].rstrip("\t").strip('"')[2:])


def telling(hunks: Sequence[Hunk], clues: Clues) -> tuple[Hunk, ...]:
    """The few that bear most on the failure, best first. A commit of only a few hunks is shown whole."""
    # The package's own name is in many messages and in every import.
    words = _telling_words(clues) - {folder for hunk in hunks for folder in hunk.path.split("/")[:-1]}
    scored = sorted(_scored(hunks, clues, words), key=lambda pair: -pair[0])
    best = [hunk for score, hunk in scored[:MOST_HUNKS] if score * 2 > scored[0][0]]
    shown = best or (hunks if len(hunks) <= MOST_HUNKS else ())
    return tuple(_shortened(hunk, words, clues.frames) for hunk in shown)


def _scored(hunks: Sequence[Hunk], clues: Clues, words: set[str]) -> Iterator[tuple[float, Hunk]]:
    """The hunks that bear on the failure at all, each with its best reason."""
    changed = [set(_WORD.findall(f"{hunk.side('-')}\n{hunk.side('+')}")) & words for hunk in hunks]
    counts = Counter(word for found in changed for word in found)
    names = {word.lower().replace("_", "") for word in _WORD.findall(clues.scenario)}
    in_use = {path for path in {hunk.path for hunk in hunks} if _is_named(path, names)}
    for hunk, found in zip(hunks, changed, strict=True):
        reasons = [
            *_on_traceback(hunk, clues.frames),
            *_on_changes(hunk, clues.changes),
            *_on_words(hunk, found, counts),
        ]
        reasons += [(1, "in a file that the scenario names")] * (hunk.path in in_use)
        if reasons:
            score = sum(weight for weight, _ in reasons) * (3 if hunk.path in in_use else 1)
            yield score, replace(hunk, why=max(reasons)[1])


def _on_words(hunk: Hunk, found: set[str], counts: Counter[str]) -> Iterator[tuple[float, str]]:
    """A word that few hunks change says more."""
    yield from ((20 + 30 / counts[word], f"mentions {word}") for word in sorted(found))
    defined = found.intersection(_DEFINITION.findall(f"{hunk.side('-')}\n{hunk.side('+')}"))
    yield from ((80, f"changes the definition of {word}") for word in sorted(defined))


def _telling_words(clues: Clues) -> set[str]:
    """Names of code in the message, as opposed to its prose, and the last part of each changed name."""
    message = re.sub(r"\S{0,300}/\S{0,300}", " ", clues.message[:2000])
    words = {word for word in _WORD.findall(message) if "_" in word or re.search(r"[a-z][A-Z]", word)}
    for name in (*_QUOTED.findall(message), *(name for name, _, _ in clues.changes)):
        words.update(_WORD.findall(name)[-1:])
    return words


def _on_traceback(hunk: Hunk, frames: Sequence[Frame]) -> Iterator[tuple[float, str]]:
    here = [frame for frame in frames if _same_file(frame.file, hunk.path)]
    if hit := [frame for frame in here if hunk.start <= frame.line < hunk.start + hunk.length]:
        yield 100, f"the traceback passes through line {hit[-1].line}"
    elif inside := [
        f for f in here if f"def {f.function}(" in "\n".join((hunk.header, hunk.side(" "), hunk.side("+")))
    ]:
        yield 50, f"the traceback passes through {inside[-1].function}"
    elif here:
        yield 10, "the traceback passes through this file"


def _on_changes(hunk: Hunk, changes: Sequence[tuple[str, str, str]]) -> Iterator[tuple[float, str]]:
    removed, added = hunk.side("-"), hunk.side("+")
    # `uint8` is also written without `torch.`, and the digits of a shape or a loss are in every hunk.
    for before, after in {(_last_word(before), _last_word(after)) for _, before, after in changes}:
        if before and after and before != after and before in removed and after in added:
            yield 60, f"changes {before} to {after}"
    nearby = set(_WORD.findall(hunk.side(" ")))
    if named := nearby.intersection(_last_word(name) for name, _, _ in changes):
        yield 15, f"is next to {min(named)}"


def _last_word(text: str) -> str:
    return next(reversed(_WORD.findall(text[:500])), "")


def _same_file(installed: str, path: str) -> bool:
    """A file's path in the repository may start with a folder, such as src/, that is not installed."""
    ours, theirs = path.split("/"), installed.split("/")
    return any(theirs[-len(ours) + skip :] == ours[skip:] for skip in range(max(len(ours) - 1, 1)))


def _is_named(path: str, names: set[str]) -> bool:
    folder, _, file = path.rpartition("/")
    parts = [file.partition(".")[0], *([folder.rpartition("/")[2]] if folder.count("/") > 1 else [])]
    keys = [key for part in parts if len(key := part.lower().replace("_", "")) > 1]
    return any(name.startswith(key) for key in keys for name in names)


def _shortened(hunk: Hunk, words: set[str], frames: Sequence[Frame]) -> Hunk:
    """At most MOST_LINES: around the traceback's line, or else from the first telling word or change."""
    if len(hunk.lines) <= MOST_LINES:
        return hunk
    kept = [at for at, line in enumerate(hunk.lines) if not line.startswith("-")]
    offsets = (frame.line - hunk.start for frame in reversed(frames) if _same_file(frame.file, hunk.path))
    changed = [at for at, line in enumerate(hunk.lines) if not line.startswith(" ")]
    starts = [kept[offset] - MOST_LINES * 2 // 3 for offset in offsets if 0 <= offset < len(kept)]
    starts += [at - 3 for form in (_DEFINITION, _WORD) for at in changed if words & set(form.findall(hunk.lines[at]))]
    cut = max(min([*starts, min(changed, default=0) - 3][0], len(hunk.lines) - MOST_LINES), 0)
    lines = hunk.lines[cut : cut + MOST_LINES]
    start = hunk.start + sum(not line.startswith("-") for line in hunk.lines[:cut])
    return replace(hunk, start=start, length=sum(not line.startswith("-") for line in lines), lines=lines)
