"""One side's files with some hunks of the other, and the diffs that show them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from repro.explain.advice.definitions import parsed
from repro.explain.code.delta import Delta
from repro.explain.code.hunks import Hunk
from repro.explain.code.pieces import Span
from repro.explain.code.syntax import lines_of

Origin = tuple[int, int]
"""A side, and a line there that is counted from 1."""
_CONTEXT = 3


@dataclass(frozen=True)
class Mix:
    files: Mapping[str, bytes | None]
    """Those that differ from the base's. None for one that is taken away."""
    origins: Mapping[str, Sequence[Origin]]


def mixed(delta: Delta, base: int, hunks: Sequence[Hunk]) -> Mix | None:
    """None if a file would not be well formed."""
    files: dict[str, bytes | None] = {}
    origins, by_path = {}, defaultdict(list)
    for hunk in hunks:
        by_path[hunk.path].append(hunk)
    tree, source = delta.trees[base], delta.trees[1 - base]
    for path, own in sorted(by_path.items()):
        if any(hunk.kind == "file" for hunk in own):
            files[path] = source.data(path) if path in source.files else None
            origins[path] = [(1 - base, at + 1) for at in range(source.data(path).count(b"\n") + 1)]
            continue
        tries = (spliced(tree.text(path), base, own, fills) for fills in (False, True))
        is_readable = bool(delta.file(path).bound[base])
        if not (found := next((each for each in tries if not is_readable or parsed(each[0])), None)):
            return None
        files[path], origins[path] = found[0].encode(tree.encoding(path), "replace"), found[1]
    return Mix(files, origins)


def spliced(text: str, base: int, hunks: Sequence[Hunk], fills: bool = False) -> tuple[str, list[Origin]]:
    """`fills` puts `pass` in the place of what is taken out, in case that leaves a block empty."""
    lines, at = lines_of(text), 0
    found: list[tuple[str, Origin]] = []
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    for hunk in sorted(hunks, key=lambda h: (h.parts[base].start, h.parts[base].end, h.parts[1 - base].start)):
        old, new = hunk.parts[base], hunk.parts[1 - base]
        found += [(lines[each], (base, each + 1)) for each in range(at, old.start)]
        is_whole = old.statement == old.start and hunk.kind != "header" and not re.match(r"\s*(el|exc|fin)", old.text)
        own = lines_of(new.text) or [f"{hunk.indent}pass"] * (fills and is_whole and bool(hunk.indent))
        found += [(line.rstrip("\r\n") + ending, (1 - base, new.start + nth)) for nth, line in enumerate(own, 1)]
        at = max(at, old.end)
    found += [(lines[each], (base, each + 1)) for each in range(at, len(lines))]
    ended = [line if line.endswith(("\n", "\r")) else line + ending for line, _ in found[:-1]]
    return "".join([*ended, *(line for line, _ in found[-1:])]), [origin for _, origin in found]


def diff(before: str, after: str) -> str:
    """The hunks of a unified diff."""
    return "".join(_diff(re.findall(r".*\n|.+", before), re.findall(r".*\n|.+", after)))


def excerpt(old: str, new: str, spans: Iterable[Span]) -> str:
    """The diff of two texts in these places alone. Its context ends where the texts differ again."""
    before, after = ([line.rstrip("\r\n") + "\n" for line in lines_of(text)] for text in (old, new))

    def shared(first: list[str], second: list[str]) -> int:
        return len(list(takewhile(bool, map(str.__eq__, first[:_CONTEXT], second))))

    joined: list[Span] = []
    for a, b, c, d in sorted(spans):
        if joined and 0 <= a - joined[-1][1] <= 2 * _CONTEXT and 0 <= c - joined[-1][3] <= 2 * _CONTEXT:
            a, _, c, _ = joined.pop()
        joined.append((a, b, c, d))
    found: list[str] = []
    for a, b, c, d in joined:
        above, below = shared(before[:a][::-1], after[:c][::-1]), shared(before[b:], after[d:])
        found += _diff(before[a - above : b + below], after[c - above : d + below], (a - above, c - above))
    return "".join(found)


def _diff(old: list[str], new: list[str], starts: tuple[int, int] = (0, 0)) -> Iterator[str]:
    # The matcher is slow on a long file, of which nearly all is the same at both ends.
    head = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    most = min(len(old), len(new)) - head
    tail = next((at for at in range(most) if old[-1 - at] != new[-1 - at]), most)
    head, tail = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for group in SequenceMatcher(None, old, new, autojunk=len(old) > 1000).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        spans = (starts[0] + first[1], last[2] - first[1]), (starts[1] + first[3], last[4] - first[3])
        yield "@@ -{} +{} @@\n".format(*(f"{head + start + bool(count)},{count}" for start, count in spans))
        for tag, a, b, c, d in group:
            marked = [f" {line}" for line in old[a:b]]
            marked = marked if tag == "equal" else [f"-{line}" for line in old[a:b]] + [f"+{line}" for line in new[c:d]]
            yield from (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in marked)


def patch_of(delta: Delta, base: int, mix: Mix) -> str:
    """For `patch -p1` or `git apply`. Empty if a file is no UTF-8 text."""
    tree, parts = delta.trees[base], []
    for path, data in sorted(mix.files.items()):
        try:
            changes = diff(tree.data(path).decode(), (data or b"").decode())
        except UnicodeDecodeError:
            return ""
        before, after = f"a/{path}" if path in tree.files else "/dev/null", "/dev/null" if data is None else f"b/{path}"
        parts.append(
            f"--- {before}\n+++ {after}\n" + (changes or "@@ -0,0 +1,1 @@\n+\n") if changes or data == b"" else ""
        )
    return "".join(parts)
