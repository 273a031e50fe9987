"""Tells whether two messages are worded alike, whatever their numbers and folders.

That is all that is asked of an `expect` or a fingerprint of format 1; `messages` asks more of the others. The names
that a message is about must agree exactly, and the rest may be reworded. When in doubt the answer is no, because a
wrong yes names a wrong culprit and a wrong no only widens a range.
"""

import re
from difflib import SequenceMatcher

_ALIKE = 0.7
_NOISE = re.compile(
    r"Did you mean.*|Perhaps you .*|^Caught \w+ in .*|https?://\S+"
    r"|\((?:[^\s()]*/[^\s()]*|unknown location)\)|\[[^\s\]]*/[^\s\]]*\]"
    r"|\b0x[0-9a-fA-F]+\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?=[a-f]*\d)[0-9a-f]{10,}\b"
)
_TEMPORARY = re.compile(r"\b(?:tmp|repro-|pymp-)[a-z0-9_]{8}\b|\btorch_\d+_\d+\w*")
_WORD = re.compile(r"[A-Za-z_]\w*")
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\s]{1,200})\1""")
_NAMED_BY_ITS_PLACE = re.compile(r"\b(?:no attribute|import name|named|keyword argument) (\w+)")
# Digits in these are part of the name. Elsewhere they are a count, a layer, a port or a rank.
_DTYPE = re.compile(r"(?:b?float|u?int|complex|[bf][fp])\d+")


def same_wording(one: str, other: str) -> bool:
    mine, theirs = _gist(one), _gist(other)
    if len(mine) == len(theirs):  # A long lead-in must not outweigh the complaint that follows it.
        return all(map(alike, mine, theirs))
    return alike(" ".join(mine), " ".join(theirs))


def has_words(message: str) -> bool:
    return bool(words_of(" ".join(_gist(message))))


def alike(mine: str, theirs: str) -> bool:
    my_words, their_words = words_of(mine), words_of(theirs)
    if my_words == their_words:
        return True
    if _quoted(mine) - _quoted(theirs) and _quoted(theirs) - _quoted(mine):
        return False
    only_mine, only_theirs = names_in(mine) - set(their_words), names_in(theirs) - set(my_words)
    if not my_words or not their_words or (only_mine and only_theirs):
        return False
    matcher = SequenceMatcher(None, [word.lower() for word in my_words], [word.lower() for word in their_words], False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    if len(edits) == 1 and edits[0][0] == "replace" and edits[0][2] - edits[0][1] == edits[0][4] - edits[0][3] == 1:
        # One word in place of another fills the same template with something else, unless it corrects a spelling.
        before, after = my_words[edits[0][1]].lower(), their_words[edits[0][3]].lower()
        return not (only_mine or only_theirs) and SequenceMatcher(None, before, after).ratio() >= 0.8
    shared, shorter = sum(block.size for block in matcher.get_matching_blocks()), min(len(my_words), len(their_words))
    return matcher.ratio() >= _ALIKE or (shared == shorter >= 3 and edits[0][1] > 0 and len(edits) == 1)


def mentions(message: str, part: str) -> bool:
    """Whether a message holds what a user quoted of it, numbers and folders aside."""
    if " ".join(part.lower().split()) in " ".join(message.lower().split()):
        return True
    wanted = " ".join(words_of(" ".join(_gist(part)))).lower()
    return bool(wanted) and f" {wanted} " in f" {' '.join(words_of(_cleaned(message))).lower()} "


def _gist(message: str) -> list[str]:
    return [_cleaned(line) for line in headline(message)]


def headline(message: str) -> list[str]:
    """The first line, and the next where the first only leads up to it."""
    first, _, rest = message.strip().partition("\n")
    following = rest.lstrip().partition("\n")[0] if first.rstrip().endswith(":") else ""
    return [first, following] if following else [first]


def _cleaned(text: str) -> str:
    quiet = _TEMPORARY.sub("", _NOISE.sub(" ", text[:1500]))
    return re.sub(r"""[^\s'"`(]*/""", "", quiet)


def words_of(text: str) -> list[str]:
    return [word if _DTYPE.fullmatch(word) else re.sub(r"\d+", "", word) for word in _WORD.findall(text)][:120]


def _quoted(text: str) -> set[tuple[str, ...]]:
    return {tuple(words_of(match[2])) for match in _QUOTED.finditer(text)}


def names_in(text: str) -> set[str]:
    """The words that are somebody's identifier: quoted, or spelt like one, or in a place that holds one."""
    quoted = [match[2] for match in _QUOTED.finditer(text)] + _NAMED_BY_ITS_PLACE.findall(text)
    spelt = [word for word in _WORD.findall(text) if re.search(r"_|[a-z][A-Z]", word) or _DTYPE.fullmatch(word)]
    return set(words_of(" ".join(quoted + spelt)))
