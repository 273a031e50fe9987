"""Tells whether two failures from one place say the same thing, and learns which words of a message vary.

What no two runs or releases need share is dropped: colour, hints, addresses, versions, measured floats, times, and the
folders of environments and scratch space. Other integers and paths must agree, and so must the names.
"""

import os
import re
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache

from repro.verdict.tracebacks import plain_text
from repro.verdict.wording import alike, headline, names_in, words_of

_PATH = r"""[^\s'"`()\[\]<>,]*"""
_IGNORED = re.compile(
    "|".join(
        (
            r"Did you (?:mean|forget).*|Perhaps you .*|^Caught \w+ in .*|(?:Original )?Traceback \(most recent call.*",
            rf"(?i:see|visit|refer to|details|information|docs|documentation|issue|report)\b[^/]{{0,40}}?https?://{_PATH}",
            # Where the library's code is, since that may move.
            rf"\(unknown location\)|\({_PATH}/{_PATH}\.(?:py|so)\)|{_PATH}site-packages/{_PATH}\.(?:py|so)\b(?::\d+)?",
            rf"""{_PATH}\.(?:cc|cpp|cu|cuh|c|h|hpp|rs|pyx)\b"?(?:(?::|, line |\()\d+)+""",
            rf"{_PATH}(?:repro-[0-9a-f]{{10}}(?:/(?:work|tmp|home)\b)?|site-packages|/envs/[0-9a-f]{{20}})/?",
            r"\b(?:tmp|pymp-)[a-z0-9_]{8}\b|\btorch_\d+_\d+\w*",
            r"\b0x[0-9a-fA-F]{6,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{10,}\b",
            r"(?:\b\d{1,3}(?:\.\d{1,3}){3}|\blocalhost|\[::1)(?:\]?:\d+|', (?:port=)?\d+)?",
            # Which of its peers is the first to fail is chance.
            r"(?i:\b(?:rank|process|worker|replica|pid)[ =:]*\d+)",
            r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d\S*|\b\d\d:\d\d:\d\d(?:[.,]\d+)?",
            # Inside a path, such a number is a name.
            r"(?<![\w./])(?![-+\w.]*/)[-+v]?\d+(?:(?:\.\d+)+(?:[.+]?[a-zA-Z]\w*|(?<=e)[-+]\d+)*|e[-+]\d+|\.(?=[,\])]))",
            r"(?i:(?<=version )|(?<=release ))v?\d+\b",
        )
    )
)
# A reproducer has ~ for its author's home folder, and is replayed in somebody else's.
_HOME = re.compile(
    rf"(?<![\w.~-])(?:{re.escape(os.path.expanduser('~').rstrip('/') or '~')}|/root"
    r"|(?:/(?:var|usr|mnt/[a-z]))?/(?:home|Users)/[\w.@-]{1,64})(?![\w.-])"
)
_SET = re.compile(r"\{([^{}]*)\}")
_TOKEN = re.compile(r"[\w-]+|\s+|.")
_FACT = re.compile(r"""[^\s'"`()\[\]<>,]*/[^\s'"`()\[\]<>,]*\w|(?<!\w)-\d+|\d+|[^\x00-\x7f]+""")
# What was looked for and is not there. Releases that explain it in their own words still name it.
_MISSING = re.compile(
    r"""(?:no attribute|import name|module named|keyword argument) ['"`]?([\w.]*\w)|name '(\w+)' is not defined"""
)
_CALLED = re.compile(r"^(?:[\w<>]+\.)*(\w+\(\)) ")
# When a call does not fit, the name and the length of the signature are the library's own, and move like its frames.
_SIGNATURE = re.compile(
    r"^\w+\(\) (?=got an unexpected keyword)"
    r"|^\w+\(\) takes (?:from \d+ to |exactly |at most )?\d+ positional arguments? (?=but \d|\(\d)"
)
_LONGEST = 1500


def same_message(known: str, other: str, varying: Collection[int] = ()) -> bool:
    """`varying` are positions among the known message's tokens, as `variation` gives them."""
    mine, theirs = "".join(_tokens(known)), "".join(_aligned(_tokens(known), _tokens(other), varying))
    if mine == theirs:
        return True
    if mine.count("\n") != theirs.count("\n"):
        return _same_line(mine.replace("\n", " "), theirs.replace("\n", " "))
    # A long lead-in must not outweigh the complaint that follows it.
    return all(map(_same_line, mine.split("\n"), theirs.split("\n")))


def missing_name(message: str) -> str | None:
    """What Python says that it looked for in vain."""
    found = _MISSING.search(message)
    return found and (found[1] or found[2])


def variation(known: str, repeat: str) -> frozenset[int] | None:
    """The positions of the known message's tokens that a repeat has otherwise. None if it says something else."""
    mine, theirs = _tokens(known), _tokens(repeat)
    positions: set[int] = set()
    for start, end, _, _ in _edits(mine, theirs):
        positions.update(range(start, end) if end > start else [max(start - 1, 0)])
    words = [position for position, token in enumerate(mine) if token[0].isalpha() and token.isalpha()]
    is_slight = len(positions.intersection(words)) <= max(1, len(words) // 2)
    return frozenset(positions) if is_slight and bool(mine) == bool(theirs) else None


def carried_over(known: str, other: str, varying: Collection[int]) -> tuple[int, ...]:
    """The same positions, among the tokens of another message that is the same."""
    found: list[int] = []
    for _, start, end, other_start, other_end in _matcher(_tokens(known), _tokens(other)).get_opcodes():
        if end - start == other_end - other_start:
            found += [position - start + other_start for position in range(start, end) if position in varying]
        elif any(position in varying for position in range(start, end)):
            found += range(other_start, other_end)
    return tuple(found)


@lru_cache(maxsize=4096)
def _tokens(message: str) -> tuple[str, ...]:
    text = _HOME.sub("~", plain_text(message))
    lines = (_IGNORED.sub("", _CALLED.sub(r"\1 ", line[:_LONGEST])) for line in headline(text))
    # The order in which a set is printed changes with each process.
    ordered = (_SET.sub(lambda found: f"{{{', '.join(sorted(found[1].split(', ')))}}}", line) for line in lines)
    return tuple(_TOKEN.findall("\n".join(filter(None, (" ".join(line.split()) for line in ordered)))))


def _matcher(mine: tuple[str, ...], theirs: tuple[str, ...]) -> "SequenceMatcher[str]":
    return SequenceMatcher(None, mine, theirs, autojunk=False)


def _edits(mine: tuple[str, ...], theirs: tuple[str, ...]) -> list[tuple[int, int, int, int]]:
    """Where the two differ: a range of each one's tokens."""
    if len(mine) == len(theirs) and all(
        a == b or (a[-1].isalnum() and b[-1].isalnum()) for a, b in zip(mine, theirs, strict=True)
    ):
        return [(at, at + 1, at, at + 1) for at in range(len(mine)) if mine[at] != theirs[at]]
    return [(a, b, c, d) for tag, a, b, c, d in _matcher(mine, theirs).get_opcodes() if tag != "equal"]


def _aligned(mine: tuple[str, ...], theirs: tuple[str, ...], varying: Collection[int]) -> list[str]:
    """The other message, with the known one's words wherever those vary."""
    tokens = list(theirs)
    for start, end, other_start, other_end in reversed(_edits(mine, theirs)) if varying else ():
        concerned = range(start, end) if end > start else (max(start - 1, 0),)
        words = [position for position in concerned if mine[position][-1].isalnum()] or concerned
        if all(position in varying for position in words):
            tokens[other_start:other_end] = mine[start:end]
    return tokens


def _same_line(mine: str, theirs: str) -> bool:
    mine, theirs = _SIGNATURE.sub("", mine), _SIGNATURE.sub("", theirs)
    my_facts, their_facts = _FACT.findall(mine), _FACT.findall(theirs)
    if words_of(mine) == words_of(theirs):
        return my_facts == their_facts
    # One release may say more than another, but not something else.
    if Counter(my_facts) - Counter(their_facts) and Counter(their_facts) - Counter(my_facts):
        return False
    if _explains(mine, theirs) or _explains(theirs, mine):
        return True
    if _fills_one_template(words_of(mine), words_of(theirs)):
        return False
    return alike(mine, theirs) or _name_the_same(mine, theirs)


def _explains(stock: str, own: str) -> bool:
    """Whether one is Python's message for a missing name, and the other a library's own for that name."""
    missing = _MISSING.search(stock)
    if missing is None or _MISSING.search(own):
        return False
    return re.search(rf"(?<!\w){re.escape(missing[1] or missing[2])}(?!\w)", own) is not None


def _fills_one_template(mine: list[str], theirs: list[str]) -> bool:
    """Whether a few words stand in place of others, and are not merely spelt otherwise."""
    if len(mine) != len(theirs):
        return False
    swapped = [(a.lower(), b.lower()) for a, b in zip(mine, theirs, strict=True) if a != b]
    is_other = any(SequenceMatcher(None, a, b).ratio() < 0.8 for a, b in swapped)
    return is_other and len(swapped) <= len(mine) / 2


def _name_the_same(mine: str, theirs: str) -> bool:
    names = names_in(mine) | names_in(theirs)
    is_reordered = sorted(words_of(mine)) == sorted(words_of(theirs))
    shared = set(words_of(mine)) & set(words_of(theirs))
    # Two complaints about one thing have only its name in common.
    is_related = any(len(word) > 3 for word in shared - names) or names in (set(words_of(mine)), set(words_of(theirs)))
    return bool(names) and not is_reordered and names <= shared and is_related
