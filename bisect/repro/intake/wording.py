"""Tells whether a sentence says that something works or that it fails."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["good", "bad"]
_NOT = r"(?:\bnot|n't|\bcannot|\bno longer|\bnever|\bstop(?:s|ped)?|\bdoesnt|\bdidnt)"
_TROUBLE = r"(?:errors?|issues?|problems?|bugs?|crash(?:es)?|nans?|exceptions?|failures?|hangs?|regression)"
# The first alternative that matches at a place wins, so negations come before what they negate.
_CUE = re.compile(
    rf"(?P<bad>{_NOT} (?:\w+ ){{0,2}}?(?:work|help|fix|solv|resolv|pass|run|load|import|compatible|fine|ok)\w*"
    rf"(?: (?:fine|well|correctly|properly))?|\bsame {_TROUBLE}|\bto no avail|\bno (?:luck|difference)"
    # Results that cannot be reproduced are a complaint, unlike a bug that cannot.
    rf"|\b(?:results?|training|process|loss\w*|outputs?) (?:can|could|is|are) ?(?:not|n?'t) (?:be )?reproduc\w*)"
    rf"|(?P<good>\b(?:g[eo]t|work(?:ed)?) around (?:it|this|that|the)\b|\bworkaround\b"
    rf"|{_NOT} (?:\w+ ){{0,3}}?(?:fail|crash|happen|occur|appear|reproduc|rais|throw|hang|break|affect|present"
    rf"|exist|{_TROUBLE})\w*(?: (?:\w+ )?{_TROUBLE})?"
    rf"|\b(?:no|without) (?:\w+ )?{_TROUBLE}\b|\bunable to reproduce"
    rf"|\b(?:{_TROUBLE} (?:\w+ ){{0,2}}?)?(?:disappear\w*|(?:go|goes|went) away|gone|fixed|(?:re)?solved)\b"
    rf"(?: (?:the|this|my) {_TROUBLE})?"
    rf"|\b(?:fix(?:es)?|(?:re)?solves|avoids|helps|helped) (?:it|this|that|the|my)(?: {_TROUBLE})?\b"
    r"|\b(?:works?|worked|working|fine|ok|okay|passes|passed|succeed(?:s|ed)|successful(?:ly)?|smoothly|correctly"
    r"|last (?:known )?good|like a charm|as expected)\b|\bgood(?= ?:| version| release| env))"
    rf"|(?P<worse>\b(?:fail\w*|crash\w*|broke\w*|break\w*|raises?|throws?|incompatible|segfaults?|wrong|slower|introduced"
    rf"|happens|occurs|persists|{_TROUBLE}|\w{{1,40}}(?:error|exception))\b|\bbad(?= ?:| version| release| env))",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_CLAUSE_END = re.compile(
    r";|\b(?:but|however|whereas|while|although|though|yet|unlike)\b|\((?=[^()]{0,80}\b(?:work|fail|fine|ok|broke))"
    r"|,(?= (?:if|so|we|which|because)\b)"
    r"|(?:,|\band)(?= (?:it |now )?(?:work|fail|break|broke|crash)\w* (?:\w+ )?(?:in|on|with|since|from)\b)",
    re.I,
)
_CONTRARY = re.compile(r"\s*(?:it )?(?:not|does|did|is not|isn't|no longer|doesn't)\b", re.I)
_UNSURE = re.compile(
    r"\b(?:should|would|(?:can|could) you|please try|i hope|expect(?:ed)? (?:it )?to|(?:not |un)sure|whether"
    r"|maybe|might|(?:n't|not) (?:know|tried|tested|checked))\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Clause:
    """A part of a sentence that says one thing."""

    text: str
    cues: tuple[tuple[int, int, Outcome], ...]
    """Where it says that something works or fails."""
    sure: bool
    """False in a question, a wish or a suggestion."""

    def outcome_near(self, position: int) -> Outcome | None:
        """What the nearest cue says. One on the same side of a comma is nearer than any across it."""

        def distance(cue: tuple[int, int, Outcome]) -> tuple[bool, int]:
            between = self.text[cue[1] : position] if cue[1] <= position else self.text[position : cue[0]]
            return re.search(r", (?!v?\d)", between) is not None, len(between)

        return min(self.cues, key=distance)[2] if self.cues and self.sure else None


def clauses(text: str) -> Iterator[Clause]:
    for sentence in _SENTENCE_END.split(text):
        asserts = not (sentence.endswith("?") or sentence.lower().startswith("expect"))
        last: Outcome | None = None
        for part in _CLAUSE_END.split(sentence):
            cues: list[tuple[int, int, Outcome]] = [
                (*cue.span(), "good" if cue["good"] else "bad") for cue in _CUE.finditer(part)
            ][:8]
            if not cues and last and _CONTRARY.match(part):
                cues = [(0, 0, "bad" if last == "good" else "good")]
            last = cues[-1][2] if cues else None
            yield Clause(part, tuple(cues), asserts and not _UNSURE.search(part))


def around(text: str, start: int, end: int) -> str:
    """Whole words on both sides of a place, to quote."""
    before, after = text[max(0, start - 45) : start], text[end : end + 30]
    if start > 45:
        before = "..." + before.partition(" ")[2]
    if end + 30 < len(text):
        after = after.rpartition(" ")[0] + "..."
    return f"{before}{text[start:end]}{after}".strip(" ,")
