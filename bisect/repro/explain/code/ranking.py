"""Ranks what both changed and ran. Evidence only orders the suspects; trials decide."""

import keyword
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repro.explain.code.hunks import BAD, GOOD, Hunk
from repro.explain.code.runs import Run
from repro.explain.code.trees import module_of
from repro.verdict.messages import missing_name

_WORD = re.compile(r"[A-Za-z_]\w{1,80}")
_QUOTED = re.compile(r"""['"`]([\w.-]{2,200})['"`]|([\w.]+)\(\)|(\w+\.[\w.]+)""")
_MODULE = re.compile(r"(?:[Mm]odule|' from(?: partially initialized module)?) ['`]([\w.]+)['`]")
_MOST_PARTINGS = 8


class Place(NamedTuple):
    """A frame in the subject, with the side whose line it is."""

    path: str
    side: int
    line: int


@dataclass(frozen=True)
class Clues:
    places: Sequence[Place] = ()
    """Outermost first."""
    message: str = ""
    script: str = ""
    """The user's code."""
    values: Collection[str] = ()
    """Words from what differs between the two trials, such as a buffer's name and its dtypes."""
    favoured: Collection[tuple[str, str]] = ()
    """The file and the name of each change that was proved for a wider pair."""


@dataclass(frozen=True)
class Suspect:
    """The hunks of one function or statement."""

    path: str
    name: str
    hunks: tuple[Hunk, ...]
    """Likeliest first."""
    score: float
    evidence: float
    """The part of the score that comes from the failure itself."""
    is_at_work: bool
    """Whether it ran outside any import."""
    has_a_favourite: bool
    """Whether the first hunk stands out."""


def names_in(message: str) -> set[str]:
    """Those of code, as opposed to its prose and its paths."""
    text = re.sub(r"\S{0,300}/\S{0,300}", " ", _MODULE.sub("' ", message[:3000]))
    quoted = (word for found in _QUOTED.findall(text) for word in _WORD.findall("".join(found)))
    return {*quoted, *(word for word in _WORD.findall(text) if "_" in word or re.search(r"[a-z][A-Z]|\d", word))}


def ranked(hunks: Sequence[Hunk], runs: Sequence[Run], clues: Clues) -> list[Suspect]:
    """Without the hunks that neither side ran, unless the failure names them."""
    weigher, grouped = _Weigher(hunks, runs, clues), defaultdict(list)
    for hunk in hunks:
        if weigher.levels[hunk] or weigher.is_named(hunk):
            grouped[hunk.path, hunk.name, hunk.name == "<module>" and hunk.key].append(hunk)
    return sorted(map(weigher.suspect, grouped.values()), key=lambda each: -each.score)


class _Weigher:
    def __init__(self, hunks: Sequence[Hunk], runs: Sequence[Run], clues: Clues) -> None:
        self.clues, self.runs = clues, runs
        self.levels = {h: max(run.level(h.path, h.parts[at].probe) for at, run in enumerate(runs)) for h in hunks}
        folders = {folder for hunk in hunks for folder in hunk.path.split("/")[:1]}
        self.names, self.script = names_in(clues.message) - folders, set(_WORD.findall(clues.script)) - folders
        self.prose = {word.lower() for word in _WORD.findall(clues.message[:300]) if len(word) > 4} - folders
        self.missing, self.asked = missing_name(clues.message), set(_MODULE.findall(clues.message))
        """The name that was not found, and the module that was asked for it."""
        self.words = {hunk: self._words(hunk) for hunk in hunks if self.levels[hunk] or self.is_named(hunk)}
        self.counts = Counter(word for words in self.words.values() for word in words)
        partings = _partings(runs)
        self.partings = [(nth, place) for nth, place in partings if nth < _MOST_PARTINGS]
        parted = {place for _, place in partings}
        self.way_out = next((place for place in clues.places if place in parted), None)
        """The frame at which the traceback leaves what the other side calls too."""
        self.differing = {hunk: _differing(hunk, runs) for hunk in self.words}
        ends = {(hunk.path, hunk.parts[BAD].whole.start) for hunk, own in self.differing.items() if "return" in own}
        self.turns = {place: nth for nth, place in enumerate(each for each in runs[BAD].returns if each in ends)}
        """The changed functions whose results differ, in the order in which they ended."""

    def _words(self, hunk: Hunk) -> set[str]:
        """A function that ran on the one side that has it may be what gave the missing name."""
        is_read = hunk.kind == "definition" and self.levels[hunk] == 2
        inside = (word for part in hunk.parts if is_read for word in _WORD.findall(part.text))
        return _changed_words(hunk) | {word for word in inside if word == self.missing}

    def is_named(self, hunk: Hunk) -> bool:
        """Whether the failure names something that only one side defines here."""
        if hunk.kind == "import" and not self.levels[hunk] and any(hunk.path in run.working for run in self.runs):
            return False  # Such as one for type checkers.
        good, bad = (part.names.bound for part in hunk.parts)
        module = hunk.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        own = {name.lstrip(".") for name in good ^ bad if hunk.inside != "function" or name.startswith(".")}
        defined = {module} if hunk.kind == "file" else own
        return not self.names.isdisjoint(defined)

    def suspect(self, hunks: list[Hunk]) -> Suspect:
        weights = {hunk: (self._evidence(hunk), self._hints(hunk)) for hunk in hunks}
        hunks = sorted(hunks, key=lambda hunk: -sum(weights[hunk]))
        first, is_at_work = hunks[0], any(self.levels[hunk] == 2 and not hunk.is_typing for hunk in hunks)
        evidence = max(each for each, _ in weights.values()) + self._on_the_stack(first)
        evidence += 50 * (first.inside == "function" and _own_name(first) in self.names)
        score = evidence + max(each for _, each in weights.values()) + 25 * is_at_work + self._at_a_parting(first)
        score += 300 * ((first.path, first.name) in self.clues.favoured) + self._by_its_name(first) * is_at_work
        score += 50 / (1 + self.turns.get((first.path, first.parts[BAD].whole.start), math.inf))
        # Taking away what the other side's callers never had cannot be enough, unless it overrides something.
        is_new = first.kind in ("definition", "file") and not first.parts[GOOD].text and not _is_special(first)
        is_gone = first.kind in ("definition", "file") and not first.parts[BAD].text and not _is_special(first)
        score *= 0.1 if all(hunk.is_typing for hunk in hunks) else 1
        score *= 0.3 if is_new or (is_gone and not self.is_named(first)) else 1
        stands_out = len(hunks) > 1 and sum(weights[first]) > sum(weights[hunks[1]]) + 15
        return Suspect(first.path, first.name, tuple(hunks), score, evidence, is_at_work, stands_out)

    def _evidence(self, hunk: Hunk) -> float:
        places = (place for place in self.clues.places if place.path == hunk.path)
        is_hit = any(place.line in _statement_of(hunk, place.side) for place in places)
        mentions = sum(15 + 45 / self.counts[word] for word in self.words[hunk] & self.names)
        # What an import only defines may never be read, whatever words it holds.
        mentions *= 1 if self.levels[hunk] == 2 or is_hit or hunk.inside == "function" else 0.5
        # The module's import of a name, or its table of lazy ones, carries the definition along.
        is_the_way_in = self.missing in self.words[hunk] and module_of(hunk.path) in self.asked
        is_misfit = hunk.kind == "header" and f"{hunk.name.rpartition('.')[2]}()" in self.clues.message
        is_misfit = is_misfit and not hunk.is_typing
        return 40 * (is_hit or is_misfit) + 120 * self.is_named(hunk) + 150 * is_the_way_in + min(mentions, 90)

    def _hints(self, hunk: Hunk) -> float:
        words, text = self.words[hunk], " ".join(part.text for part in hunk.parts)
        values = sum(5 + 15 / self.counts[word] for word in words.intersection(self.clues.values)) * self.levels[hunk]
        nearby = 10 * self.levels[hunk] * len((set(_WORD.findall(text)) - words) & {*self.names, *self.clues.values})
        script = sum(12 / self.counts[word] ** 0.5 for word in words & self.script)
        assigned = set(re.findall(r"^\s*(\w+)(?:\[.*\])? [-+*/]?= ", "\n".join(p.text for p in hunk.parts), re.M))
        values += 20 * bool((assigned | hunk.parts[BAD].names.bound) & self.differing[hunk])
        return min(values, 80) + min(nearby, 40) + min(script, 25) + (self.levels[hunk] == 2) - 5 * hunk.is_typing

    def _by_its_name(self, hunk: Hunk) -> float:
        parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z]+", hunk.name)}
        return 8 * len(parts & self.prose) + 10 * (_own_name(hunk) in self.script)

    def _on_the_stack(self, hunk: Hunk) -> float:
        inward = enumerate(reversed(self.clues.places))
        return max((30 + 40 / (1 + depth / 2) for depth, place in inward if _holds(hunk, place)), default=0)

    def _at_a_parting(self, hunk: Hunk) -> float:
        first = max((24 / (1 + nth / 2) for nth, place in self.partings if _holds(hunk, place)), default=0)
        return first + 45 * bool(self.way_out and _holds(hunk, self.way_out))


def _partings(runs: Sequence[Run]) -> list[tuple[int, Place]]:
    """The lines at which one side calls what the other never does, each with its turn."""
    called = [{(call.path, call.function) for call in run.calls} for run in runs]
    found = []
    for side, run in enumerate(runs):
        own = (
            c for c in run.calls if c.caller and c.function[0] != "<" and (c.path, c.function) not in called[1 - side]
        )
        found += list(enumerate(Place(call.caller, side, call.caller_line) for call in own))
    return found


def _differing(hunk: Hunk, runs: Sequence[Run]) -> set[str]:
    """The variables of its function or module that both sides have, with other values."""
    starts = [part.whole.start if hunk.inside == "function" else 0 for part in hunk.parts]
    good, bad = (run.returns.get((hunk.path, start), {}) for start, run in zip(starts, runs, strict=True))
    return {name for name in good.keys() & bad.keys() if good[name] != bad[name]}


def _holds(hunk: Hunk, place: Place) -> bool:
    return place.path == hunk.path and place.line in hunk.parts[place.side].whole


def _statement_of(hunk: Hunk, side: int) -> range:
    part = hunk.parts[side]
    return range(0) if hunk.kind in ("header", "definition", "file") else part.probe


def _own_name(hunk: Hunk) -> str:
    *above, last = hunk.name.split(".")
    return above[-1] if above and last in ("__init__", "__new__") else last


def _is_special(hunk: Hunk) -> bool:
    return hunk.name.endswith("__")


def _changed_words(hunk: Hunk) -> set[str]:
    """Those whose count differs between the sides. Of a whole definition, only its name."""
    if hunk.kind in ("definition", "file"):
        return set(hunk.name.split(".")[-1:])
    good, bad = (Counter(_code_words(part.text.splitlines())) for part in hunk.parts)
    return {word for word in good | bad if good[word] != bad[word] and not keyword.iskeyword(word)} - {"self"}


def _code_words(lines: Iterable[str]) -> list[str]:
    return [word for line in lines for word in _WORD.findall(line.partition("# ")[0])]
