"""Which statement of one side's block is which of the other's."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from repro.explain.code.hunks import BAD, GOOD
from repro.explain.code.syntax import Named, Statement, meaning

_ALIKE = 0.5
_MOST_COMPARISONS = 2500


@dataclass(frozen=True)
class Step:
    good: Statement | None
    bad: Statement | None
    is_same: bool = False
    """Whether there is no need to look inside."""
    passed: tuple[tuple[int, Statement], ...] = ()
    """Those that stand here, by their side. One that has moved stands elsewhere."""

    @property
    def is_lone(self) -> bool:
        return not (self.good and self.bad) and not self.is_same


def paired(blocks: Sequence[Sequence[Statement]], lines: Sequence[list[str]], keeps_order: bool) -> Iterator[Step]:
    """Unless it `keeps_order`, a definition or an import that only moved is no change."""
    texts = [["".join(lines[side][each.start : each.end]) for each in block] for side, block in enumerate(blocks)]
    shared = set(texts[GOOD]) & set(texts[BAD])
    keys = [_keys(block, texts[side], shared) for side, block in enumerate(blocks)]
    places = [{key: at for at, key in enumerate(each)} for each in keys]

    def has_moved(side: int, at: int) -> bool:
        is_free = isinstance(blocks[side][at].node, Named | ast.Import | ast.ImportFrom)
        return not keeps_order and is_free and keys[side][at] in places[1 - side]

    def step(good: int | None, bad: int | None) -> Step:
        passed = tuple((side, blocks[side][at]) for side, at in enumerate((good, bad)) if at is not None)
        if good is None and bad is not None and has_moved(BAD, bad):
            return Step(None, None, True, passed)
        if bad is None and good is not None and has_moved(GOOD, good):
            bad = places[BAD][keys[GOOD][good]]
        is_same = good is not None and bad is not None and texts[GOOD][good] == texts[BAD][bad]
        first, second = (None if at is None else blocks[side][at] for side, at in enumerate((good, bad)))
        return Step(first, second, is_same, passed)

    for tag, a, b, c, d in SequenceMatcher(None, keys[GOOD], keys[BAD], autojunk=False).get_opcodes():
        if tag == "equal":
            yield from map(step, range(a, b), range(c, d))
            continue
        free = [[at for at in span if not has_moved(side, at)] for side, span in enumerate((range(a, b), range(c, d)))]
        for good, bad in (*_counterparts(blocks, texts, free[GOOD], free[BAD]), (b, d)):
            yield from (step(at, None) for at in range(a, good))
            yield from (step(None, at) for at in range(c, bad))
            yield from [step(good, bad)] if good < b else ()
            a, c = good + 1, bad + 1


def _keys(block: Sequence[Statement], texts: Sequence[str], shared: set[str]) -> list[object]:
    """A text that both sides have needs no parsing to be known. Overloads count from the last, which is what runs."""
    seen, keys = Counter[str](), list[object]()
    for statement, text in zip(reversed(block), reversed(texts), strict=True):
        if isinstance(node := statement.node, Named):
            seen[node.name] += 1
            keys.append((isinstance(node, ast.ClassDef), node.name, seen[node.name]))
        else:
            keys.append(text if text in shared else meaning(statement.nodes))
    return keys[::-1]


def _counterparts(
    blocks: Sequence[Sequence[Statement]], texts: Sequence[list[str]], good: list[int], bad: list[int]
) -> list[tuple[int, int]]:
    """The likest pairs first, as far as they keep their order."""
    if len(good) * len(bad) > _MOST_COMPARISONS:
        return []
    words = [{at: set(re.findall(r"\w+", texts[side][at])) for at in each} for side, each in enumerate((good, bad))]
    scored = [
        (_likeness(blocks[GOOD][a], blocks[BAD][b], words[GOOD][a], words[BAD][b]), a, b) for a in good for b in bad
    ]
    chosen: list[tuple[int, int]] = []
    for score, a, b in sorted(scored, key=lambda each: -each[0]):
        if score >= _ALIKE and all((a - c) * (b - d) > 0 for c, d in chosen):
            chosen.append((a, b))
    return sorted(chosen)


def _likeness(good: Statement, bad: Statement, first: set[str], second: set[str]) -> float:
    if type(good.node) is not type(bad.node) or isinstance(good.node, Named):
        return 0
    heads, overlap = (
        [_head(each.node) for each in (good, bad)],
        2 * len(first & second) / (len(first) + len(second) or 1),
    )
    if heads[GOOD] and heads[GOOD] == heads[BAD]:
        return 1 + overlap
    if isinstance(good.node, ast.Import | ast.ImportFrom) and isinstance(bad.node, ast.Import | ast.ImportFrom):
        bound = [{each.asname or each.name for each in node.names} for node in (good.node, bad.node)]
        return overlap + _ALIKE if bound[GOOD] & bound[BAD] else 0
    return 0 if isinstance(good.node, ast.Assign | ast.AnnAssign) else overlap


def _head(node: ast.stmt) -> object:
    """What it assigns, tests or imports from."""
    if isinstance(node, ast.ImportFrom):
        return node.level, node.module
    heads = [getattr(node, field) for field in ("targets", "target", "test", "items") if hasattr(node, field)]
    return meaning(heads)
