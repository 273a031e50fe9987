"""Which commit of a line made a proved change. That only says where to try first; trials name the commit."""

from collections import Counter
from collections.abc import Sequence

from repro.axes.commits import Point, Released
from repro.axes.history.log import edits
from repro.axes.history.mirror import Mirror
from repro.journal.why import CodeChange

_FOLDERS_ABOVE = ("", "*/")


def likely_position(changes: Sequence[CodeChange], mirror: Mirror, points: Sequence[Point]) -> int | None:
    """That of the point that adds most of the lines which the changes add, and takes away most that they do."""
    line = [(at, point[0].hash) for at, point in enumerate(points) if not isinstance(point, Released)]
    steps = [(line[nth - 1][1], commit) for nth, (_, commit) in enumerate(line) if nth]
    wanted = {change.file: Counter[str]() for change in changes}
    for change in changes:
        marked = [(each[0], each[1:].strip()) for each in change.diff.splitlines() if each[:1] in ("+", "-")]
        for mark, text in marked:
            wanted[change.file][text] += 1 if mark == "+" else -1
    if not steps or not wanted:
        return None
    touched = list(edits(mirror, steps, [f"{above}{path}" for path in wanted for above in _FOLDERS_ABOVE]))
    ids = {blob for step in touched for edit in step for blob in (edit.before, edit.after) if blob}
    blobs = {blob: _lines(data) for blob, data in mirror.blobs(ids)}
    scores = Counter[int]()
    for (position, _), step in zip(line[1:], touched, strict=False):
        for edit in step:
            lines = next((each for path, each in wanted.items() if f"/{edit.path}".endswith(f"/{path}")), Counter())
            before, after = (blobs.get(blob or "", Counter()) for blob in (edit.before, edit.after))
            scores[position] += sum(len(text) for text, way in lines.items() if way * (after[text] - before[text]) > 0)
    return next((position for position, score in scores.most_common(1) if score), None)


def _lines(data: bytes) -> Counter[str]:
    return Counter(map(str.strip, data.decode("utf-8", "replace").splitlines()))
